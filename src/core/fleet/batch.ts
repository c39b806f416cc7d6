import type { Route } from '../hosts/types.ts';
import type { Ending, JobInput, Ref } from '../job.ts';

export const BATCH_ACTIONS = ['run', 'implement-approved', 'sync', 'discover', 'export'] as const;
export type BatchAction = (typeof BATCH_ACTIONS)[number];

export interface Place {
  kind: 'repo' | 'fleet';
  /** A repository's top folder, or a fleet's file for its own ideas. */
  path: string;
  /** The host that has it, when that is not this one. */
  host?: string;
}

/** What is done at every place of a batch. */
export interface Errand {
  action: BatchAction;
  focus?: string;
  actor?: string;
  /** By host. */
  routes?: Record<string, Route>;
}

export interface BatchInput extends JobInput, Errand {
  places: Place[];
  parallel: number;
}

/** One place's part of a batch. It needs nothing from the batch's folder but the keys. */
export interface TurnInput extends JobInput, Errand, Place {
  index: number;
}

/** `waiting`: a run of it waits for a person. */
export const TURN_STATES = ['succeeded', 'failed', 'waiting', 'skipped', 'cancelled'] as const;
export type TurnState = (typeof TURN_STATES)[number];

/** What became of one idea in a turn. */
export interface TurnItem {
  idea_id: string;
  state: TurnState;
  note?: string;
  job_id?: string;
}

export interface Spent {
  calls: number;
  usd: number;
  unknown_price_calls: number;
}

/** This enters workflow history. Why a job failed may quote a model, so that is left in the job's own outcome. */
export interface TurnResult {
  state: TurnState;
  note?: string;
  /** For `run`: the discovery. */
  job_id?: string;
  run_id?: string;
  ideas: TurnItem[];
  usage: Spent;
}

export interface BatchResult {
  job_id: string;
  action: BatchAction;
  results: (Place & TurnResult)[];
  totals: Record<TurnState | 'total', number>;
  usage: Spent;
}

export const turnRef = (index: number): Ref => `turns/${index}.json`;

export const spentOn = (parts: Spent[]): Spent => {
  const sum = (field: keyof Spent): number => parts.reduce((total, part) => total + part[field], 0);
  return { calls: sum('calls'), usd: Number(sum('usd').toFixed(6)), unknown_price_calls: sum('unknown_price_calls') };
};

export const bareTurn = (state: TurnState, note?: string): TurnResult => ({
  state,
  note,
  ideas: [],
  usage: spentOn([]),
});

export const turnStateOf = (state: Ending['state'] | 'skipped'): TurnState => (state === 'paused' ? 'waiting' : state);

/** The gravest of them. Ideas that were skipped leave a turn a success. */
export const worstOf = (states: TurnState[]): TurnState =>
  (['failed', 'cancelled', 'waiting'] as const).find((state) => states.includes(state)) ?? 'succeeded';

export const lastName = (path: string): string => path.split('/').findLast(Boolean) ?? path;
