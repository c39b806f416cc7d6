import { UserError } from '../core/errors.ts';
import { withoutForgeTokens } from '../core/forge/settings.ts';
import type { Site } from '../core/forge/sites.ts';
import type { Env } from '../core/setting.ts';
import { findProgram, runBriefly } from '../system/programs.ts';

const TOKEN = /^[!-~]+$/;

async function loginOfGh({ web }: Site, env: Env): Promise<string | undefined> {
  const gh = findProgram('gh', env);
  if (!gh) return undefined;
  const argv = [gh, 'auth', 'token', '--hostname', new URL(web).host];
  // It would answer with a variable's token, whatever host that is meant for.
  const { failed, stdout } = await runBriefly(argv, withoutForgeTokens(env));
  return !failed && TOKEN.test(stdout.trim()) ? stdout.trim() : undefined;
}

export async function tokenFor(site: Site, env: Env): Promise<string | undefined> {
  const source = site.tokens.find((setting) => setting.read(env));
  if (!source) return site.backend === 'github' ? loginOfGh(site, env) : undefined;
  const token = source.read(env) as string;
  if (!TOKEN.test(token)) throw new UserError(`${source.name} holds more than a token. Correct it or unset it.`);
  return token;
}

export const noToken = ({ web, fix }: Site): string => `There is no token for ${web}. ${fix}`;
