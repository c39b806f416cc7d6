import { randomBytes } from 'node:crypto';
import type { Context, MiddlewareHandler } from 'hono';
import { getCookie, setCookie } from 'hono/cookie';
import { HTTPException } from 'hono/http-exception';
import { auth } from 'hono/utils/basic-auth';
import { timingSafeEqual } from 'hono/utils/buffer';

const MOST_FAILURES = 10;
const WINDOW_MS = 60_000;
const LOOPBACK = /^(?:127\.0\.0\.1|localhost)(?::\d+)?$/;

const secret = (): string => randomBytes(32).toString('base64url');

export function refuse(status: 401 | 403 | 404 | 413 | 429, message: string): never {
  throw new HTTPException(status, { message });
}

export interface AccessOptions {
  credentials?: { user: string; password: string };
  /** The user's own proxy. */
  origin?: URL;
  /** The link has been used, and there is a new one. */
  onLogin(): void;
}

/** Who may look, and who may act. */
export class Access {
  /** The path of the one link that signs a browser in, when there are no credentials. */
  loginPath: string | undefined;
  /**
   * Every change must carry this. A browser sends its cookie to all ports of a host, so a cookie alone never yields it:
   * it comes with the login link or the password.
   */
  readonly #csrf = secret();
  readonly #session = secret();
  readonly #cookie = `e3d_pilot_${randomBytes(4).toString('hex')}`;
  #failures: number[] = [];

  constructor(private readonly options: AccessOptions) {
    if (!options.credentials) this.#renewLink();
  }

  /** For a page that has given the password. */
  get csrfForPassword(): string | undefined {
    return this.options.credentials && this.#csrf;
  }

  #renewLink(): void {
    this.loginPath = `/login?token=${secret()}`;
  }

  /** Past the limit a right guess is refused like a wrong one, or the limit would hide nothing. */
  async #judge(c: Context, isRight: () => Promise<boolean>): Promise<boolean> {
    const right = await isRight();
    this.#failures = this.#failures.filter((at) => at > Date.now() - WINDOW_MS);
    if (this.#failures.length >= MOST_FAILURES) {
      c.header('Retry-After', String(WINDOW_MS / 1000));
      refuse(429, 'There have been too many failed logins. Try again in a minute.');
    }
    if (!right) this.#failures.push(Date.now());
    return right;
  }

  async #requirePassword(c: Context, { user, password }: NonNullable<AccessOptions['credentials']>): Promise<void> {
    const given = auth(c.req.raw);
    const isRight = () => timingSafeEqual(`${user}:${password}`, `${given?.username}:${given?.password}`);
    if (given && (await this.#judge(c, isRight))) return;
    c.header('WWW-Authenticate', 'Basic realm="e3d-pilot", charset="UTF-8"');
    refuse(401, 'Sign in with E3D_PILOT_WEB_AUTH_USER and E3D_PILOT_WEB_AUTH_PASS.');
  }

  async #login(c: Context, signedIn: boolean): Promise<Response> {
    const link = this.loginPath as string;
    const right = await this.#judge(c, () => timingSafeEqual(link, `/login?token=${c.req.query('token')}`));
    if (!right || link !== this.loginPath) {
      if (signedIn) return c.redirect('/');
      refuse(401, 'This link is wrong or has been used. Open the last one that "e3d-pilot web" printed.');
    }
    this.#renewLink();
    this.options.onLogin();
    const secure = this.options.origin?.protocol === 'https:' && !LOOPBACK.test(c.req.header('host') ?? '');
    setCookie(c, this.#cookie, this.#session, { httpOnly: true, sameSite: 'Lax', secure });
    return c.redirect(`/#csrf=${this.#csrf}`);
  }

  async #requireOwnPage(c: Context, host: string): Promise<void> {
    const origin = c.req.header('origin');
    if (!origin || ![this.options.origin?.origin, LOOPBACK.test(host) && `http://${host}`].includes(origin))
      refuse(403, "Changes are taken only from the dashboard's own pages. Behind a proxy, set E3D_PILOT_WEB_ORIGIN.");
    if (!(await timingSafeEqual(this.#csrf, c.req.header('x-csrf-token') ?? '')))
      refuse(403, 'This page is from an earlier login. Reload it, or open the last link that "e3d-pilot web" printed.');
  }

  readonly guard: MiddlewareHandler = async (c, next) => {
    const { credentials, origin } = this.options;
    const host = c.req.header('host') ?? '';
    // Any port, since an SSH tunnel may use another than ours.
    if (!LOOPBACK.test(host) && host !== origin?.host)
      refuse(403, 'The dashboard does not answer under this name. Behind a proxy, set E3D_PILOT_WEB_ORIGIN.');
    if (credentials) await this.#requirePassword(c, credentials);
    else {
      const signedIn = await timingSafeEqual(this.#session, getCookie(c, this.#cookie) ?? '');
      if (c.req.path === '/login' && c.req.method === 'GET') return this.#login(c, signedIn);
      if (!signedIn) refuse(401, 'You are not signed in. Open the last link that "e3d-pilot web" printed.');
    }
    if (c.req.method !== 'GET' && c.req.method !== 'HEAD') await this.#requireOwnPage(c, host);
    return next();
  };
}
