import pLimit from 'p-limit';
import type { OptionalConfig } from '../core/config.ts';
import { UserError } from '../core/errors.ts';
import { illegality } from '../core/ideas/apply.ts';
import { PUBLISHED, type Status } from '../core/ideas/lifecycle.ts';
import { type Observation, pullIn } from '../core/ideas/pull.ts';
import type { Backend, Forge } from '../forge/forge.ts';
import { openForge } from '../forge/open.ts';
import { trackIdea } from '../forge/tracking.ts';
import type { Repository } from '../git/repository.ts';
import { Ledger } from '../ledger/ledger.ts';
import type { IdeaHistory } from '../ledger/replay.ts';
import { followUpFor } from '../pipeline/follow-up.ts';
import { eventAfter, keepMergedHead, observe, type Sighting } from '../pipeline/observe.ts';
import { liveMerge } from '../pipeline/runs.ts';
import { homePath } from '../system/home.ts';
import { loadOptionalConfig } from './config.ts';
import type { Context } from './context.ts';
import { openCase, passGate } from './gate.ts';
import { summarizeIdeas } from './ideas.ts';
import { prepareImplementation } from './implementation.ts';
import { redact } from './new-job.ts';
import { findIdea, type RepoOption, repositoryFor } from './repository.ts';

export interface Synced {
  idea_id: string;
  status: Status;
  /** What was added to the ledger. */
  event?: string;
  observation?: Observation;
  /** The follow-up that was started, or why one that is due was not. */
  job_id?: string;
  held?: string;
  error?: string;
}

const AT_ONCE = 6;

export const isWatched = (status: Status): boolean => PUBLISHED.some((watched) => watched === status);

interface Round {
  context: Context;
  repository: Repository;
  config: OptionalConfig;
  /** No follow-up is started. */
  onlyObserve?: boolean;
  forgeOf(backend: Backend): Promise<Forge>;
}

async function followUp(
  { context, repository, config, onlyObserve }: Round,
  forge: Forge,
  sighting: Sighting,
  { idea, events }: IdeaHistory,
): Promise<Partial<Synced>> {
  const { follow_up, max_follow_ups } = config.pr;
  if (!follow_up || onlyObserve || sighting.pull.fromFork || illegality(idea, { event: 'follow_up_started' }))
    return {};
  const due = await followUpFor(forge, sighting, events);
  if (!due) return {};
  if (events.filter(({ causes }) => causes).length >= max_follow_ups)
    return { held: `It has ${due.note}, but pr.max_follow_ups (${max_follow_ups}) is used up.` };
  try {
    const subject = await openCase(context, {
      repo: repository.root,
      id: idea.idea_id,
      actor: 'system-sync',
      note: due.note,
    });
    const wish = { signal: 'follow-up', causes: due.causes } as const;
    const { job_id, status } = await passGate(subject, wish, () => prepareImplementation(subject, {}, due));
    return { job_id, status };
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    return { held: error.message };
  }
}

async function syncOne(round: Round, before: IdeaHistory): Promise<Partial<Synced>> {
  const { context, repository, config } = round;
  const { idea_id, status } = before.idea;
  const known = pullIn(before.events);
  if (!known || !isWatched(status)) return {};
  const forge = await round.forgeOf(known.publish_backend);
  const sighting = await observe(forge, known);
  const { pull, observation } = sighting;
  // The record of a merge must not depend on a branch that may have been deleted with it.
  if (pull.state === 'merged') await keepMergedHead(repository, forge, pull, idea_id).catch(() => {});

  let event: string | undefined;
  const after = await new Ledger(repository.root).append(idea_id, (now) => {
    // What was seen is out of date if anything has happened to the idea meanwhile.
    const current = now?.idea.last_event_id === before.idea.last_event_id && !liveMerge(homePath(context.env), idea_id);
    const news = current ? eventAfter(before.idea, observation) : undefined;
    event = news?.event;
    return news ? [news] : [];
  });
  const untracked = await trackIdea(repository, context.env, config.tracking?.project_url, idea_id);
  if (untracked) context.say(untracked);
  return { status: after.idea.status, event, observation, ...(await followUp(round, forge, sighting, after)) };
}

/** Records what has happened to open pull requests, and starts the follow-ups that are due. It approves nothing. */
export async function syncIdeas(
  context: Context,
  options: RepoOption & { id?: string; onlyObserve?: boolean },
): Promise<Synced[]> {
  const repository = await repositoryFor(context, options);
  const forges: Partial<Record<Backend, Promise<Forge>>> = {};
  const round: Round = {
    context,
    repository,
    config: loadOptionalConfig(repository.root),
    onlyObserve: options.onlyObserve,
    forgeOf: (backend) => (forges[backend] ??= openForge(repository, context.env, backend)),
  };
  const ids =
    options.id === undefined
      ? (await summarizeIdeas(context, options)).filter(({ status }) => isWatched(status)).map(({ idea_id }) => idea_id)
      : [options.id];
  return pLimit(AT_ONCE).map(ids, async (id): Promise<Synced> => {
    const history = await findIdea(context, repository.root, id);
    const { idea_id, status } = history.idea;
    const found = await syncOne(round, history).catch((error) => {
      if (!(error instanceof UserError)) throw error;
      return { error: redact(context, error.message) };
    });
    return { idea_id, status, ...found };
  });
}
