import { UserError } from '../core/errors.ts';
import { isSettled } from '../core/ideas/lifecycle.ts';
import { newRecord, PIPELINE_REQUEST, type PipelineRequest, RUN_RECORD, type RunRecord } from '../core/run.ts';
import type { Job } from '../jobs/job.ts';
import { ledgerOf } from '../jobs/workspace.ts';
import { approvalDigest } from '../ledger/identity.ts';
import { currentRun } from './runs.ts';

export const requestOf = (job: Job): PipelineRequest => job.readJson(PIPELINE_REQUEST);

export const recordOf = (job: Job): RunRecord => job.find(RUN_RECORD) ?? newRecord();

/**
 * Throws unless the ledger says that this very content was approved, and that this job is its run. The ledger is a
 * tracked file, so a stash or another branch can take those lines away for a while: with `mayBeAway`, only a ledger that
 * says otherwise is refused.
 */
export async function requireApproval(job: Job, { mayBeAway = false } = {}): Promise<void> {
  const { ideaId, digest } = requestOf(job);
  const history = (await ledgerOf(job).read()).history(ideaId);
  const contradicted =
    history &&
    (history.conflicts.length > 0 || approvalDigest(history.idea) !== digest || isSettled(history.idea.status));
  if (contradicted || !(mayBeAway || (history && currentRun(history) === job.id))) {
    throw new UserError(`the ledger no longer holds the approval of ${ideaId} that this run was started with`);
  }
}
