import type { IncomingMessage } from 'node:http';
import { isIP } from 'node:net';
import { UserError } from '../core/errors.ts';
import { mcpSettings } from '../core/mcp/settings.ts';
import { providerList } from '../core/provider-spec.ts';
import type { Env, Setting } from '../core/setting.ts';
import { oneLine } from '../core/text.ts';
import { bearerOf, PRINCIPALS, readTokens } from './tokens.ts';

/** A request that is turned away before it reaches the protocol. */
export class Refusal extends Error {
  constructor(
    readonly status: number,
    message: string,
    readonly headers: Record<string, string> = {},
    readonly code = -32000,
  ) {
    super(message);
  }
}

export const unauthorized = (): Refusal =>
  new Refusal(401, 'Send a valid token as "Authorization: Bearer <token>".', {
    'www-authenticate': 'Bearer realm="e3d-pilot"',
  });

export function isLoopback(host: string): boolean {
  return ['localhost', '::1', '[::1]'].includes(host) || (isIP(host) === 4 && host.startsWith('127.'));
}

const nameIn = (host = ''): string => host.toLowerCase().replace(/:\d+$/, '');

/** An entry that no request could match is refused. */
function urlsIn({ name, read }: Setting<string | undefined>, env: Env, example: string, scheme = ''): URL[] {
  return providerList((read(env) ?? '').replace(/\s+/g, ',')).map((entry) => {
    const address = entry.includes('://') ? entry : scheme + entry;
    if (URL.canParse(address) && /^[^*;]+$/.test(new URL(address).host)) return new URL(address);
    throw new UserError(
      `${name} has "${oneLine(entry, 100)}". Write each out in full, as in ${example}, with commas between.`,
    );
  });
}

/**
 * Who may come in at a server bound to `bind`. Throws if the settings would leave it open to the network, unless it
 * `isGuarded` by something other than tokens.
 */
export function doorOf(env: Env, bind: string, isGuarded = false) {
  const { allowedHosts, allowedOrigins, authTokens } = mcpSettings;
  const tokens = readTokens(env);
  const hosts = urlsIn(allowedHosts, env, 'mcp.example.com', 'http://').map(({ hostname }) => hostname);
  // An editor's or an extension's scheme has no origin by the rules of URLs.
  const origins = urlsIn(allowedOrigins, env, 'https://app.example.com').map(
    ({ protocol, host }) => `${protocol}//${host}`,
  );
  const exposed = [bind, ...hosts].find((host) => !isLoopback(host));
  if (exposed !== undefined && tokens.length === 0 && !isGuarded) {
    throw new UserError(
      `Serving "${exposed}" without tokens would let anyone spend your model credits. Set ${authTokens.name}="name:token".`,
    );
  }

  /** A web page can make a browser send requests here, even under a name of its own that resolves to this machine. */
  function checkAddress({ headers: { host, origin } }: IncomingMessage): void {
    const name = nameIn(host);
    if (!(isLoopback(name) || hosts.includes(name) || (hosts.length === 0 && !isLoopback(bind))))
      throw new Refusal(403, `This Host is not allowed. The operator can add it to ${allowedHosts.name}.`);
    if (origin !== undefined && !origins.includes(origin) && !(isLoopback(name) && origin === `http://${host}`))
      throw new Refusal(403, `This Origin is not allowed. The operator can add it to ${allowedOrigins.name}.`);
  }

  /** Returns the caller's principal. */
  function identify({ headers }: IncomingMessage): string {
    if (tokens.length === 0) {
      if (headers.forwarded || headers['x-forwarded-for'])
        throw new Refusal(403, `A server behind a proxy needs tokens. The operator must set ${authTokens.name}.`);
      return PRINCIPALS.anonymous;
    }
    const name = bearerOf(tokens, headers.authorization);
    if (name) return name;
    throw unauthorized();
  }

  return { checkAddress, identify, secrets: tokens.map(({ secret }) => secret) };
}

/** For a request whose origin has passed the door. */
export function corsHeaders({ headers: { origin } }: IncomingMessage): Record<string, string> {
  if (origin === undefined) return {};
  return {
    'access-control-allow-origin': origin,
    'access-control-allow-methods': 'GET, POST, DELETE',
    'access-control-allow-headers': 'authorization, content-type, last-event-id, mcp-protocol-version, mcp-session-id',
    'access-control-expose-headers': 'mcp-session-id, retry-after, www-authenticate',
    vary: 'origin',
  };
}

export async function readJsonBody(request: IncomingMessage, limit: number): Promise<unknown> {
  const tooLarge = (): Refusal =>
    new Refusal(413, `The body is over ${limit} bytes. Send less.`, { connection: 'close' });
  if (Number(request.headers['content-length']) > limit) throw tooLarge();
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of request.iterator({ destroyOnReturn: false })) {
    size += chunk.length;
    if (size > limit) throw tooLarge();
    chunks.push(chunk);
  }
  try {
    return JSON.parse(new TextDecoder('utf-8', { fatal: true }).decode(Buffer.concat(chunks)));
  } catch {
    throw new Refusal(400, 'The body is not JSON in UTF-8.', {}, -32700);
  }
}
