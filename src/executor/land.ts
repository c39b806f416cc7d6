import { type Attempt, attemptName } from '../core/task-graph.ts';
import { combineTrees, commitTree } from '../git/commits.ts';
import type { Job } from '../jobs/job.ts';
import { worktreePath } from '../jobs/workspace.ts';
import { inTurn } from '../system/in-turn.ts';
import type { StepResult } from './attempt.ts';
import { type Sealed, verifyTask } from './check.ts';
import { commandTimeoutMs } from './commands.ts';
import { guardTree } from './guard.ts';
import { headOf, landingsOf, recordLanding, savedRef } from './landed.ts';
import { policyOf } from './state.ts';
import { localStep, repositoryOf } from './worktrees.ts';

type Work = Attempt & Sealed & { worktree: string };

async function moveOnto(
  job: Job,
  { base, commit, worktree }: Work,
  head: string,
): Promise<StepResult<{ commit: string }>> {
  const { git } = repositoryOf(job);
  const [tree, message] = await Promise.all([
    combineTrees(git, base, head, commit, `${worktreePath(job, worktree)}.merge`),
    git(['log', '-1', '--no-show-signature', '--format=%B', commit]),
  ]);
  if (!tree) return { end: { setback: { reason: 'another task changed the same files while it ran' } } };
  // The task's own patch is unchanged, but the run's whole change has grown.
  const violation = policyOf(job).perTask ? undefined : await guardTree(job, tree);
  if (violation) return { end: { setback: { reason: violation }, final: true } };
  return { commit: await commitTree(git, tree, head, message, commandTimeoutMs(job)) };
}

/** Moves the run's head, for one task at a time. If others landed meanwhile, the combined tree is verified first. */
export function landAttempt(job: Job, work: Work, signal: AbortSignal): Promise<StepResult<object>> {
  return inTurn(`${job.id} landing`, async () => {
    const { task, base } = work;
    signal.throwIfAborted();
    if (landingsOf(job).some((landing) => landing.task === task)) return {};
    const name = attemptName(work);
    const head = headOf(job);
    let commit = work.commit === base ? head : work.commit;
    if (head !== base && commit !== head) {
      const moved = await job.once(localStep(name, `onto-${head.slice(0, 12)}`), () => moveOnto(job, work, head));
      if (moved.end) return moved;
      commit = moved.commit;
      const { setback } = await verifyTask(job, work, commit, signal);
      if (setback)
        return {
          end: { setback: { ...setback, reason: `together with the tasks that landed meanwhile, ${setback.reason}` } },
        };
    }
    const { git } = repositoryOf(job);
    // One transaction: the work is under one ref or the other at every moment.
    if (commit !== head)
      await git(['update-ref', '--stdin'], {
        input: `update ${savedRef(job, 'landed')} ${commit}\ndelete ${savedRef(job, name)}\n`,
      });
    recordLanding(job, { task, commit, changed: commit !== head });
    return {};
  });
}
