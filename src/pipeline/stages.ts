import { UserError } from '../core/errors.ts';
import { isSettled } from '../core/ideas/lifecycle.ts';
import type { Ref } from '../core/job.ts';
import { LIMITS } from '../core/limits.ts';

import { MAIN_WORKTREE, PIPELINE_REQUEST, type PipelineRequest, type Verification } from '../core/run.ts';
import { parseSpec } from '../core/spec.ts';
import { TASKS, type Task } from '../core/task-graph.ts';
import { guardTree } from '../executor/guard.ts';
import { headOf } from '../executor/landed.ts';
import { verifyCommit } from '../executor/verify.ts';
import { checkOut, repositoryOf } from '../executor/worktrees.ts';
import { patchBetween } from '../git/changes.ts';
import type { Job } from '../jobs/job.ts';
import { workspaceOf } from '../jobs/workspace.ts';
import { approvalDigest } from '../ledger/identity.ts';
import { Ledger } from '../ledger/ledger.ts';
import { currentRun } from './gate.ts';

export const requestOf = (job: Job): PipelineRequest => job.readJson(PIPELINE_REQUEST);

/**
 * Throws unless the ledger says that this very content was approved, and that this job is its run. The ledger is a
 * tracked file, so a stash or another branch can take those lines away for a while: with `mayBeAway`, only a ledger that
 * says otherwise is refused.
 */
export async function requireApproval(job: Job, { mayBeAway = false } = {}): Promise<void> {
  const { ideaId, digest } = requestOf(job);
  const history = (await new Ledger(workspaceOf(job).repo).read()).history(ideaId);
  const contradicted =
    history &&
    (history.conflicts.length > 0 || approvalDigest(history.idea) !== digest || isSettled(history.idea.status));
  if (contradicted || !(mayBeAway || (history && currentRun(history) === job.id))) {
    throw new UserError(`the ledger no longer holds the approval of ${ideaId} that this run was started with`);
  }
}

export async function beginRun(job: Job): Promise<void> {
  await job.once('begin', async () => {
    await requireApproval(job);
    await checkOut(job, MAIN_WORKTREE, workspaceOf(job).baseSha);
  });
}

/** Turns the agreed spec's phases into the task graph. */
export function compileSpec(job: Job, spec: Ref): void {
  const tasks = parseSpec(job.read(spec)).phases.map(
    (phase): Task => ({
      id: `phase-${phase.number}`,
      title: phase.title,
      description: phase.read.length > 0 ? `${phase.body.trim()}\n\nRead first: ${phase.read.join(', ')}` : phase.body,
      context: spec,
      dependencies: phase.after.map((number) => `phase-${number}`),
      files: phase.touches,
      role: 'coder',
      tier: 'standard',
      model: phase.model,
      verify: phase.verify,
    }),
  );
  job.writeJson(TASKS, tasks);
}

export type Judged =
  { stopped: string } | { stopped?: undefined; head: string; patch: Ref; verification: Verification };

/** Guards and verifies the whole result, in a worktree that no coder has touched, and leaves it there for reviewers. */
export async function judgeResult(job: Job, signal: AbortSignal): Promise<Judged> {
  const { baseSha, verify } = workspaceOf(job);
  const head = headOf(job);
  const stopped = await guardTree(job, head);
  if (stopped) return { stopped };
  const diff = await patchBetween(repositoryOf(job).git, baseSha, head);
  if (diff === '') return { stopped: 'the agent changed nothing' };
  if (diff.length > LIMITS.patchBytes) return { stopped: `the diff is larger than ${LIMITS.patchBytes / 2 ** 20} MB` };

  const check = {
    step: 'verify',
    worktree: MAIN_WORKTREE,
    commit: head,
    commands: verify,
    heading: 'Verify',
    label: verify.join(', '),
  };
  const verification = await verifyCommit(job, check, signal);
  await job.once('review-checkout', () => checkOut(job, MAIN_WORKTREE, head));
  return { head, patch: job.write('review-diff.patch', `${job.redact(diff)}\n`), verification };
}
