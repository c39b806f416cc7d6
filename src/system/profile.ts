import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { type Profile, userConfigSchema } from '../core/profile.ts';
import type { Env } from '../core/setting.ts';
import { validate } from '../core/validate.ts';
import { readUserJson } from './files.ts';
import { homePath } from './home.ts';
import { expandHome } from './programs.ts';

/** These point at the caller's own repository or package, and would mislead programs that run in a worktree. */
const CALLER_ONLY =
  /^(GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|PREFIX|OBJECT_DIRECTORY)|npm_(package_.*|lifecycle_.*|config_local_prefix|command)|INIT_CWD|(OLD)?PWD)$/;

/** Jobs run in other folders, so paths that are relative to the caller's are made absolute. */
function anchored(name: string, value: string, absolute: (path: string) => string): string {
  if (name === 'PATH') return value.split(':').map(absolute).join(':');
  const isOurPath =
    /(_KEY|_TOKEN)_FILE$|^E3D_.*_(DIR|LOG)$|^TEMPORAL_.*_PATH$/.test(name) ||
    (name.endsWith('_BIN') && value.includes('/'));
  return isOurPath && value ? absolute(value) : value;
}

export const userConfigPath = (env: Env): string => join(homePath(env), 'config.json');

export function loadProfile(shell: Env, cwd: string): Profile {
  const path = userConfigPath(shell);
  const { settings, ...config } = validate(userConfigSchema, existsSync(path) ? readUserJson(path) : {}, path);
  const absolute = (path: string): string => resolve(cwd, expandHome(path, shell));
  const variables = Object.entries({ ...settings, ...shell }).flatMap(([name, value]) =>
    value === undefined || CALLER_ONLY.test(name)
      ? []
      : [[name, anchored(name, value || (settings[name] ?? ''), absolute)]],
  );
  return { ...config, env: Object.fromEntries(variables) };
}

/** For variables that are kept for weeks: without those that only repeat the user config, so that later edits to it count. */
export function withoutUserConfig(env: Env): Env {
  const configured = loadProfile({ HOME: env.HOME, E3D_PILOT_HOME: homePath(env) }, '/').env;
  const isConfigured = (name: string): boolean => !/^(E3D_PILOT_)?HOME$/.test(name) && configured[name] === env[name];
  return Object.fromEntries(Object.entries(env).filter(([name]) => !isConfigured(name)));
}
