import type { FailureKind } from '../errors.ts';
import type { Usage } from '../job.ts';

export interface Amounts {
  calls: number;
  tokens: number;
  usd: number;
}

/** One host's use of a day, or the sum of several. */
export interface DayUse {
  settled: Amounts;
  reserved: Amounts;
}

export interface Limit {
  scope: 'day' | 'run';
  unit: keyof Amounts;
  limit: number;
}

/** What of the sender's settings holds for work that another host does. It can only tighten that host's own. */
export interface Terms {
  limits: Limit[];
  scheduled: boolean;
}

/** A provider that a worker lends to other hosts' text-only calls. */
export interface Offer {
  name: string;
  family: string | null;
  model?: string;
  /** It has no default, so the caller has to name a model. */
  needsModel?: boolean;
  priceVendor?: string;
  thinks?: boolean;
  searches?: boolean;
  volunteers: boolean;
}

/** What a worker says of itself in the store. */
export interface Presence {
  name: string;
  /** Its home folder's task queue, which outlives restarts, and by which the store knows it. */
  queue: string;
  version: string;
  state: 'serving' | 'draining' | 'stopped';
  /** By its own clock, in epoch milliseconds. */
  seenAt: number;
  repos: string[];
  providers: Offer[];
  /** Its daily caps, which also bind the calls that it takes from others. */
  limits: Limit[];
}

/** What a job knows of the other hosts, as they were when it started. */
export interface Elsewhere {
  /** The providers that this host lacks. `absent` says why one cannot be used just now. */
  providers: (Offer & { absent?: string; limits: (Limit & { host: string })[] })[];
  used?: DayUse;
}

/** How a workflow reaches another host. */
export interface Destination {
  name: string;
  queue: string;
  /** How long a step waits for that host to take it. */
  waitMs: number;
}

/** The input of the workflows that take a call or a command to another host. What it is lies in the store, under `id`. */
export interface Visit {
  id: string;
  host: Destination;
}

export interface CallFault {
  kind: FailureKind;
  message: string;
  resetAt?: number;
  usage?: Usage;
}

/** A command for a repository on another host. */
export interface SentCommand {
  /** The name of its handler. */
  verb: string;
  repo: string;
  options: Record<string, unknown>;
  args: string[];
  /** The text of the files that options name, by option. */
  files: Record<string, string>;
  actor: string;
  terms: Terms;
}

/** The next piece of what a command has printed. The last one has its exit status. */
export interface Printed {
  stdout: string;
  stderr: string;
  exitCode?: number;
}

/** Only `e3d-pilot worker` polls this, so a worker that a local command has started never takes other hosts' work. */
export const guestQueue = (queue: string): string => `${queue}-guests`;

export const silenceOf = ({ name, waitMs }: Destination): string =>
  `host ${name} has not answered for ${waitMs / 1000} s. Start "e3d-pilot worker" there`;

/** `untaken`: the host never began the call. `lost`: it began, and stopped answering. */
export type VisitEnd = 'answered' | 'untaken' | 'lost';

/** How a batch reaches the host of some of its places. `absent` says why that is not worth trying. */
export interface Route extends Destination {
  terms: Terms;
  absent?: string;
}

/** What `e3d-pilot worker` was started with. */
export interface Service {
  repos: string[];
  /** The only providers to lend. */
  providers?: string[];
  listen: { host: string; port: number };
}
