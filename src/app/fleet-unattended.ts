import pLimit from 'p-limit';
import { UserError } from '../core/errors.ts';
import type { Observation } from '../core/ideas/pull.ts';
import { MERGEABLE } from '../fleet/gates.ts';
import { eventsAfter } from '../fleet/observe.ts';
import type { Part } from '../fleet/parts.ts';
import { isMergeSigned } from '../ledger/identity.ts';
import { isPaused } from '../ledger/layout.ts';
import { Ledger } from '../ledger/ledger.ts';
import type { IdeaSummary } from '../ledger/summary.ts';
import { liveMerge, pausedRun } from '../pipeline/runs.ts';
import type { Context } from './context.ts';
import { atPart, type FleetCase, fleetFor, inFleetWords, withFleetCase } from './fleet-case.ts';
import { type FleetDecisionOptions, startTargets } from './fleet-ideas.ts';
import { startMerge } from './fleet-merge.ts';
import { goOn, resumeFleetIdea, waitingMembers } from './fleet-resume.ts';
import { summarizeIdeas } from './ideas.ts';
import { redact } from './new-job.ts';
import type { RepoOption } from './repository.ts';
import { isWatched, type Synced, syncIdeas } from './sync.ts';
import {
  type BatchItem,
  forEachDue,
  isDue,
  type UnattendedOptions,
  waitsForRoom,
  whyNoRoom,
  whyNotDue,
  whyUnsigned,
} from './unattended.ts';

/** Does `start` for each wanted idea of the fleet, unless `whyNot` has a reason. */
function forEachOfFleet(
  context: Context,
  options: UnattendedOptions,
  isWanted: (idea: IdeaSummary) => boolean,
  whyNot: (subject: FleetCase) => Promise<string | undefined>,
  start: (subject: FleetCase) => Promise<{ job_id?: string }>,
): Promise<BatchItem[]> {
  const fleet = fleetFor(context, options).file;
  return forEachDue(context, { ...options, fleet }, isWanted, (id) =>
    withFleetCase(context, { fleet, id, actor: options.actor }, async (subject) => {
      const reason = await whyNot(subject);
      return reason ? { skipped: inFleetWords(subject, reason) } : start(subject);
    }),
  );
}

/**
 * Implements every idea whose approval was signed here. One that waited goes on once a person has dealt with its target, or
 * the day's cap has room for it.
 */
export function implementFleetApproved(
  context: Context,
  options: UnattendedOptions & Pick<FleetDecisionOptions, 'continueOnTargetFailure'>,
): Promise<BatchItem[]> {
  const hasPausedRun = (subject: FleetCase): boolean => pausedRun(subject.gate.home, subject) !== undefined;
  async function whyNot(subject: FleetCase): Promise<string | undefined> {
    if (!hasPausedRun(subject)) return whyNotDue(subject);
    const [first] = await waitingMembers(subject);
    if (first && !waitsForRoom(subject.gate.home, first.member))
      return `It waits for you: e3d-pilot ideas resume ${subject.idea.idea_id}`;
    return whyUnsigned(subject) ?? (first && whyNoRoom(context, first.part.root));
  }
  async function start(subject: FleetCase): Promise<{ job_id?: string }> {
    const { fleet, idea, actor, gate } = subject;
    if (!hasPausedRun(subject)) return startTargets(subject, { ...options, id: idea.idea_id });
    // A target that a person resumed by itself may have stopped for them again just now.
    const [first] = await waitingMembers(subject);
    return first && waitsForRoom(gate.home, first.member)
      ? resumeFleetIdea(context, { fleet: fleet.file, id: idea.idea_id, actor })
      : goOn(subject);
  }
  return forEachOfFleet(context, options, (idea) => isDue(idea) || idea.status === 'implementing', whyNot, start);
}

/** Merges every idea whose merge approval was signed here, one at a time, since they may share a repository. */
export function mergeFleetApproved(context: Context, options: UnattendedOptions): Promise<BatchItem[]> {
  async function whyNot(subject: FleetCase): Promise<string | undefined> {
    const why = subject.idea.merge_approval ? 'is not signed by this home folder' : 'is void';
    const fix = `To confirm it: e3d-pilot ideas approve-merge ${subject.idea.idea_id}`;
    return isMergeSigned(subject, subject.gate.signer) ? undefined : `Its merge approval ${why}. ${fix}`;
  }
  return forEachOfFleet(
    context,
    { ...options, parallel: 1 },
    ({ status }) => MERGEABLE.includes(status),
    whyNot,
    startMerge,
  );
}

export interface FleetSynced extends Pick<Synced, 'idea_id' | 'status' | 'event' | 'error'> {
  /** What `ideas sync` says of each member, in the repository at `root`. */
  targets: (Synced & { root: string })[];
}

async function syncPart(
  { context, gate }: FleetCase,
  part: Part,
): Promise<Synced & { root: string; observation: Observation }> {
  const { member } = await part.published();
  const [row] = (await syncIdeas(context, {
    repo: part.root,
    id: member.idea.idea_id,
    onlyObserve: isPaused(gate.repo, 'fleet'),
  })) as [Synced];
  if (row.error) throw new UserError(row.error);
  const observation = (row.status !== 'merged' && row.observation) || (await part.look()).observation;
  return { ...row, root: part.root, observation: { ...observation, repo: part.repo } };
}

async function syncOne(subject: FleetCase): Promise<FleetSynced> {
  const { context, fleet, idea, parts, gate } = subject;
  const { idea_id, status } = idea;
  if (!isWatched(status)) return { idea_id, status, targets: [] };
  const tried = await Promise.allSettled(parts.map((part) => atPart(part, () => syncPart(subject, part))));
  const targets = tried.flatMap((result) => (result.status === 'fulfilled' ? [result.value] : []));
  const problem = tried.find((result) => result.status === 'rejected')?.reason;
  if (problem instanceof UserError) return { idea_id, status, targets, error: redact(context, problem.message) };
  if (problem) throw problem;

  let event: string | undefined;
  const after = await new Ledger(fleet.root, 'fleet').append(idea_id, (now) => {
    // What was seen is out of date if anything has happened to the idea meanwhile.
    const isCurrent = now?.idea.last_event_id === idea.last_event_id && !liveMerge(gate.home, idea_id);
    const news = isCurrent
      ? eventsAfter(
          idea,
          targets.map(({ observation }) => observation),
        )
      : [];
    event = news.at(-1)?.event;
    return news;
  });
  await subject.track();
  return { idea_id, status: after.idea.status, event, targets };
}

/** Syncs each target's member, and records what they add up to. It approves nothing. */
export async function syncFleetIdeas(context: Context, options: RepoOption & { id?: string }): Promise<FleetSynced[]> {
  const fleet = fleetFor(context, options).file;
  const watched = async (): Promise<string[]> =>
    (await summarizeIdeas(context, { fleet })).filter(({ status }) => isWatched(status)).map(({ idea_id }) => idea_id);
  const ids = options.id === undefined ? await watched() : [options.id];
  return pLimit(4).map(ids, (id) => withFleetCase(context, { fleet, id }, syncOne));
}
