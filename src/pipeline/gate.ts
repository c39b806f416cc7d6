import { UserError } from '../core/errors.ts';
import { illegality } from '../core/ideas/apply.ts';
import type { Decision } from '../core/ideas/decision.ts';
import type { Status } from '../core/ideas/lifecycle.ts';
import type { LedgerEvent } from '../core/ideas/types.ts';
import { Job } from '../jobs/job.ts';
import { isAccepted } from '../jobs/registry.ts';
import { approvalDigest, isApprovalSigned, newEvent, signApproval } from '../ledger/identity.ts';
import { requireUnpaused } from '../ledger/layout.ts';
import { conflictMessage } from '../ledger/ledger.ts';
import type { IdeaHistory } from '../ledger/replay.ts';
import type { Signer } from '../system/signer.ts';

export interface Gate {
  repo: string;
  home: string;
  signer: Signer;
}

const NEXT_STEP: Partial<Record<Status, string>> = {
  proposed: 'Approve it first with "e3d-pilot ideas approve ID".',
  approved_for_implementation: 'Implement it with "e3d-pilot ideas implement ID".',
  implementation_failed: 'Try it again with "e3d-pilot ideas implement ID".',
  implementing: 'Follow or cancel it with "e3d-pilot jobs".',
  rejected: 'Propose it again to reopen it.',
};

function refusal(verb: string, { idea: { idea_id, status } }: IdeaHistory): UserError {
  const next = NEXT_STEP[status] ?? 'See its history with "e3d-pilot ideas show ID".';
  return new UserError(`Cannot ${verb} ${idea_id}: it is ${status}. ${next.replace('ID', idea_id)}`);
}

/** The run that the idea is being implemented by, as the ledger has it. */
export function currentRun({ idea, events }: IdeaHistory): string | undefined {
  const started = events.findLast(
    ({ event }) => event === 'implementation_started' || event === 'implementation_retry_approved',
  );
  return idea.status === 'implementing' && /^[\w-]+$/.test(started?.run_id ?? '') ? started?.run_id : undefined;
}

/** That run's job, if it is going on in this home. */
export function liveRun(home: string, history: IdeaHistory): Job | undefined {
  const id = currentRun(history);
  const job = id ? new Job(home, id) : undefined;
  return job && isAccepted(job) && !job.outcome() ? job : undefined;
}

/**
 * The events that carry out a decision. Throws when it is not allowed. The CLI calls this to refuse early, and the
 * workflow's activity calls it again under the ledger's lock, where it counts.
 */
export function eventsFor(decision: Decision, history: IdeaHistory, { repo, home, signer }: Gate): LedgerEvent[] {
  const { idea, events } = history;
  const { idea_id, status } = idea;
  const { signal, actor, note, digest, job } = decision;
  const make = (event: LedgerEvent['event'], fields: Partial<LedgerEvent> = {}): LedgerEvent =>
    newEvent({ idea_id, event, actor, ...fields }, decision.request_id);
  const approval = (event: LedgerEvent['event'], fields: Partial<LedgerEvent>): LedgerEvent =>
    signApproval(make(event, { approval_digest: digest, ...fields }), signer);

  const conflict = conflictMessage(history);
  if (conflict) throw new UserError(conflict);
  if (digest !== approvalDigest(idea)) {
    throw new UserError(
      `${idea_id} is not what you saw: its digest differs. Read it again with "e3d-pilot ideas show ${idea_id}".`,
    );
  }
  if (signal === 'reject') {
    if (events.some(({ event_id }) => event_id === make('idea_rejected').event_id)) return [];
    if (status !== 'proposed') throw refusal('reject', history);
    return [make('idea_rejected', { note })];
  }
  // A retry of a decision that has already been written.
  if (job && currentRun(history) === job) return [];

  const added: LedgerEvent[] = [];
  const holds = idea.implementation_approval?.digest === digest;
  if (signal === 'approve' && status === 'proposed') {
    const problem = illegality(idea, { event: 'implementation_approved' });
    if (problem) throw new UserError(`Cannot approve ${idea_id}: ${problem}. Propose a corrected idea.`);
    added.push(approval('implementation_approved', { note }));
  } else if (signal === 'approve') {
    if (illegality(idea, { event: 'implementation_approval_confirmed' })) throw refusal('approve', history);
    if (!holds || !isApprovalSigned(idea, events, signer))
      added.push(approval('implementation_approval_confirmed', { note }));
  } else if (
    !['approved_for_implementation', 'changes_requested', 'implementation_failed', 'implementing'].includes(status) ||
    liveRun(home, history)
  ) {
    throw refusal('implement', history);
  } else if (!holds) {
    throw new UserError(
      `${idea_id} has changed since it was approved. Read it, then approve it again with "e3d-pilot ideas approve ${idea_id}".`,
    );
  }
  if (!job) return added;

  requireUnpaused(repo);
  if (status === 'implementing') {
    const outcome = {
      type: 'implementation',
      idea_id,
      status: 'failed',
      failure_reason: 'its run was lost',
      targets: [],
    };
    added.push(make('implementation_failed', { note: 'the earlier run is not going on in this home folder', outcome }));
  }
  const retry = status === 'implementing' || status === 'implementation_failed';
  return [
    ...added,
    retry
      ? approval('implementation_retry_approved', { note: 'retry implementation', run_id: job })
      : make('implementation_started', { note: 'implementation started', run_id: job }),
  ];
}
