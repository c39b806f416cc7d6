import { simpleGit } from 'simple-git';
import { UserError } from '../core/errors.ts';
import type { Env } from '../core/setting.ts';
import { oneLine, tail } from '../core/text.ts';
import { errorCode } from '../system/files.ts';

export interface GitOptions {
  cwd?: string;
  env?: Env;
  input?: string;
  /** How long git may be silent. */
  timeoutMs?: number;
}

/** Runs one git command and returns its output without the last newline. */
export type Git = (args: string[], options?: GitOptions) => Promise<string>;

export class GitError extends UserError {
  constructor(
    message: string,
    readonly exitCode?: number,
  ) {
    super(message);
  }
}

// Hooks can be an agent's code, and this git runs outside the sandbox. The executor runs commit hooks inside it.
const CONFIG = [
  'core.hooksPath=/dev/null',
  'core.fsmonitor=false',
  'core.quotePath=false',
  'gc.auto=0',
  'maintenance.auto=false',
  'i18n.commitEncoding=UTF-8',
  'i18n.logOutputEncoding=UTF-8',
];
/** A hook or an editor hands these down. They change what our commands mean: a literal pathspec would empty a review's diff. */
const MISLEADING = /^GIT_(\w+_PATHSPECS|CONFIG|DIFF_OPTS|NAMESPACE|QUARANTINE_PATH|(AUTHOR|COMMITTER)_DATE)$/;
const TRACE_LINE = /^\d\d:\d\d:\d\d\.\d+ .*\n?/gm;

export function gitIn(folder: string, baseEnv: Env): Git {
  const inherited = Object.fromEntries(Object.entries(baseEnv).filter(([name]) => !MISLEADING.test(name)));
  return async (args, { cwd = folder, env: extra, input, timeoutMs = 300_000 } = {}) => {
    // simple-git waits 50 ms after any command that printed nothing. With a trace on standard error, none is silent.
    const env = { ...inherited, GIT_TERMINAL_PROMPT: '0', LC_ALL: 'C', GIT_TRACE: '2', ...extra };
    let failure: GitError | undefined;
    const git = simpleGit({
      baseDir: cwd,
      config: CONFIG,
      allowConfig: ['*'],
      // It is the user's own environment, which their own git gets too.
      allowEnvironment: Object.keys(env),
      unsafe: { allowUnsafeConfigEnvCount: true },
      completion: { onExit: 5000 },
      timeout: { block: timeoutMs },
      input: () => input,
      // By default a failure with nothing on standard error would pass for success.
      errors: (error, { exitCode, stdErr }) => {
        if (exitCode === 0) return error;
        const said = Buffer.concat(stdErr).toString().replace(TRACE_LINE, '').trim();
        const timedOut = error instanceof Error && /timeout/.test(error.message);
        const cause = timedOut
          ? `no answer in ${timeoutMs / 1000} s`
          : oneLine(tail(said, 600), 600) || `exit status ${exitCode}`;
        const missing = errorCode(error) === 'ENOENT' || /spawn git ENOENT/.test(said);
        failure = new GitError(
          missing
            ? 'git is not on PATH. Install it.'
            : `git ${args.find((arg) => /^[a-z][a-z-]*$/.test(arg))} failed: ${cause}`,
          exitCode,
        );
        return failure;
      },
    });
    try {
      return (await git.env(env).raw(args)).replace(/\n$/, '');
    } catch (error) {
      throw failure ?? error;
    }
  };
}

/** For questions that git answers with exit status 1, such as whether a ref or setting exists. */
export async function ask(git: Git, args: string[]): Promise<string | undefined> {
  try {
    return await git(args);
  } catch (error) {
    if (error instanceof GitError && error.exitCode === 1) return undefined;
    throw error;
  }
}

/** The variables that add these settings to any that `env` already gives git. */
export function configEnv(env: Env, settings: string[][]): Env {
  const first = Number(env.GIT_CONFIG_COUNT) || 0;
  const variables = settings.flatMap(([key, value], index) => [
    [`GIT_CONFIG_KEY_${first + index}`, key],
    [`GIT_CONFIG_VALUE_${first + index}`, value],
  ]);
  return { ...Object.fromEntries(variables), GIT_CONFIG_COUNT: String(first + settings.length) };
}

/** The keys and values of the settings that match, in the order in which git reads them. */
export async function settingsLike(git: Git, keys: string): Promise<[string, string?][]> {
  const entries = nulSeparated((await ask(git, ['config', '-z', '--get-regexp', keys])) ?? '');
  return entries.map((entry) => entry.split(/\n(.*)/s, 2) as [string, string?]);
}

export const nulSeparated = (output: string): string[] => output.split('\0').filter(Boolean);

/** The modes of tree entries that are not plain files. */
export const MODES = { folder: '040000', symlink: '120000', submodule: '160000' };
