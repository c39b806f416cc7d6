import pLimit from 'p-limit';
import { UserError } from '../core/errors.ts';
import type { Status } from '../core/ideas/lifecycle.ts';
import { openRequests } from '../core/ideas/pull.ts';
import type { JobOutcome } from '../core/job.ts';
import { positiveWhole } from '../core/setting.ts';
import { validate } from '../core/validate.ts';
import { isApprovalSigned, isSigned } from '../ledger/identity.ts';
import { requireUnpaused } from '../ledger/layout.ts';
import type { Context } from './context.ts';
import { decideIdea } from './decisions.ts';
import { type Case, openCase } from './gate.ts';
import { summarizeIdeas } from './ideas.ts';
import type { ImplementResult } from './implementation.ts';
import { attachJob } from './jobs.ts';
import { type RepoOption, repositoryFor } from './repository.ts';

/** Why work on the idea may not start with nobody watching, if it may not. */
export function whyUnsigned({ idea, events, gate: { signer } }: Case): string | undefined {
  if (!isApprovalSigned(idea, events, signer))
    return `Its approval is not signed by this home folder. Approving again confirms it: e3d-pilot ideas approve ${idea.idea_id}`;
  if (!openRequests(events).every((request) => isSigned(request, signer)))
    return `Its change request is not signed by this home folder. Read it, then run: e3d-pilot ideas implement ${idea.idea_id}`;
  return undefined;
}

/** A request that a run has failed at is not tried over and over at the user's cost. */
function hasBeenTried({ events }: Case): boolean {
  return (
    events.findLast(({ event }) => event === 'changes_requested' || event === 'revision_failed')?.event ===
    'revision_failed'
  );
}

export interface BatchItem {
  idea_id: string;
  state: JobOutcome['state'] | 'skipped' | 'running';
  reason?: string;
  job_id?: string;
  result?: ImplementResult;
}

/** Waits for a job that was started as one of several. */
export async function awaitItem(context: Context, idea_id: string, job_id: string): Promise<BatchItem> {
  context.say(`${idea_id}: job ${job_id}`);
  const { state, reason, result } = await attachJob<ImplementResult>(context, job_id);
  return { idea_id, state, reason, job_id, result };
}

const DUE: Status[] = ['approved_for_implementation', 'changes_requested'];

/** Implements every idea whose approval was signed here, oldest first, and goes on after a failure. */
export async function implementApproved(
  context: Context,
  options: RepoOption & { actor?: string; parallel?: string | number; detach?: boolean },
): Promise<BatchItem[]> {
  const parallel = validate(positiveWhole.max(32).default(3), options.parallel, '--parallel');
  const { root: repo } = await repositoryFor(context, options);
  requireUnpaused(repo);
  const due = (await summarizeIdeas(context, { repo })).filter(({ status }) => DUE.includes(status)).reverse();
  return pLimit(parallel).map(due, async ({ idea_id }): Promise<BatchItem> => {
    const request = { repo, id: idea_id, actor: options.actor };
    try {
      const subject = await openCase(context, request);
      const reason =
        (!DUE.includes(subject.idea.status) && `It is ${subject.idea.status} by now.`) ||
        whyUnsigned(subject) ||
        (hasBeenTried(subject) &&
          `A run has failed at its change request. To try again: e3d-pilot ideas implement ${idea_id}`);
      if (reason) return { idea_id, state: 'skipped', reason };
      const job_id = (await decideIdea(context, 'implement', request)).job_id as string;
      return options.detach ? { idea_id, state: 'running', job_id } : await awaitItem(context, idea_id, job_id);
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      return { idea_id, state: 'failed', reason: error.message };
    }
  });
}
