import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { Env } from '../../core/setting.ts';
import { readKey } from '../keys.ts';
import { folderOf, readConfig } from './user-files.ts';

interface GeminiSettings {
  security?: { auth?: { selectedType?: string; enforcedType?: string } };
  billing?: { overageStrategy?: string };
  hooks?: object;
  mcpServers?: object;
  mcp?: { serverCommand?: string };
  tools?: { discoveryCommand?: string };
  admin?: { mcp?: { config?: object; requiredConfig?: object } };
  adminPolicyPaths?: string[];
}

export const GEMINI_KEY = 'GEMINI_API_KEY';
export const PERSONAL_LOGIN = 'oauth-personal';
/** Each of these moves the CLI to another account or to a Google Cloud bill. */
export const BILLED_VARIABLES = [
  'GOOGLE_GENAI_USE_VERTEXAI',
  'GOOGLE_CLOUD_PROJECT',
  'GOOGLE_CLOUD_PROJECT_ID',
  'GOOGLE_CLOUD_ACCESS_TOKEN',
  'GOOGLE_APPLICATION_CREDENTIALS',
  'GEMINI_CLI_USE_COMPUTE_ADC',
];

const userFile = (env: Env, name: string): string => join(folderOf(env, 'GEMINI_CLI_HOME', ''), '.gemini', name);
export const geminiLogin = (env: Env): string => userFile(env, 'oauth_creds.json');

/** A key that goes to a server on this machine cannot run up a bill with Google. */
export function usesLocalKey(env: Env): boolean {
  const url = env.GOOGLE_GEMINI_BASE_URL ?? '';
  const isLocal = URL.canParse(url) && /^(?:localhost|127(?:\.\d+){3}|\[::1\])$/.test(new URL(url).hostname);
  return isLocal && Boolean(readKey(GEMINI_KEY, env));
}

function billingProblem(env: Env): string | undefined {
  if (usesLocalKey(env)) return undefined;
  const variable = [...BILLED_VARIABLES, 'GOOGLE_GEMINI_BASE_URL'].find((name) => env[name]);
  if (variable) return `${variable} is set, so its calls could be billed. Unset it, or use gemini-api`;
  const chosen = readConfig<GeminiSettings>(userFile(env, 'settings.json'))?.security?.auth?.selectedType;
  if (chosen === PERSONAL_LOGIN && existsSync(geminiLogin(env))) return undefined;
  return 'it runs only on a personal Google login, which is never billed. Run "gemini" and sign in with Google, or use gemini-api';
}

function systemFiles(env: Env): string[] {
  const folder = process.platform === 'darwin' ? '/Library/Application Support/GeminiCli' : '/etc/gemini-cli';
  const settings = env.GEMINI_CLI_SYSTEM_SETTINGS_PATH || join(folder, 'settings.json');
  return [settings, env.GEMINI_CLI_SYSTEM_DEFAULTS_PATH || join(dirname(settings), 'system-defaults.json')];
}

/** The user's settings are replaced by ours, but the system's apply whatever we do. */
function systemProblem(path: string): string | undefined {
  if (!existsSync(path)) return undefined;
  const settings = readConfig<GeminiSettings>(path);
  if (!settings) return `${path} cannot be read, so it cannot be checked for hooks. Correct it, or use gemini-api`;
  const { hooks, mcpServers, mcp, tools, admin, adminPolicyPaths, security, billing } = settings;
  const logins = [security?.auth?.selectedType, security?.auth?.enforcedType];
  const forbidden = {
    hooks,
    mcpServers,
    adminPolicyPaths,
    'mcp.serverCommand': mcp?.serverCommand,
    'tools.discoveryCommand': tools?.discoveryCommand,
    'admin.mcp.config': admin?.mcp?.config,
    'admin.mcp.requiredConfig': admin?.mcp?.requiredConfig,
    'security.auth': logins.find((type) => type && type !== PERSONAL_LOGIN),
    'billing.overageStrategy': billing?.overageStrategy === 'never' ? undefined : billing?.overageStrategy,
  };
  const [name] = Object.entries(forbidden).find(([, value]) => Object.keys(value ?? {}).length > 0) ?? [];
  return name && `${path} sets ${name}, which cannot be switched off. Remove it, or use gemini-api`;
}

export const geminiRefusal = (env: Env): string | undefined =>
  billingProblem(env) ?? systemFiles(env).map(systemProblem).find(Boolean);
