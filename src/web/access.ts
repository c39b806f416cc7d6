import { randomBytes } from 'node:crypto';
import type { Context, MiddlewareHandler } from 'hono';
import { getCookie, setCookie } from 'hono/cookie';
import { HTTPException } from 'hono/http-exception';
import { auth } from 'hono/utils/basic-auth';
import { timingSafeEqual } from 'hono/utils/buffer';

const MOST_GUESSES = 10;
const WINDOW_MS = 60_000;
const LOOPBACK = /^(?:127\.0\.0\.1|localhost)(?::\d+)?$/;

const secret = (): string => randomBytes(32).toString('base64url');

export function refuse(status: 401 | 403 | 404 | 413 | 429, message: string): never {
  throw new HTTPException(status, { message });
}

function tooMany(c: Context): never {
  c.header('Retry-After', String(WINDOW_MS / 1000));
  refuse(429, 'There have been too many failed logins. Wait a minute, or open the link that "e3d-pilot web" printed.');
}

/** The wrong guesses of the last minute. A tab that keeps sending an old password has made one. */
class Guesses {
  readonly #madeAt = new Map<string, number>();

  get isSpent(): boolean {
    for (const [guess, at] of this.#madeAt) if (at <= Date.now() - WINDOW_MS) this.#madeAt.delete(guess);
    return this.#madeAt.size >= MOST_GUESSES;
  }

  add(guess: string): void {
    this.#madeAt.set(guess, Date.now());
  }
}

export interface AccessOptions {
  credentials?: { user: string; password: string };
  /** The user's own proxy. */
  origin?: URL;
  /** The link has been used, and there is a new one. */
  onLogin(): void;
  /** Guesses have locked out every browser that has not signed in before, and the link lets one past that. */
  onLockOut(): void;
}

/** Who may look, and who may act. */
export class Access {
  /** Works once. It signs a browser in, or where there is a password, lets it give that during a lock-out. */
  loginPath = `/login?token=${secret()}`;
  /**
   * Every change must carry this. A browser sends its cookie to all ports of a host, so a cookie alone never yields it:
   * it comes with the login link or the password.
   */
  readonly #csrf = secret();
  readonly #session = secret();
  readonly #cookie = `e3d_pilot_${randomBytes(4).toString('hex')}`;
  /** All requests come from loopback, so only the cookie tells the owner's browsers from whoever is guessing. */
  readonly #guesses = { known: new Guesses(), strangers: new Guesses() };

  constructor(private readonly options: AccessOptions) {}

  /** For a page that has given the password. */
  get csrfForPassword(): string | undefined {
    return this.options.credentials && this.#csrf;
  }

  #remember(c: Context): void {
    const secure = this.options.origin?.protocol === 'https:' && !LOOPBACK.test(c.req.header('host') ?? '');
    setCookie(c, this.#cookie, this.#session, { httpOnly: true, sameSite: 'Lax', secure });
  }

  async #requirePassword(c: Context, expected: string, isKnown: boolean): Promise<void> {
    const given = auth(c.req.raw);
    if (given) {
      const guess = `${given.username}:${given.password}`;
      const isRight = await timingSafeEqual(expected, guess);
      const guesses = this.#guesses[isKnown ? 'known' : 'strangers'];
      // Past the limit a right guess is refused like a wrong one, or the limit would hide nothing.
      if (guesses.isSpent) tooMany(c);
      if (isRight) return isKnown ? undefined : this.#remember(c);
      guesses.add(guess);
      if (guesses.isSpent && !isKnown) this.options.onLockOut();
    }
    c.header('WWW-Authenticate', 'Basic realm="e3d-pilot", charset="UTF-8"');
    refuse(401, 'Sign in with E3D_PILOT_WEB_AUTH_USER and E3D_PILOT_WEB_AUTH_PASS.');
  }

  /** A link cannot be guessed, so the right one always works. */
  async #login(c: Context, isKnown: boolean): Promise<Response> {
    const [link, guess] = [this.loginPath, `/login?token=${c.req.query('token')}`];
    if (!(await timingSafeEqual(link, guess)) || link !== this.loginPath) {
      if (isKnown) return c.redirect('/');
      refuse(401, 'This link is wrong or has been used. Open the last one that "e3d-pilot web" printed.');
    }
    this.loginPath = `/login?token=${secret()}`;
    this.options.onLogin();
    this.#remember(c);
    return c.redirect(this.options.credentials ? '/' : `/#csrf=${this.#csrf}`);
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
    const isKnown = await timingSafeEqual(this.#session, getCookie(c, this.#cookie) ?? '');
    if (c.req.path === '/login' && c.req.method === 'GET') return this.#login(c, isKnown);
    if (credentials) await this.#requirePassword(c, `${credentials.user}:${credentials.password}`, isKnown);
    else if (!isKnown) refuse(401, 'You are not signed in. Open the last link that "e3d-pilot web" printed.');
    if (c.req.method !== 'GET' && c.req.method !== 'HEAD') await this.#requireOwnPage(c, host);
    return next();
  };
}
