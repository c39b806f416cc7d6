import type { IncomingMessage } from 'node:http';
import { isIP } from 'node:net';
import { UserError } from '../core/errors.ts';
import { mcpSettings } from '../core/mcp/settings.ts';
import { providerList } from '../core/provider-spec.ts';
import type { Env } from '../core/setting.ts';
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

/**
 * Who may come in at a server bound to `bind`. Throws if the settings would leave it open to the network, unless it
 * `isGuarded` by something other than tokens.
 */
export function doorOf(env: Env, bind: string, isGuarded = false) {
  const { allowedHosts, allowedOrigins, authTokens } = mcpSettings;
  const tokens = readTokens(env);
  const hosts = providerList(allowedHosts.read(env) ?? '').map(nameIn);
  const origins = providerList(allowedOrigins.read(env) ?? '').map((origin) => origin.replace(/\/$/, ''));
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
    return JSON.parse(Buffer.concat(chunks).toString());
  } catch {
    throw new Refusal(400, 'The body is not JSON.', {}, -32700);
  }
}
