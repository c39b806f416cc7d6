import type { JobInput } from '../job.ts';
import type { PipelineJobKind } from '../run.ts';
import type { Status } from './lifecycle.ts';
import type { PullTarget } from './pull.ts';

export const DECISIONS = [
  'approve',
  'reject',
  'revoke',
  'implement',
  'resume',
  'cancel',
  'request-changes',
  'follow-up',
  'approve-merge',
  'merge',
] as const;
export type DecisionName = (typeof DECISIONS)[number];

export const SIGNAL_DAYS = 30;
export type Pin = { path: string; base_sha: string; base_branch: string };

/** The body of a signal to an idea's workflow. */
export interface Decision {
  /** Repeated in the body so that the signature covers it. */
  signal: DecisionName;
  request_id: string;
  /** Epoch milliseconds. Its answer is kept for longer than that, and not for ever. */
  expires_at: number;
  actor: string;
  /** The approval digest of the idea as the person saw it. */
  digest: string;
  note?: string;
  /** The prepared job to start: for `implement`, `follow-up`, `merge` and `approve --implement`. */
  job?: string;
  /** For `resume` and `cancel`: a run that has been started before. */
  run?: string;
  /** For decisions on a pull request: the head and base that the person saw. */
  pull?: PullTarget;
  /** With `pull`: the last head that the ledger had recorded at the time. */
  seen?: string;
  /** For `merge`: it stands as the approval too. */
  approves?: boolean;
  /** For `request-changes`: a model may be its only author, so it is recorded unsigned and starts no work by itself. */
  unvouched?: boolean;
  /** For `follow-up`. */
  causes?: string[];
  /** For `approve` of a fleet's idea: where each target starts, in order. */
  pins?: Pin[];
  /** For a fleet's idea, in place of `pull`. With `request-changes`, those that are to be changed. */
  pulls?: PullTarget[];
}

export type DecisionAnswer =
  | {
      accepted: true;
      status: Status;
      /** False when the ledger already said the same. */
      changed: boolean;
      /** The job that is to run. */
      start?: { kind: PipelineJobKind; input: JobInput };
    }
  | { accepted: false; reason: string };

export interface IdeaAddress {
  repo: string;
  ideaId: string;
  /** Set when `repo` is the folder of a fleet's file. */
  kind?: 'fleet';
}

/** The query that returns a request's answer, or null until there is one. */
export const ANSWER_QUERY = 'answer';
