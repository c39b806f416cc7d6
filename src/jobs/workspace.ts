import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { WORKSPACE, type Workspace } from '../core/run.ts';
import type { Env } from '../core/setting.ts';
import { runFolder } from '../ledger/layout.ts';
import { Ledger } from '../ledger/ledger.ts';
import { writeWhole } from '../system/files.ts';
import type { Sandbox } from '../system/sandbox.ts';
import type { Job } from './job.ts';

export const workspaceOf = (job: Job): Workspace => job.readJson(WORKSPACE);

export function ledgerOf(job: Job): Ledger {
  const { fleet, repo } = job.record;
  return fleet ? new Ledger(dirname(fleet), 'fleet') : new Ledger(repo ?? workspaceOf(job).repo);
}

/** Under the home folder, because temp folders are cleaned out from under long runs. */
export const worktreePath = (job: Job, name = ''): string => join(job.home, 'worktrees', job.id, name);

export function sandboxOf(job: Job, worktree: string): Sandbox {
  const { bwrap, repo, gitDir } = workspaceOf(job);
  return {
    bwrap,
    worktree: worktreePath(job, worktree),
    readOnly: [repo, gitDir],
    hidden: [job.home, ...job.access.keyFiles],
  };
}

/** The job's environment without our keys, for anything that runs an agent's code. */
export function commandEnvOf(job: Job): Env {
  const kept = Object.entries(job.env).filter(([name]) => !job.access.keyVariables.includes(name));
  return { ...Object.fromEntries(kept), CI: 'true', GIT_TERMINAL_PROMPT: '0' };
}

/** Writes a file for people to `.e3d-pilot/runs/<run-id>/`. That folder ignores itself, even in a repository that was never set up. */
export function writeRunFile(job: Job, name: string, text: string): void {
  const { repo, kind } = ledgerOf(job);
  const folder = runFolder(repo, job.record.run_id ?? job.id, kind);
  if (!existsSync(folder)) writeWhole(join(folder, '.gitignore'), '*\n');
  writeWhole(join(folder, name), text);
}
