import { existsSync, readdirSync, rmSync } from 'node:fs';
import { MAIN_WORKTREE } from '../core/run.ts';
import { deleteRefs, refsUnder } from '../git/commits.ts';
import type { Job } from '../jobs/job.ts';
import { worktreePath } from '../jobs/workspace.ts';
import { releaseAttempt } from './attempt.ts';
import { savedRef } from './landed.ts';
import { leasesOf, repositoryOf, worktreeOf } from './worktrees.ts';

/**
 * Removes the job's worktrees, and returns the refs that hold its unpublished work. If work cannot be saved this throws
 * before anything is removed.
 */
export async function tearDown(job: Job, { published }: { published: boolean }): Promise<string[]> {
  for (const attempt of Object.keys(leasesOf(job))) await releaseAttempt(job, attempt);
  const folder = worktreePath(job);
  const present = (existsSync(folder) ? readdirSync(folder) : []).map((name) => name.replace(/\..*/, ''));
  await Promise.all([...new Set([MAIN_WORKTREE, ...present])].map((name) => worktreeOf(job, name).remove()));
  rmSync(folder, { recursive: true, force: true });

  const { git } = repositoryOf(job);
  const refs = await refsUnder(git, savedRef(job));
  if (!published) return refs;
  await deleteRefs(git, refs);
  return [];
}
