import { accessSync, constants, lstatSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import type { Setback } from '../core/run.ts';
import type { Job } from '../jobs/job.ts';
import { workspaceOf } from '../jobs/workspace.ts';
import { runCommand, setbackOf } from './commands.ts';
import { setUp, worktreeOf } from './worktrees.ts';

/** The hooks that can stop or change a commit, with the arguments that git gives them. */
const HOOKS = { 'pre-commit': '', 'prepare-commit-msg': '"$E3D_MESSAGE" message', 'commit-msg': '"$E3D_MESSAGE"' };

const MESSAGE_HOOKS = ['prepare-commit-msg', 'commit-msg'];

interface Hooked {
  message: string;
  setback?: Setback;
}

function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}

const hookPath = (job: Job, worktree: string, hook: string): string =>
  resolve(worktreeOf(job, worktree).path, workspaceOf(job).hooksDir, hook);

/** Hooks need the worktree's dependencies. Setting it up is slow, so that is done only if the repository has one of them. */
async function readyFor(
  job: Job,
  hooks: string[],
  worktree: string,
  step: string,
  signal: AbortSignal,
): Promise<Setback | null> {
  const { repo, hooksDir } = workspaceOf(job);
  return hooks.some((hook) => isExecutable(resolve(repo, hooksDir, hook))) ? setUp(job, worktree, step, signal) : null;
}

/** Runs the repository's pre-push hook, if it has one, inside the sandbox. `update` is the line that git would give it. */
export async function runPushHook(
  job: Job,
  step: string,
  worktree: string,
  { remote, update }: { remote: { name: string; url: string }; update: string },
  signal: AbortSignal,
): Promise<Setback | undefined> {
  const setback = await readyFor(job, ['pre-push'], worktree, step, signal);
  if (setback || !isExecutable(hookPath(job, worktree, 'pre-push'))) return setback ?? undefined;
  const env = {
    E3D_HOOK: hookPath(job, worktree, 'pre-push'),
    E3D_REMOTE: remote.name,
    E3D_URL: remote.url,
    E3D_UPDATE: update,
    // The sandbox has no login for that. The push itself uploads them.
    GIT_LFS_SKIP_PUSH: '1',
  };
  const command = '"$E3D_HOOK" "$E3D_REMOTE" "$E3D_URL" <<<"$E3D_UPDATE"';
  const result = await runCommand(job, { step, worktree, command, env }, signal);
  return result.exit_status === 0 ? undefined : setbackOf(job, step, "the repository's pre-push hook", result);
}

/**
 * Runs the repository's commit hooks inside the sandbox, on the last snapshot. They get an index and object store of
 * their own, since the real ones are read-only there. Returns undefined when the repository has none.
 */
export async function runCommitHooks(
  job: Job,
  step: string,
  name: string,
  message: string,
  signal: AbortSignal,
  wanted = Object.keys(HOOKS),
): Promise<Hooked | undefined> {
  const { gitDir } = workspaceOf(job);
  const worktree = worktreeOf(job, name);
  const pathOf = (hook: string): string => hookPath(job, name, hook);
  const hooks = Object.entries(HOOKS).filter(([hook]) => wanted.includes(hook) && isExecutable(pathOf(hook)));
  if (hooks.length === 0) return undefined;

  const scratch = `${worktree.path}.hooks`;
  const env = {
    E3D_MESSAGE: join(scratch, 'COMMIT_EDITMSG'),
    GIT_INDEX_FILE: join(scratch, 'index'),
    GIT_OBJECT_DIRECTORY: join(scratch, 'objects'),
    GIT_ALTERNATE_OBJECT_DIRECTORIES: JSON.stringify(join(gitDir, 'objects')),
    GIT_EDITOR: ':',
  };
  await job.once(`${step}-hooks`, async () => {
    rmSync(scratch, { recursive: true, force: true });
    mkdirSync(env.GIT_OBJECT_DIRECTORY, { recursive: true });
    writeFileSync(env.E3D_MESSAGE, message);
    worktree.copyIndex(env.GIT_INDEX_FILE);
  });
  for (const [hook, args] of hooks) {
    const command = {
      step: `${step}-${hook}`,
      worktree: name,
      command: `"$E3D_HOOK" ${args}`,
      env: { ...env, E3D_HOOK: pathOf(hook) },
      writable: [scratch],
    };
    const result = await runCommand(job, command, signal);
    if (result.exit_status !== 0)
      return { message, setback: setbackOf(job, step, `the repository's ${hook} hook`, result) };
  }
  // The hook may have swapped the file for a link to something that it could not read itself.
  return { message: lstatSync(env.E3D_MESSAGE).isFile() ? job.redact(readFileSync(env.E3D_MESSAGE, 'utf8')) : message };
}

/** For a commit of our own files, which no formatter may change, but whose message must follow the repository's rules. */
export async function runMessageHooks(
  job: Job,
  step: string,
  worktree: string,
  message: string,
  signal: AbortSignal,
): Promise<Hooked> {
  const setback = await readyFor(job, MESSAGE_HOOKS, worktree, step, signal);
  return setback
    ? { message, setback }
    : ((await runCommitHooks(job, step, worktree, message, signal, MESSAGE_HOOKS)) ?? { message });
}
