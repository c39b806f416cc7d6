import type { DebatePlan, Place } from '../debate/types.ts';
import type { JobInput } from '../job.ts';
import type { Denial } from './errors.ts';
import type { StoredDebate } from './protocol.ts';

/** The input of an order's workflow. */
export interface OrderInput extends JobInput {
  outbox: { retrySeconds: number; mostSeconds: number };
}

/** The input of the order's debate, or false when there is none to run. */
export type Opening = (JobInput & DebatePlan) | false;

/** The operator's ruling on a dead settlement. */
export const RULING = 'ruling';
export interface Ruling {
  action: 'retry' | 'write-off';
}

export type Delivered = 'delivered' | 'pending' | 'dead';

/** A debate as a customer asks for it, within the customer limits. */
export interface Wish {
  question: string;
  mode: 'quick' | 'thorough';
  providers?: string[];
  rounds: number;
  maxWords: number;
  webSearch: boolean;
}

/** What each seat may write, and how much of that the others are shown. */
export interface SeatLimits {
  max_tokens: Record<string, number>;
  answer_bytes: Record<string, number>;
}

export interface Order {
  /** The service's name for the customer. */
  account: string;
  debateId: string;
  requestId: string;
  /** `web` for a run that the service has reserved itself. */
  via: 'e3d_debate' | 'e3d_debate_start' | 'web';
  wish: Wish;
  /** Of what was asked, so that a repeat can be told from another request. */
  digest: string;
  /** Whether the service stores results. */
  finalizes: boolean;
  /** After this time nobody waits for the debate to start, so nothing is reserved for it, and no web run starts. */
  startBy: number;
  key?: string;
  quoteId?: string;
  /** Quotes that earlier orders under this key have given up. */
  spentQuotes?: string[];
  /** The bodies of their releases that are still in the outbox. */
  releases?: object[];
}

export interface Panel {
  source: 'account' | 'default' | 'client';
  requested: string[];
  used: string[];
  dropped: string[];
  families: Record<string, string>;
  synthesizer: string;
  required?: string[];
}

export interface Quote {
  requestId: string;
  maxCredits?: number;
  limits?: SeatLimits;
  /** The most searches in a call that the price covers. Absent when the price is not by use. */
  searches?: number;
}

/** The one call that ends a hold. It is fixed before it is first sent, so that every repeat is the same. */
export interface Settlement {
  call: 'finalize' | 'settle' | 'release';
  body: object;
  /** The body of the usage report that goes first. */
  usage?: object;
}

/** A settlement that the service has not taken yet. */
export interface Delivery {
  call: Settlement['call'];
  since: number;
  attempts: number;
  reason: string;
  dead: boolean;
  /** Whether the usage report has been taken. */
  reported: boolean;
}

export interface Receipt {
  status: 'charged' | 'released' | 'written_off';
  /** Null when the service does not say. */
  charged: number | null;
  unstored?: boolean;
}

/** The files of an order's folder, in the order in which they may come. */
export interface Papers {
  order: Order;
  /** The secret with which the service follows a web run. */
  'run-token': string;
  panel: Panel;
  /** Its place in the queue, if no slot was free. */
  place: Place;
  quote: Quote;
  /** The service already has the result for this key. */
  replay: { debate: StoredDebate; maxCredits: number | null };
  /** A reserve may have been sent. */
  reserving: true;
  hold: { reservationId: string };
  denial: Denial;
  /** Null when nothing is held. */
  settlement: { owed: Settlement | null };
  delivery: Delivery;
  receipt: Receipt;
}
