import type { ImplementInput } from '../run.ts';
import type { Status } from './lifecycle.ts';

export const DECISIONS = ['approve', 'reject', 'implement'] as const;
export type DecisionName = (typeof DECISIONS)[number];

/** The body of a signal to an idea's workflow. */
export interface Decision {
  /** Repeated in the body so that the signature covers it. */
  signal: DecisionName;
  request_id: string;
  actor: string;
  /** The approval digest of the idea as the person saw it. */
  digest: string;
  note?: string;
  /** The prepared job to start: always for `implement`, and for `approve --implement`. */
  job?: string;
}

export type DecisionAnswer =
  | {
      accepted: true;
      status: Status;
      /** False when the ledger already said the same. */
      changed: boolean;
      /** The implementation that is to run. */
      start?: ImplementInput;
    }
  | { accepted: false; reason: string };

export interface IdeaAddress {
  repo: string;
  ideaId: string;
}

/** The query that returns a request's answer, or null until there is one. */
export const ANSWER_QUERY = 'answer';
