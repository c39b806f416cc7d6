import { mkdirSync, mkdtempSync, realpathSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { execaSync } from 'execa';
import { temporalTool } from '../src/engine/temporal-tool.ts';
import { findProgram, obtainTool } from '../src/system/programs.ts';
import { chooseSandbox } from '../src/system/sandbox.ts';

export const PROJECT = resolve(dirname(fileURLToPath(import.meta.url)), '..');
export const PILOT = join(PROJECT, 'dist/e3d-pilot.cjs');
export const DEBATE = join(PROJECT, 'dist/e3d-debate.cjs');

/** The only programs on a scratch PATH, so that no real model CLI can be found there. */
const PROGRAMS =
  'git npm sh bash env ps sleep cat grep sed awk head tail tr wc ls seq yes mkdir rmdir rm mv cp ln touch chmod date basename dirname readlink uname setsid make true false test printf';

/** Finds or installs Temporal and the sandbox with the product's own code, and returns the settings that point to them. */
export async function toolSettings(): Promise<Record<string, string>> {
  const say = (message: string): void => console.error(message);
  const temporal = await obtainTool(temporalTool, process.env, say);
  const bwrap = await chooseSandbox(process.env, say);
  return {
    E3D_PILOT_TEMPORAL_BIN: temporal,
    ...(bwrap ? { E3D_PILOT_BWRAP_BIN: bwrap } : { E3D_PILOT_SANDBOX: 'off' }),
  };
}

export interface Scratch {
  dir: string;
  /** First on PATH. Providers go here. */
  bin: string;
  /** Nothing in it is inherited from the caller. */
  env: Record<string, string>;
}

/** A folder with its own HOME, PATH and git identity, for the tour, the tests and the benchmarks. */
export function makeScratch(name: string, tools: Record<string, string>): Scratch {
  const dir = realpathSync(mkdtempSync(join(tmpdir(), `e3d-${name}-`)));
  const [bin, home] = [join(dir, 'bin'), join(dir, 'home')];
  for (const folder of [bin, home]) mkdirSync(folder);
  symlinkSync(process.execPath, join(bin, 'node'));
  for (const program of PROGRAMS.split(' ')) {
    const path = findProgram(program, process.env);
    if (path) symlinkSync(path, join(bin, program));
  }
  writeFileSync(
    join(home, '.gitconfig'),
    '[user]\nname = Example\nemail = you@example.com\n[init]\ndefaultBranch = main\n',
  );
  const quietNpm = { npm_config_update_notifier: 'false', npm_config_offline: 'true' };
  return { dir, bin, env: { PATH: bin, HOME: home, LANG: 'C.UTF-8', GIT_CONFIG_NOSYSTEM: '1', ...quietNpm, ...tools } };
}

/** A repository with one commit that holds `files`. */
export function makeRepository({ env }: Scratch, path: string, files: Record<string, string>): string {
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(path, name)), { recursive: true });
    writeFileSync(join(path, name), text);
  }
  for (const args of [
    ['init', '--quiet'],
    ['add', '--all'],
    ['commit', '--quiet', '--message', 'Start'],
  ]) {
    execaSync('git', args, { cwd: path, env, extendEnv: false });
  }
  return path;
}
