import { createHash, timingSafeEqual } from 'node:crypto';
import { UserError } from '../core/errors.ts';
import { mcpSettings } from '../core/mcp/settings.ts';
import { providerList } from '../core/provider-spec.ts';
import type { Env } from '../core/setting.ts';

const LEAST_CHARS = 16;

/** Who comes over stdio, and who comes over HTTP when there are no tokens. No token may pass for either. */
export const PRINCIPALS = { local: 'local', anonymous: 'anonymous' };

export interface Token {
  name: string;
  secret: string;
}

/** No message quotes an entry, which may be a bare token. */
export function readTokens(env: Env): Token[] {
  const { authTokens } = mcpSettings;
  const entries = providerList((authTokens.read(env) ?? '').replaceAll('\n', ','));
  const tokens: Token[] = [];
  for (const [index, entry] of entries.entries()) {
    const bad = (problem: string): UserError => new UserError(`Entry ${index + 1} of ${authTokens.name} ${problem}.`);
    // A name is also a folder's, on disks that may ignore case.
    const [, name, secret = ''] = /^(\w[\w.@-]{0,63}):([!-~]+)$/.exec(entry) ?? [];
    if (!name) throw bad('is not name:token. Write a name of letters, digits and dashes, a colon, and the token');
    if (secret.length < LEAST_CHARS)
      throw bad(`has a token of under ${LEAST_CHARS} characters. Make one with: openssl rand -hex 32`);
    const taken = [...Object.values(PRINCIPALS), ...tokens.map((token) => token.name.toLowerCase())];
    if (taken.includes(name.toLowerCase())) throw bad('has a name that is reserved or already used. Choose another');
    if (tokens.some((token) => token.secret === secret)) throw bad('repeats an earlier token. Make a new one');
    tokens.push({ name, secret });
  }
  return tokens;
}

const digest = (text: string): Buffer => createHash('sha256').update(text).digest();

export const tokenIn = (authorization = ''): string => /^Bearer +(\S+)$/i.exec(authorization)?.[1] ?? '';

/** The name of the bearer's token. Every token is compared, as a digest of fixed length, so the time gives nothing away. */
export function bearerOf(tokens: Token[], authorization?: string): string | undefined {
  const offered = digest(tokenIn(authorization));
  return tokens.filter(({ secret }) => timingSafeEqual(digest(secret), offered))[0]?.name;
}
