import type { Config } from './config.ts';
import type { GuardSettings } from './guards.ts';
import type { Status } from './ideas/lifecycle.ts';
import type { PullTarget } from './ideas/pull.ts';
import type { JobInput, Ref } from './job.ts';

export type PipelineJobKind = 'implement' | 'merge' | 'fleetImplement' | 'fleetMerge';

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
  /** Whether commits are to be titled as Conventional Commits. */
  conventional?: boolean;
  /** Undefined: detect it from the worktree's lockfile. */
  setup?: string;
  localDataPaths: string[];
  /** Guidance documents that models are told to read. */
  docs: string[];
  /** The sandbox program, or null when the job runs unconfined. */
  bwrap: string | null;
}

export const STAGES = ['draft', 'negotiate', 'execute', 'verify', 'review', 'publish'] as const;
export type Stage = (typeof STAGES)[number];

export const isBefore = (one: Stage, other: Stage): boolean => STAGES.indexOf(one) < STAGES.indexOf(other);

/** The stages as users name them: their `review` begins with verification. */
export const STAGE_NAMES = STAGES.filter((stage) => stage !== 'verify');
export type StageName = (typeof STAGE_NAMES)[number];
export const stageNamed = (name: StageName): Stage => (name === 'review' ? 'verify' : name);
export const nameOfStage = (stage: Stage): StageName => (stage === 'verify' ? 'review' : stage);

/** What an implementation's workflow needs to know. */
export interface ImplementInput extends JobInput {
  /** Counts the times that the run has been started or taken up again. */
  leg: number;
  drafter: string;
  negotiators: string[];
  reviewers: string[];
  /** The last round of negotiation, and the last repair, that this leg may reach. */
  lastRound: number;
  lastRepair: number;
  stopBefore?: Stage;
  /** A spec that a person wrote, so that there is no need to stop and show it to them. */
  seenSpec?: Ref;
  /** The code that earlier legs wrote is set aside. */
  recode?: boolean;
}

/** A run that adds to a pull request which is already open. Its base commit is that one's head. */
export interface Revision {
  pull: PullTarget;
  /** Where the branch left its base. */
  forkSha: string;
  /** The idea's status again, if the run publishes nothing. */
  restore: Status;
  /** What people have asked for. Unlike the feedback, it holds no command's output, and may be published. */
  requests?: string[];
  /** Set for a follow-up, which no person asked for. */
  causes?: string[];
}

/** `request.json` of an implementation. */
export interface PipelineRequest extends Pick<Config, 'pr' | 'notify' | 'tracking'> {
  ideaId: string;
  digest: string;
  actor: string;
  title: string;
  summary: string;
  whyNew?: string;
  /** The forge issue that the idea came from. */
  issue?: number;
  /** The discovery run that the idea came from. */
  sourceRun?: string;
  /** Whether that run's folder gets this run's files too, as `run --stage` promises. */
  mirror?: boolean;
  /** What is to be changed in the pull request, or why the last attempt failed. */
  feedback?: string;
  /** For one part of a cross-repo idea: what the other repositories' parts have changed. */
  background?: string;
  /** What people have said on resuming the run. */
  guidance: string[];
  revision?: Revision;
  baseBranch: string;
  /** The tip of the base branch when the run was started. */
  baseTip: string;
  /** Configured reviewers that are not installed. */
  skippedReviewers: string[];
  maxPhases: number;
}

/** `request.json` of a merge. */
export interface MergeRequest extends Pick<PipelineRequest, 'ideaId' | 'digest' | 'actor' | 'tracking'> {
  pull: PullTarget;
}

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

/** One draft, with the opinions on it. */
export interface Round {
  spec: Ref;
  opinions: Opinion[];
  /** The leg in which it was judged. */
  leg?: number;
  /** Set when a person wrote it. */
  editedBy?: string;
}

/** One tree, and what came of checking it. */
export interface Judgement {
  head: string;
  patch: Ref;
  verification: Verification;
  reviews: Opinion[];
}

export const RUN_RECORD: Ref = 'record.json';

/** How far an implementation has got. A workflow can take the run up from this at any point. */
export interface RunRecord {
  stage: Stage;
  negotiation: Round[];
  /** The spec that was agreed. */
  spec?: Ref;
  /** Each repair adds one. Only the last may be published. */
  judgements: Judgement[];
  repairs: number;
  /** How often the drafter has found the idea too large. */
  refusals: number;
  /** What a paused run needs: from a person, or else room under a daily cap. */
  waitsFor?: 'go-ahead' | 'agreement' | 'verdict' | 'budget';
  /** A setup that failed before any task began. */
  setback?: Setback;
}

export const newRecord = (): RunRecord => ({
  stage: 'draft',
  negotiation: [],
  judgements: [],
  repairs: 0,
  refusals: 0,
});

/** Whether the reason for a refused call is a cap that lifts by itself, as one on the run does not. */
export const isDailyCap = (reason: string): boolean => /\b(?:the day's|this caller's daily) cap\b/.test(reason);

/** The spec as it stands, agreed or not. */
export const specOf = ({ spec, negotiation }: RunRecord): Ref | undefined => spec ?? negotiation.at(-1)?.spec;
