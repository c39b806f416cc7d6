import type { Spent } from '../core/fleet/batch.ts';
import type { TargetRecord } from '../core/fleet/ideas.ts';
import { ideasCommand } from '../core/fleet/names.ts';
import type { Observation } from '../core/ideas/pull.ts';
import type { LedgerEvent } from '../core/ideas/types.ts';
import type { Ending, Ref } from '../core/job.ts';
import { oneLine } from '../core/text.ts';
import { closeJob } from '../jobs/close.ts';
import type { Job } from '../jobs/job.ts';
import { newEvent } from '../ledger/identity.ts';
import { endingEvent } from '../pipeline/outcome.ts';
import type { Waiting } from '../pipeline/standing.ts';
import { fleetRequestOf, recordEnding, subjectOf } from './jobs.ts';
import { memberJobs } from './offspring.ts';
import { mergeOf } from './parts.ts';

export interface FleetResult {
  idea_id: string;
  /** The fleet's file. */
  fleet: string;
  /** The idea's status afterwards. */
  status: string;
  targets: (TargetRecord & { repo: string })[];
  waiting?: Waiting;
  warnings: string[];
  usage?: Spent;
}

/** How far one target has got. */
export const targetRef = (index: number): Ref => `targets/${index}.json`;
/** Written when a pull request is no longer what was approved, so that the approval is spent. */
export const STALE: Ref = 'stale.json';

type Cancel = (job: Job) => Promise<void>;

const failureIn = (name: string, { failure }: TargetRecord): string[] =>
  failure ? [`${name}: ${failure.reason}`] : [];

async function concludeRun(job: Job, ending: Ending): Promise<Ending & { result: FleetResult }> {
  const { ideaId: idea_id, actor } = fleetRequestOf(job);
  const fleet = job.record.fleet as string;
  const { parts } = await subjectOf(job);
  const reached = parts.map((_, index) => job.find<TargetRecord & { waiting?: Waiting }>(targetRef(index)));
  const targets = parts.map(({ repo, role }, index) => {
    const { waiting, ...record } = reached[index] ?? { status: 'not_started' };
    return { ...record, repo, role };
  });
  const common = { idea_id, fleet, targets, usage: memberJobs(job).spent() };
  const waiting = reached.find((target) => target?.waiting)?.waiting;
  if (ending.state === 'paused' && waiting) {
    const resume = `${ideasCommand(fleet)} resume ${idea_id}`;
    return { ...ending, result: { ...common, status: 'implementing', waiting: { ...waiting, resume }, warnings: [] } };
  }

  const changedAny = memberJobs(job)
    .jobs()
    .some((member) => member.outcome()?.state === 'succeeded');
  const isIdle = !changedAny && targets.some(({ unchanged }) => unchanged);
  const succeeded = !isIdle && targets.every(({ status }) => status === 'succeeded');
  const failures = parts.flatMap(({ name }, index) => failureIn(name, targets[index] as TargetRecord)).join(' ');
  const cause =
    ending.state === 'cancelled' ? 'It was cancelled.' : failures || ending.reason || 'No target was changed.';
  const reason = succeeded ? undefined : oneLine(job.redact(cause), 2000);
  const outcome = {
    type: 'implementation',
    idea_id,
    status: succeeded ? 'succeeded' : 'failed',
    failure_reason: reason,
    targets,
  };
  const after = await recordEnding(job, [endingEvent(job, { actor, outcome }, job.id)]);
  const state = succeeded ? 'succeeded' : ending.state === 'cancelled' ? ending.state : 'failed';
  return { state, reason, result: { ...common, ...after } };
}

/** Writes what the targets add up to. Those that succeeded stay as they are, and are not done again. */
export async function closeFleetImplement(job: Job, ending: Ending, cancel: Cancel): Promise<Ending> {
  // A member that a person has resumed meanwhile runs on.
  if (ending.state !== 'paused') await memberJobs(job).stop(cancel);
  return closeJob(job, ending, () => concludeRun(job, ending));
}

/** The members' own ledgers say what was merged, so this is true however the job ended. */
async function concludeMerge(job: Job, ending: Ending): Promise<Ending & { result: FleetResult }> {
  const { ideaId: idea_id, actor, approved } = fleetRequestOf(job);
  const { idea, parts } = await subjectOf(job);
  const targets = await Promise.all(
    parts.map(async (part, index) => {
      const member = await part.member().catch(() => undefined);
      const merged = member && mergeOf(member.idea);
      const failure = merged ? undefined : job.find<TargetRecord>(targetRef(index))?.failure;
      const status = merged ? 'merged' : failure ? 'failed' : 'not_merged';
      const pull = { ...approved?.pulls.find(({ repo }) => repo === part.repo), repo: part.repo };
      const head = merged && { head_sha: merged.head_sha };
      return {
        ...pull,
        ...head,
        status,
        merge_sha: merged?.merge_sha ?? null,
        failure,
        member_idea_id: member?.idea.idea_id,
      };
    }),
  );
  const merged = targets.filter(({ status }) => status === 'merged').length;
  const status = merged === targets.length ? 'succeeded' : merged > 0 ? 'partial' : 'failed';
  const reason = status === 'succeeded' ? undefined : job.redact(ending.reason ?? 'It was cancelled.');
  const observations = job.find<Observation[]>(STALE);
  const make = (event: LedgerEvent['event'], fields: Partial<LedgerEvent>): LedgerEvent =>
    newEvent({ idea_id, event, actor, note: reason, ...fields }, job.id);
  const outcome = { type: 'merge', idea_id, status, failure_reason: reason, targets };
  const isPartial = status === 'partial' || (status === 'failed' && idea.status === 'partially_merged');
  const unmerged = observations ? 'merge_failed' : 'merge_target_failed';
  const after = await recordEnding(job, [
    make(isPartial ? 'merge_partially_completed' : status === 'failed' ? unmerged : 'merge_completed', {
      outcome,
      observations,
    }),
    ...(isPartial && observations ? [make('merge_approval_invalidated', { restore_status: 'partially_merged' })] : []),
  ]);
  const state = status === 'succeeded' ? status : ending.state === 'cancelled' ? ending.state : 'failed';
  return { state, reason, result: { idea_id, fleet: job.record.fleet as string, targets, ...after } };
}

/** A merge that is under way is left to finish, since a forge cannot be told to take it back. */
export async function closeFleetMerge(job: Job, ending: Ending): Promise<Ending> {
  await memberJobs(job).stop(async () => {});
  return closeJob(job, ending, () => concludeMerge(job, ending));
}
