import { currentRun } from '../autopilot/current.ts';
import { memberRun } from '../core/fleet/ideas.ts';
import type { Status } from '../core/ideas/lifecycle.ts';
import { order } from '../core/provenance/order.ts';
import type { IdeaSummary } from '../ledger/summary.ts';
import { liveMerge } from '../pipeline/runs.ts';
import { homePath } from '../system/home.ts';
import type { Context } from './context.ts';
import { showIdea, summarizeIdeas } from './ideas.ts';
import { acrossPlaces, type Unreadable } from './places.ts';
import { type Waiting, waitingFor } from './plan.ts';
import { type RepoOption, repositoryFor } from './repository.ts';

/** What a person may be needed for, with the command that goes on. Work that has been paid for comes first. */
const COMMANDS = {
  'approve-merge': 'ideas approve-merge',
  merge: 'ideas merge',
  deadlock: 'ideas resume',
  plan: 'ideas resume',
  'no-verdict': 'ideas resume',
  budget: 'ideas resume',
  autopilot: 'autopilot resume',
  failed: 'ideas show',
  implement: 'ideas implement',
  approve: 'ideas approve',
} as const;
export type Need = keyof typeof COMMANDS;
export const NEEDS = Object.keys(COMMANDS) as Need[];

const BY_STATUS: Partial<Record<Status, Need>> = {
  proposed: 'approve',
  approved_for_implementation: 'implement',
  changes_requested: 'implement',
  implemented: 'approve-merge',
  approved_for_merge: 'merge',
  implementation_failed: 'failed',
  merge_failed: 'failed',
  partially_merged: 'failed',
};
const BY_WAIT: Record<Waiting['for'], Need> = {
  'go-ahead': 'plan',
  agreement: 'deadlock',
  verdict: 'no-verdict',
  budget: 'budget',
};

export interface InboxItem<Place extends RepoOption = RepoOption> {
  need: Need;
  /** The one that it was found in, as it was given. */
  place: Place;
  /** One of the two is set. */
  idea_id?: string;
  job_id?: string;
  title: string;
  since: string;
  /** What stands in the way, for a run that waits. */
  reason?: string;
  /** The words after `e3d-pilot`. */
  command: string;
  source_run_id?: string;
}

export interface Inbox<Place extends RepoOption = RepoOption> {
  /** In the order of `NEEDS`, and newest first within each. */
  items: InboxItem<Place>[];
  unreadable: Unreadable<Place>[];
}

type Found = Omit<InboxItem, 'place'>;

function itemFor({ idea_id, title, updated_at, source_run_id }: IdeaSummary, need: Need, reason?: string): Found {
  return {
    need,
    idea_id,
    title: title ?? idea_id,
    since: updated_at,
    reason,
    command: `${COMMANDS[need]} ${idea_id}`,
    source_run_id,
  };
}

async function waitingIdeas(context: Context, place: RepoOption): Promise<Found[]> {
  const found: Found[] = [];
  for (const idea of await summarizeIdeas(context, place)) {
    const need = BY_STATUS[idea.status];
    if (need && !(need === 'merge' && liveMerge(homePath(context.env), idea.idea_id))) found.push(itemFor(idea, need));
    if (idea.status !== 'implementing') continue;
    const waiting = waitingFor(context, await showIdea(context, { ...place, id: idea.idea_id }));
    if (waiting) found.push(itemFor(idea, BY_WAIT[waiting.for], waiting.objections[0]));
  }
  return found;
}

async function waitingAutopilot(context: Context, place: RepoOption): Promise<Found[]> {
  if (place.fleet !== undefined) return [];
  const job = currentRun(await repositoryFor(context, place));
  const outcome = job?.home === homePath(context.env) ? job.outcome() : undefined;
  if (!job || outcome?.state !== 'paused') return [];
  const reason = { planned: 'Its plan is ready.', paused_quota: 'Its models are out of quota.' }[outcome.reason ?? ''];
  const [title, since] = [job.record.label, outcome.finished_at];
  return [{ need: 'autopilot', job_id: job.id, title, since, reason, command: COMMANDS.autopilot }];
}

/** Everything that waits for a person. It needs no engine. */
export async function inboxOf<Place extends RepoOption>(context: Context, places: Place[]): Promise<Inbox<Place>> {
  const { found, unreadable } = await acrossPlaces(places, async (place) =>
    (await Promise.all([waitingIdeas(context, place), waitingAutopilot(context, place)])).flat(),
  );
  // A part of a cross-repo idea is dealt with through the whole, where that is listed, and is never merged alone.
  const wholes = new Set(found.flatMap(({ idea_id }) => (idea_id ? memberRun(idea_id) : [])));
  const items = found
    .filter(({ source_run_id = '' }) => !wholes.has(source_run_id))
    .filter(({ need, source_run_id }) => !(need.endsWith('merge') && source_run_id?.startsWith(memberRun('idea-'))))
    .sort((one, other) => order(other.since, one.since));
  return { items: NEEDS.flatMap((need) => items.filter((item) => item.need === need)), unreadable };
}
