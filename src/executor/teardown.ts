import { rmSync } from 'node:fs';
import { deleteRefs, refsUnder } from '../git/commits.ts';
import type { Job } from '../jobs/job.ts';
import { worktreePath } from '../jobs/workspace.ts';
import { namesIn } from '../system/files.ts';
import { discardFolder } from '../system/trash.ts';
import { finishAttempt, releaseWorktree } from './attempt.ts';
import { savedRef } from './landed.ts';
import { stateOf, tasksOf } from './state.ts';
import { leasesOf, localStep, repositoryOf, worktreeOf } from './worktrees.ts';

/** Ends the attempts that were cut off, saves their work, and removes the job's worktrees. If work cannot be saved, nothing is removed. */
export async function tearDown(job: Job): Promise<void> {
  for (const { id } of tasksOf(job)) {
    const { status, attempt } = stateOf(job, id);
    if (status === 'running') await finishAttempt(job, { job: job.id, task: id, attempt, end: {} });
  }
  for (const name of Object.keys(leasesOf(job))) await releaseWorktree(job, name);
  const folder = worktreePath(job);
  const names = namesIn(folder).map((name) => name.replace(/\..*/, ''));
  for (const name of new Set([...names, ...namesIn(job.path('setup'))])) worktreeOf(job, name).unregister();
  discardFolder(job.home, folder);
  for (const ref of [`steps/${localStep('')}`, 'setup']) rmSync(job.path(ref), { recursive: true, force: true });
}

/** Deletes the job's saved refs that are no longer needed, and returns the others. */
export async function pruneSavedRefs(job: Job, isNeeded: (name: string) => boolean): Promise<string[]> {
  const { git } = repositoryOf(job);
  const refs = await refsUnder(git, savedRef(job));
  const kept = refs.filter((ref) => isNeeded(ref.slice(savedRef(job).length)));
  await deleteRefs(
    git,
    refs.filter((ref) => !kept.includes(ref)),
  );
  return kept;
}
