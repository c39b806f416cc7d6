import { dashboardSettings } from './dashboard/settings.ts';
import { fleetSettings } from './fleet/settings.ts';
import { FORGE_TOKENS } from './forge/settings.ts';
import { hostsSettings } from './hosts/settings.ts';
import { BILLING_TOKENS, mcpSettings } from './mcp/settings.ts';
import type { Env } from './setting.ts';
import { engineSettings } from './settings.ts';

/** No job needs these, and with any of them an agent could pass a gate. */
const WITHHELD = [
  dashboardSettings.password,
  engineSettings.apiKey,
  engineSettings.signingKeyFile,
  engineSettings.tlsKey,
  hostsSettings.secret,
  hostsSettings.secretFile,
  mcpSettings.authTokens,
].map(({ name }) => name);

/** A job needs these, but none of its providers does. Each also has a `_FILE` form. */
export const SERVICE_TOKENS: string[] = [...FORGE_TOKENS, fleetSettings.discordToken.name];

const without = (env: Env, isSecret: (name: string) => boolean): Env =>
  Object.fromEntries(Object.entries(env).filter(([name]) => !isSecret(name)));

/** What a job may keep of its caller's variables. */
export const jobEnvOf = (env: Env): Env => without(env, (name) => WITHHELD.includes(name) || BILLING_TOKENS.test(name));

/** What a provider's program may see: of our secrets, only the models' keys. */
export const providerEnvOf = (env: Env): Env =>
  without(jobEnvOf(env), (name) => SERVICE_TOKENS.includes(name.replace(/_FILE$/, '')));
