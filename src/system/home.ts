import { chmodSync, existsSync, linkSync, mkdirSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { rootMessage, UserError } from '../core/errors.ts';
import type { Env } from '../core/setting.ts';
import { engineSettings } from '../core/settings.ts';
import { randomHex } from './digest.ts';
import { errorCode, readUserText } from './files.ts';
import { expandHome } from './programs.ts';

/** Where the home folder is. It may not exist yet. */
export function homePath(env: Env): string {
  const path = resolve(expandHome(engineSettings.home.read(env) ?? '~/.e3d-pilot', env));
  return existsSync(path) ? realpathSync(path) : path;
}

/** Makes the home folder, private to the user, and returns its real path. */
export function openHome(env: Env): string {
  const path = homePath(env);
  try {
    mkdirSync(path, { recursive: true, mode: 0o700 });
    chmodSync(path, 0o700);
    return realpathSync(path);
  } catch (error) {
    throw new UserError(
      `Cannot use ${path} as the home folder (${rootMessage(error)}). Set E3D_PILOT_HOME to a folder of yours.`,
    );
  }
}

/** A random value that is made on first use. Of several commands racing to make it, all read the same one. */
export function lastingRandom(home: string, name: string): string {
  const path = join(home, name);
  if (!existsSync(path)) {
    const draft = `${path}.${process.pid}.tmp`;
    writeFileSync(draft, `${randomHex(64)}\n`, { mode: 0o600, flush: true });
    try {
      linkSync(draft, path);
    } catch (error) {
      if (errorCode(error) !== 'EEXIST') throw error;
    } finally {
      rmSync(draft);
    }
  }
  return readUserText(path).trim();
}
