import { UserError } from '../../core/errors.ts';
import { illegality } from '../../core/ideas/apply.ts';
import type { Status } from '../../core/ideas/lifecycle.ts';
import { drift, pullIn } from '../../core/ideas/pull.ts';
import type { LedgerEvent } from '../../core/ideas/types.ts';
import { isApprovalSigned } from '../../ledger/identity.ts';
import { statusBeforeApproval } from '../observe.ts';
import { endingEvent, failedOutcome } from '../outcome.ts';
import { publicationOf } from '../publish.ts';
import { requestOf } from '../request.ts';
import { currentRun, jobOfRun, liveRun, pausedRun, runsOf } from '../runs.ts';
import { type Ruling, refusal } from './ruling.ts';

const STARTABLE: Status[] = [
  'approved_for_implementation',
  'changes_requested',
  'implementation_failed',
  'implementing',
];

const holds = ({ idea, decision }: Ruling): boolean => idea.implementation_approval?.digest === decision.digest;

function requireHolds(ruling: Ruling): void {
  const { idea_id, implementation_approval } = ruling.idea;
  if (holds(ruling)) return;
  const why = implementation_approval ? 'has changed since it was approved' : 'has no approval to be worked on';
  throw new UserError(`${idea_id} ${why}. Read it, then approve it with "e3d-pilot ideas approve ${idea_id}".`);
}

/** The event with which `run` takes the idea up from `status`. */
function startEvent({ make, sign, decision }: Ruling, status: Status, run_id: string | undefined): LedgerEvent {
  if (status === 'implementation_failed')
    return sign('implementation_retry_approved', { note: 'retry implementation', run_id });
  if (status === 'implemented' || status === 'approved_for_merge')
    return make('follow_up_started', { note: decision.note, causes: decision.causes, run_id });
  return make('implementation_started', { note: 'implementation started', run_id });
}

function implement(ruling: Ruling): LedgerEvent[] {
  const { idea, events, home, make, decision } = ruling;
  if (!STARTABLE.includes(idea.status) || liveRun(home, ruling)) throw refusal('implement', idea);
  if (pausedRun(home, ruling)) {
    throw new UserError(
      `${idea.idea_id} has a run that waits for you. Go on with "e3d-pilot ideas resume ${idea.idea_id}", or end it with "cancel-paused".`,
    );
  }
  requireHolds(ruling);
  if (idea.status !== 'implementing') return [startEvent(ruling, idea.status, decision.job)];
  const lost = {
    note: 'the earlier run is not going on in this home folder',
    outcome: failedOutcome(idea.idea_id, 'its run was lost'),
  };
  return pullIn(events)
    ? [
        make('revision_failed', { ...lost, restore_status: 'changes_requested' }),
        startEvent(ruling, 'changes_requested', decision.job),
      ]
    : [make('implementation_failed', lost), startEvent(ruling, 'implementation_failed', decision.job)];
}

function approve(ruling: Ruling): LedgerEvent[] {
  const { idea, events, signer, sign, decision } = ruling;
  const first = idea.status === 'proposed';
  const event = first ? 'implementation_approved' : 'implementation_approval_confirmed';
  const problem = illegality(idea, { event });
  if (problem && first) throw new UserError(`Cannot approve ${idea.idea_id}: ${problem}. Propose a corrected idea.`);
  if (problem || (decision.job && idea.status === 'implemented')) throw refusal('approve', idea);
  const known = !first && holds(ruling) && isApprovalSigned(idea, events, signer);
  return [
    ...(known ? [] : [sign(event, { note: decision.note })]),
    ...(decision.job ? [startEvent(ruling, idea.status, decision.job)] : []),
  ];
}

function reject({ idea, make, decision }: Ruling): LedgerEvent[] {
  if (!illegality(idea, { event: 'idea_revoked' })) {
    const { idea_id, status } = idea;
    throw new UserError(
      `Cannot reject ${idea_id}: it is ${status}. Take its approval back first with "e3d-pilot ideas revoke ${idea_id}".`,
    );
  }
  if (idea.status !== 'proposed') throw refusal('reject', idea);
  return [make('idea_rejected', { note: decision.note })];
}

/** Takes back whichever approval has not been acted on yet. */
function revoke({ idea, make, decision: { note } }: Ruling): LedgerEvent[] {
  if (idea.status === 'approved_for_merge')
    return [make('merge_approval_invalidated', { note, restore_status: statusBeforeApproval(idea) })];
  if (illegality(idea, { event: 'idea_revoked' })) throw refusal('revoke the approval of', idea);
  return [make('idea_revoked', { note })];
}

/** Takes up a run that has been started before: one that waits for a person, or one that failed. */
function resume(ruling: Ruling): LedgerEvent[] {
  const { idea, events, home, make, decision } = ruling;
  const job = jobOfRun(
    home,
    runsOf(ruling).find((run) => run === decision.run),
  );
  if (!job?.outcome() || requestOf(job).digest !== decision.digest) throw refusal('resume', idea);
  requireHolds(ruling);
  const said = make('note_appended', {
    kind: 'decision',
    text: `Resumed ${job.id}${decision.note ? `: ${decision.note}` : '.'}`,
  });
  if (currentRun(ruling) === job.id) return [said];
  // An older run must not open a second pull request, or push to one that has moved on.
  const { revision } = requestOf(job);
  const stayedLocal = publicationOf(job)?.pull;
  const [pull, status] = revision ? [revision.pull, revision.restore] : [stayedLocal, 'implemented'];
  const fits = pull
    ? status === idea.status && runsOf(ruling).at(-1) === job.id && !drift(pullIn(events), pull)
    : idea.status === 'implementation_failed';
  if (!fits) throw refusal(`repair ${job.id} of`, idea);
  return [startEvent(ruling, idea.status, job.id), ...(decision.note ? [said] : [])];
}

function cancel(ruling: Ruling): LedgerEvent[] {
  const { idea, home, decision } = ruling;
  const { actor, note = '', request_id } = decision;
  const job = pausedRun(home, ruling);
  if (!job || job.id !== decision.run) throw new UserError(`${idea.idea_id} has no run that waits for a person.`);
  return [endingEvent(job, { actor, note, outcome: failedOutcome(idea.idea_id, note) }, request_id)];
}

/** Nobody is watching when this starts, so only an approval that came through our own gate will do. */
function followUp(ruling: Ruling): LedgerEvent[] {
  const { idea, events, signer, decision } = ruling;
  if (illegality(idea, { event: 'follow_up_started' })) throw refusal('follow up', idea);
  if (!holds(ruling) || !isApprovalSigned(idea, events, signer)) {
    throw new UserError(
      `${idea.idea_id} gets no follow-up, as it has no approval signed here. Confirm it with "e3d-pilot ideas approve ${idea.idea_id}".`,
    );
  }
  if (events.some(({ causes }) => causes?.some((cause) => decision.causes?.includes(cause))))
    throw new UserError(`${idea.idea_id} has had this follow-up already.`);
  return [startEvent(ruling, idea.status, decision.job)];
}

/** The first gate: whether an idea may be worked on. */
export const implementationRules = { approve, reject, revoke, implement, resume, cancel, 'follow-up': followUp };
