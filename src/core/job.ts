import type { FailureKind } from './errors.ts';
import type { PipelineJobKind } from './run.ts';

/** Each kind is also the name of the workflow that runs it. */
export type JobKind = 'debate' | 'discovery' | 'dedup' | PipelineJobKind | 'autopilot' | 'batch' | 'hosted';

/** The name of a file in a job's artifact store. Histories hold these in place of text. */
export type Ref = string;

/** The input of every job's workflow, and part of the input of every activity. */
export interface JobInput {
  job: string;
}

/** Where that input is stored, so that the workflow can be started again on a new engine. */
export const JOB_INPUT: Ref = 'input.json';

/** `job.json`. */
export interface JobRecord {
  schema: 1;
  id: string;
  kind: JobKind;
  /** For the user's own lists. */
  label: string;
  /** For the Temporal UI, so it holds no text of a question. */
  summary: string;
  created_at: string;
  repo?: string;
  /** In place of `repo`: the file of the fleet whose ledger it works on. */
  fleet?: string;
  idea_id?: string;
  /** Its folder under `.e3d-pilot/runs/`, when that is not named after the job. */
  run_id?: string;
  /** The job whose workflow runs it. It then has none of its own. */
  runs_in?: string;
}

/** How a job ended. */
export interface Ending {
  /** A `paused` job can be taken up again, and its `reason` says what it waits for. */
  state: 'succeeded' | 'failed' | 'cancelled' | 'paused';
  reason?: string;
}

/** `outcome.json`. */
export interface JobOutcome<Result = unknown> extends Ending {
  finished_at: string;
  result?: Result;
}

/** A line of `progress.jsonl`. Steps with one `key` are the same step; `heading` names the stage or round. */
export interface Progress {
  at: number;
  type: 'started' | 'ended' | 'failed' | 'note';
  key: string;
  text: string;
  heading?: string;
  detail?: string;
  usd?: number | null;
}

/** The key of the line with which a job is taken up again. Those who follow it are not shown what came before. */
export const RESUMED = 'resumed';

export interface Usage {
  /** Includes cached tokens. */
  inputTokens: number;
  outputTokens: number;
  cachedTokens?: number;
  cacheWriteTokens?: number;
  /** True when the provider reported no counts, and these are characters divided by four. */
  estimated?: boolean;
  /** Null when the price is unknown. */
  usd?: number | null;
}

export interface CallFailure {
  ok: false;
  provider: string;
  kind: FailureKind;
  reason: string;
  /** The reply that could not be read. */
  reply?: Ref;
  /** With `reply`: how often this kind of question is put in all. */
  tries?: number;
  /** For `quota`: what the workflow may do about it. */
  quota?: { resetAt: number; maxWaitMs: number; fallbacks: string[] };
}

export interface Citation {
  url: string;
  title?: string;
  excerpt?: string;
}

/** What came of a call that was allowed to search the web. */
export interface SearchReport {
  searches: number;
  citations: Citation[];
  /** Citations left out for being past the limit or from a denied domain. */
  dropped?: number;
  /** Whether the model searched more often than it was allowed to. */
  overCap?: boolean;
  /** Why the call was made again without search. */
  unavailable?: string;
}

export interface CallSuccess<Brief> {
  ok: true;
  provider: string;
  /** The few facts in the reply that a workflow decides on. */
  brief: Brief;
  reply: Ref;
  /** What the reply was asked to deliver, such as a spec, when that is less than all of it. */
  document: Ref;
  /** The fallback that answered because `provider` was out of quota. */
  answeredBy?: string;
  model: string | null;
  family: string | null;
  /** A stored `SearchReport`. */
  search?: Ref;
  searches?: number;
  usage: Usage;
  seconds: number;
  promptSha256: string;
  replySha256: string;
}

export type CallResult<Brief = unknown> = CallSuccess<Brief> | CallFailure;

/** By these, the Temporal UI can list all that was done for a repository or an idea. */
export const SEARCH_ATTRIBUTES = { repo: 'E3dRepo', idea: 'E3dIdea' } as const;
