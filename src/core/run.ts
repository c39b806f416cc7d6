import type { GuardSettings } from './guards.ts';
import type { JobInput, Ref } from './job.ts';

export type PipelineJobKind = 'implement';

export const WORKSPACE: Ref = 'workspace.json';
export const PIPELINE_REQUEST: Ref = 'request.json';

/** `workspace.json`: how a job works on a repository. It is fixed before any agent runs. */
export interface Workspace {
  repo: string;
  /** The git folder that all of the repository's worktrees share. */
  gitDir: string;
  baseSha: string;
  guards: GuardSettings;
  verify: string[];
  /** Where the repository's git hooks are, absolute or relative to a worktree. */
  hooksDir: string;
  /** Undefined: detect it from the worktree's lockfile. */
  setup?: string;
  localDataPaths: string[];
  /** Guidance documents that models are told to read. */
  docs: string[];
  /** The sandbox program, or null when the job runs unconfined. */
  bwrap: string | null;
}

/** What an implementation's workflow needs to know. */
export interface PipelinePlan {
  drafter: string;
  negotiators: string[];
  reviewers: string[];
  negotiateRounds: number;
}

export type ImplementInput = JobInput & PipelinePlan;

/** `request.json` of an implementation. */
export interface PipelineRequest {
  ideaId: string;
  digest: string;
  actor: string;
  title: string;
  summary: string;
  /** Why a person sent an earlier result back, or why the last attempt failed. */
  feedback?: string;
  baseBranch: string;
  /** Configured reviewers that are not installed. */
  skippedReviewers: string[];
  maxPhases: number;
}

export type Stage = 'draft' | 'negotiate' | 'execute' | 'verify' | 'review' | 'publish';

/** An expected bad result of a step: one line for people, and the detail for the model that tries next. */
export interface Setback {
  reason: string;
  detail?: Ref;
}

export interface Verification {
  /** Each command with its exit status and the end of its output. */
  report: Ref;
  /** The same commands and statuses as JSON. */
  results: Ref;
  setback?: Setback;
}

/** The worktree in which specs are drafted and the whole result is verified and reviewed. No coder works in it, and it is first set up on the result, so nothing stale can make that pass. */
export const MAIN_WORKTREE = 'main';

/** A reviewer's answer, as a reference. */
export interface Opinion {
  provider: string;
  reply: Ref;
  approved: boolean;
}

/** How far an implementation got. */
export interface RunRecord {
  stage: Stage;
  /** Every draft, with the opinions on it. */
  negotiation: { spec: Ref; opinions: Opinion[] }[];
  /** The commit that was verified and reviewed, and the only one that may be published. */
  head?: string;
  patch?: Ref;
  verification?: Verification;
  reviews: Opinion[];
  /** A setup that failed before any task began. */
  setback?: Setback;
}
