import type { Env } from '../../core/setting.ts';
import { readConfig } from './user-files.ts';

const VENDOR_KEYS: Record<string, string> = {
  anthropic: 'ANTHROPIC_API_KEY',
  openai: 'OPENAI_API_KEY',
  google: 'GEMINI_API_KEY',
  xai: 'XAI_API_KEY',
  openrouter: 'OPENROUTER_API_KEY',
  opencode: 'OPENCODE_API_KEY',
  deepseek: 'DEEPSEEK_API_KEY',
  groq: 'GROQ_API_KEY',
  mistral: 'MISTRAL_API_KEY',
};

export const VENDOR_KEY_NAMES = Object.values(VENDOR_KEYS);

/** What pi and OpenCode share: models named `vendor/id`, and one login file with an entry for each vendor. */
export function manyVendors(loginFile: (env: Env) => string) {
  const logins = (env: Env): string[] => Object.keys(readConfig(loginFile(env)) ?? {});
  return {
    family: null,
    keys: VENDOR_KEY_NAMES,
    loginFile,
    isLoggedIn: (env: Env): boolean => logins(env).length > 0,
    /** Once there is a login, a key is spent only on a model that names its vendor, and only if that has no login. */
    keysFor(env: Env, model = ''): string[] {
      const vendors = logins(env);
      if (vendors.length === 0) return VENDOR_KEY_NAMES;
      return Object.entries(VENDOR_KEYS).flatMap(([vendor, key]) =>
        model.startsWith(`${vendor}/`) && !vendors.includes(vendor) ? [key] : [],
      );
    },
  };
}
