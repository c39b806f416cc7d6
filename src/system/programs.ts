import { existsSync, rmSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import which from 'which';
import { UserError } from '../core/errors.ts';
import type { Env, Setting } from '../core/setting.ts';
import { engineSettings } from '../core/settings.ts';
import { oneLine, tail } from '../core/text.ts';
import { writeWhole } from './files.ts';
import { withLock } from './lock.ts';

export function findProgram(name: string, env: Env): string | undefined {
  return which.sync(name, { path: env.PATH || '/usr/bin:/bin', nothrow: true }) ?? undefined;
}

export const userHome = (env: Env): string => env.HOME || homedir();
/** No shell has expanded a `~` that was typed in a file or in an editor's settings. */
export const expandHome = (path: string, env: Env): string => path.replace(/^~(?=\/|$)/, () => userHome(env));
export const userCache = (env: Env): string => env.XDG_CACHE_HOME || join(userHome(env), '.cache');
export const toolCache = (env: Env): string => engineSettings.cache.read(env) ?? join(userCache(env), 'e3d-pilot');

/** Runs a short command to its end. A failure is part of the result. */
export async function runBriefly(argv: string[], env: Env, options: { cwd?: string; timeout?: number } = {}) {
  const { execa } = await import('execa');
  const [program = '', ...args] = argv;
  return execa(program, args, { timeout: 20_000, ...options, env, extendEnv: false, reject: false, stdin: 'ignore' });
}

/** A program that we install when the machine lacks it. */
export interface Tool {
  name: string;
  setting: Setting<string | undefined>;
  /** Our cache's folder for it. */
  folder: string;
  condaPackage: string;
  /** Whether a copy on PATH will do. */
  suits(path: string, env: Env): Promise<boolean>;
  /** Puts the program into `binDir` when there is no conda. */
  download?(binDir: string, env: Env): Promise<void>;
}

function cached(tool: Tool, env: Env): { prefix: string; program: string; complete: string } {
  const prefix = join(toolCache(env), tool.folder);
  return { prefix, program: join(prefix, 'bin', tool.name), complete: join(prefix, 'complete') };
}

/** Looks in the tool's setting, our cache and PATH. */
export async function findTool(tool: Tool, env: Env): Promise<string | undefined> {
  const chosen = tool.setting.read(env);
  if (chosen) {
    const path = findProgram(chosen, env);
    if (!path)
      throw new UserError(`${tool.setting.name} is ${chosen}, which is not a program. Correct it or unset it.`);
    return path;
  }
  const { program, complete } = cached(tool, env);
  if (existsSync(complete) && existsSync(program)) return program;
  const onPath = findProgram(tool.name, env);
  return onPath && (await tool.suits(onPath, env)) ? onPath : undefined;
}

const INSTALL_MS = 900_000;

async function install(tool: Tool, prefix: string, env: Env): Promise<void> {
  rmSync(prefix, { recursive: true, force: true });
  const conda = ['micromamba', 'mamba', 'conda'].map((name) => findProgram(name, env)).find(Boolean);
  let problem = 'micromamba, mamba and conda are all missing';
  if (conda) {
    const args = ['create', '--yes', '--quiet', '--prefix', prefix, '--override-channels', '--channel', 'conda-forge'];
    const { failed, stderr } = await runBriefly([conda, ...args, tool.condaPackage], env, { timeout: INSTALL_MS });
    if (!failed) return;
    problem = oneLine(tail(stderr, 200));
  }
  try {
    if (!tool.download) throw new Error(problem);
    await tool.download(join(prefix, 'bin'), env);
  } catch (error) {
    const fix = `Install it yourself, and put it on PATH or in ${tool.setting.name}.`;
    throw new UserError(`Could not install ${tool.name}: ${(error as Error).message}. ${fix}`);
  }
}

/** Finds the tool, or installs it into our cache once, however many commands ask at the same moment. */
export async function obtainTool(tool: Tool, env: Env, say: (message: string) => void): Promise<string> {
  const found = await findTool(tool, env);
  if (found) return found;
  const { prefix, program, complete } = cached(tool, env);
  const installOnce = async (): Promise<void> => {
    if (existsSync(complete) && existsSync(program)) return;
    say(`Installing ${tool.name} into ${prefix}. This happens once.`);
    await install(tool, prefix, env);
    writeWhole(complete, '');
  };
  await withLock(`${prefix}.lock`, installOnce, { timeoutMs: INSTALL_MS });
  return program;
}
