import { dirname } from 'node:path';
import { UserError } from '../core/errors.ts';
import {
  type BatchAction,
  type TurnInput,
  type TurnItem,
  type TurnResult,
  turnStateOf,
  worstOf,
} from '../core/fleet/batch.ts';
import { pullName } from '../core/ideas/pull.ts';
import { count, oneLine } from '../core/text.ts';
import { openMember } from '../fleet/file.ts';
import type { Offspring } from '../fleet/offspring.ts';
import type { Job } from '../jobs/job.ts';
import { isPaused } from '../ledger/layout.ts';
import type { Context } from './context.ts';
import { type DiscoveryResult, startDiscovery } from './discovery.ts';
import { implementFleetApproved, syncFleetIdeas } from './fleet-unattended.ts';
import type { ImplementResult } from './implementation.ts';
import { attachJob } from './jobs.ts';
import { startStage } from './later-stages.ts';
import { redactAll } from './new-job.ts';
import { exportGraph } from './provenance.ts';
import type { RepoOption } from './repository.ts';
import { type Synced, syncIdeas } from './sync.ts';
import { exportTraining } from './training.ts';
import { implementApproved } from './unattended.ts';

/** What an action has to say beyond the implementations that it started, which are read from their own jobs. */
type Report = Partial<Omit<TurnResult, 'usage'>>;
type Action = (context: Context, turn: TurnInput, made: Offspring) => Promise<Report>;

/** Of the ideas in one result, which enters workflow history. */
const MOST_ITEMS = 30;

const placeOf = ({ kind, path }: TurnInput): RepoOption => ({ [kind]: path });

/** Discovers and ideates. The action `run` then takes the selected idea as far as the config lets it. */
const run: Action = async (context, turn, made) => {
  const { action, path: repo, focus, actor } = turn;
  const job_id =
    made.jobs('discovery')[0]?.id ??
    (await startDiscovery(context, { ...placeOf(turn), stage: 'all', focus, actor })).job_id;
  const { state, result } = await attachJob<DiscoveryResult>(context, job_id);
  const found = { job_id, run_id: result?.run_id };
  if (state !== 'succeeded') return { ...found, state: turnStateOf(state), note: `its discovery ended as ${state}` };
  const ideaId = result?.idea_id;
  const news = count(result?.candidates?.filter(({ created }) => created).length ?? 0, 'new idea');
  if (!ideaId) return { ...found, note: `${news}, selected: none` };
  if (action !== 'run' || made.jobs('implement').length > 0) return { ...found, note: news };
  try {
    const start = await startStage(context, { repo, stage: 'all', ideaId, actor });
    if (start.job_id !== undefined) return { ...found, note: news };
    return { ...found, note: `${news}; ${start.message}` };
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    return { ...found, note: news, ideas: [{ idea_id: ideaId, state: 'failed', note: error.message }] };
  }
};

const implement: Action = async (context, turn) => {
  const all = turn.kind === 'fleet' ? implementFleetApproved : implementApproved;
  const items = await all(context, { ...placeOf(turn), actor: turn.actor });
  const ideas = items.flatMap(({ idea_id, state, reason, job_id }): TurnItem[] =>
    // Why a job failed is read from the job itself.
    state === 'running' ? [] : [{ idea_id, state: turnStateOf(state), note: job_id ? undefined : reason, job_id }],
  );
  return { ideas, note: items.length === 0 ? 'no idea is approved and waiting' : undefined };
};

const sync: Action = async (context, turn) => {
  const rows: Synced[] = await (turn.kind === 'fleet' ? syncFleetIdeas : syncIdeas)(context, placeOf(turn));
  const ideas = rows.flatMap(({ idea_id, status, event, held, error }): TurnItem[] =>
    error || held || event ? [{ idea_id, state: error ? 'failed' : 'succeeded', note: error ?? held ?? status }] : [],
  );
  return { note: `${count(rows.length, turn.kind === 'fleet' ? 'idea' : 'pull request')} checked`, ideas };
};

/** A fleet's training data, or a repository's provenance. */
const exportAll: Action = async (context, turn) => ({
  note: (await (turn.kind === 'fleet' ? exportTraining : exportGraph)(context, placeOf(turn))).path,
});

const ACTIONS: Record<BatchAction, Action> = {
  run,
  discover: run,
  'implement-approved': implement,
  sync,
  export: exportAll,
};

async function itemOf(context: Context, { id: job_id, record }: Job): Promise<TurnItem> {
  const { state, result } = await attachJob<ImplementResult>(context, job_id);
  const note = result?.branch ? pullName({ ...result, branch: result.branch }) : result?.gate;
  return { idea_id: record.idea_id ?? '', state: turnStateOf(state), note, job_id };
}

async function act(context: Context, turn: TurnInput, made: Offspring): Promise<Report> {
  const { kind, path } = turn;
  const isStopped = (): boolean => isPaused(kind === 'fleet' ? dirname(path) : path, kind);
  try {
    if (kind === 'repo') await openMember(path, context.env);
    if (isStopped() && made.jobs().length === 0) return { state: 'skipped', note: 'it is paused' };
    return await ACTIONS[turn.action](context, turn, made);
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    return { state: isStopped() ? 'skipped' : 'failed', note: error.message };
  }
}

/** Does a batch's action at one place, and waits for all that this starts. Called again, it takes up those same jobs. */
export async function takeTurn(context: Context, turn: TurnInput, made: Offspring): Promise<TurnResult> {
  const { state, ideas: reported = [], ...report } = await act(context, turn, made);
  const built = await Promise.all(made.jobs('implement', 'fleetImplement').map((job) => itemOf(context, job)));
  // A request that was under way when the worker died may have won against this attempt's own.
  const ideas = [...built, ...reported.filter(({ idea_id }) => !built.some((item) => item.idea_id === idea_id))];
  const brief = <Part extends { note?: string }>(part: Part): Part => ({
    ...part,
    note: part.note && oneLine(part.note, 500),
  });
  const gravestFirst = ideas.toSorted(
    (one, other) => Number(other.state === 'failed') - Number(one.state === 'failed'),
  );
  return redactAll(context, {
    ...brief(report),
    state: state ?? worstOf(ideas.map((item) => item.state)),
    ideas: gravestFirst.slice(0, MOST_ITEMS).map(brief),
    usage: made.spent(),
  });
}
