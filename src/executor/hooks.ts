import { accessSync, constants, lstatSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import type { Setback } from '../core/run.ts';
import type { Job } from '../jobs/job.ts';
import { workspaceOf } from '../jobs/workspace.ts';
import { runCommand, setbackOf } from './commands.ts';
import { worktreeOf } from './worktrees.ts';

/** The hooks that can stop or change a commit, with the arguments that git gives them. */
const HOOKS = { 'pre-commit': '', 'prepare-commit-msg': '"$E3D_MESSAGE" message', 'commit-msg': '"$E3D_MESSAGE"' };

function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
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
): Promise<{ message: string; setback?: Setback } | undefined> {
  const { hooksDir, gitDir } = workspaceOf(job);
  const worktree = worktreeOf(job, name);
  const pathOf = (hook: string): string => resolve(worktree.path, hooksDir, hook);
  const hooks = Object.entries(HOOKS).filter(([hook]) => isExecutable(pathOf(hook)));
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
