import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import { serve } from '@hono/node-server';
import { Hono, type Context as Request } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import { html } from 'hono/html';
import { HTTPException } from 'hono/http-exception';
import { secureHeaders } from 'hono/secure-headers';
import type { Context } from '../app/context.ts';
import { placesOf, withPlacesOpen } from '../app/places.ts';
import { dashboardSettings } from '../core/dashboard/settings.ts';
import { rootMessage, UserError } from '../core/errors.ts';
import { LIMITS } from '../core/limits.ts';
import { oneLine } from '../core/text.ts';
import { Access, type AccessOptions, refuse } from './access.ts';
import { assets } from './assets.ts';
import { ideaRoutes } from './idea-routes.ts';
import { jobRoutes } from './job-routes.ts';
import type { Site, SiteInfo } from './site.ts';

const HEADERS = secureHeaders({
  contentSecurityPolicy: {
    defaultSrc: ["'none'"],
    scriptSrc: ["'self'"],
    styleSrc: ["'self'"],
    fontSrc: ["'self'"],
    imgSrc: ["'self'"],
    connectSrc: ["'self'"],
    baseUri: ["'none'"],
    formAction: ["'none'"],
    frameAncestors: ["'none'"],
    // No script can turn a string into markup.
    requireTrustedTypesFor: ["'script'"],
    trustedTypes: ["'none'"],
  },
  xFrameOptions: 'DENY',
  referrerPolicy: 'same-origin',
  strictTransportSecurity: false,
});

function credentialsOf({ env }: Context): AccessOptions['credentials'] {
  const [user, password] = [dashboardSettings.user.read(env), dashboardSettings.password.read(env)];
  if (user && password) return { user, password };
  if (!user && !password) return undefined;
  throw new UserError(
    'Set both E3D_PILOT_WEB_AUTH_USER and E3D_PILOT_WEB_AUTH_PASS, or neither for a one-time login link.',
  );
}

function explain(context: Context, error: Error, c: Request): Response | Promise<Response> {
  const status = error instanceof HTTPException ? error.status : error instanceof UserError ? 400 : 500;
  const message = oneLine(rootMessage(error), 4000);
  if (status === 500) context.say(`error: ${c.req.method} ${oneLine(c.req.path)}: ${message}`);
  if (c.req.path.startsWith('/api/')) return c.json({ error: message }, status);
  return c.html(
    html`<!doctype html><html lang="en"><meta name="viewport" content="width=device-width"><meta name="color-scheme" content="light dark"><title>e3d-pilot</title><main><h1>e3d-pilot</h1><p>${message}</p></main></html>`,
    status,
  );
}

function dashboard(site: Site, access: Access): Hono {
  const info = (): SiteInfo => ({ places: site.places, actor: site.actor, csrf: access.csrfForPassword });
  const tooLarge = () => refuse(413, `The request is over ${LIMITS.fileBytes / 2 ** 20} MB. Send less.`);
  return new Hono()
    .onError((error, c) => explain(site.context, error, c))
    .use(HEADERS, (c, next) => {
      c.header('Cache-Control', 'no-store');
      return next();
    })
    .use(access.guard, bodyLimit({ maxSize: LIMITS.fileBytes, onError: tooLarge }))
    .get('/api/site', (c) => c.json(info()))
    .route('/', ideaRoutes(site))
    .route('/', jobRoutes(site))
    .all('/api/*', () => refuse(404, 'There is no such address. Reload the page.'))
    .route('/', assets());
}

export interface DashboardOptions {
  repos: string[];
  fleet?: string;
  port?: string;
}

/** Returns once it listens. */
export async function serveDashboard(context: Context, { port = '4173', ...options }: DashboardOptions) {
  if (!/^\d{1,5}$/.test(port) || Number(port) > 65_535)
    throw new UserError('--port must be a whole number from 0 to 65535.');
  const credentials = credentialsOf(context);
  const proxy = dashboardSettings.origin.read(context.env);
  const origin = proxy ? new URL(proxy) : undefined;
  const places = await placesOf(context, options);
  const access: Access = new Access({
    credentials,
    origin,
    onLogin: () => context.say(`A browser has used the link. For another: ${link()}`),
    onLockOut: () => context.say(`Too many wrong passwords were tried. To sign in from a new browser: ${link()}`),
  });
  const reader = await withPlacesOpen(context, places);
  const { fetch } = dashboard({ context, reader, places, actor: credentials?.user }, access);
  // The forge's client is in this process too, and must find Node's own Request and Response.
  const server = serve({ fetch, hostname: '127.0.0.1', port: Number(port), overrideGlobalObjects: false });
  await once(server, 'listening').catch((error) => {
    const cause = error.code === 'EADDRINUSE' ? 'is in use' : `cannot be opened (${error.code})`;
    throw new UserError(`Port ${port} ${cause}. Choose another with --port.`);
  });
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const link = (): string => `${origin?.origin ?? url}${access.loginPath}`;
  return {
    url,
    login_url: credentials ? null : link(),
    places: places.map(({ name }) => name),
    closed: once(server, 'close'),
  };
}
