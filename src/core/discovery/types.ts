import type { Config } from '../config.ts';
import type { FleetConfig } from '../fleet/config.ts';
import type { CallResult, JobInput, Ref } from '../job.ts';

export const FOCUSES = ['default', 'revenue'] as const;
export type Focus = (typeof FOCUSES)[number];

export const DISCOVERY_REQUEST: Ref = 'request.json';
export const FACTS: Ref = 'facts.json';
/** This has the same name in the job's folder and in the run's. */
export const FINDINGS: Ref = 'findings.md';
/** The `Slate` that a run had already. */
export const OLD_SLATE: Ref = 'old-slate.json';

/** What a discovery's workflow needs to know. A stage with no providers is left out. */
export interface DiscoveryInput extends JobInput {
  researchers: string[];
  /** Those researchers that search the web, and so get no tools on the repository. */
  searching: string[];
  ideators: string[];
  /** One entry for each worker of the ensemble. */
  scorers: string[];
  /** The run has its candidates already, and they only need to become ideas. */
  replay: boolean;
  /** Who checks new ideas for repeats in other words. */
  checker?: string;
  /** Whether new ideas get a card on a project board. */
  tracks: boolean;
  /** It is for a fleet. Models then get a digest of each repository, and no worktree. */
  fleet?: boolean;
}

/** `request.json` of a discovery. */
export interface DiscoveryRequest {
  runId: string;
  focus: Focus;
  actor: string;
  /** Past any candidate number that the ledger has for this run, since an idea's id comes from those two. */
  firstNumber: number;
  baseBranch: string;
  backend: Config['pr']['backend'];
  /** The guidance document that the config names. */
  docs?: string;
  topics?: string;
  domains?: string[];
  projectUrl?: string;
  /** Members of a panel that were not asked. */
  unavailable: Absence[];
  fleet?: Portfolio;
}

/** What a fleet's discovery looks at. */
export interface Portfolio extends Pick<FleetConfig, 'live_instances' | 'social_accounts'> {
  repos: string[];
  /** The commit of each that is described. */
  heads: string[];
}

export interface Absence {
  stage: 'discover' | 'ideate' | 'score';
  provider: string;
  reason: string;
}

export type OwnTopic = 'history' | 'layout' | 'docs' | 'todos' | 'branches' | 'issues' | 'pulls' | 'ideas' | 'runs';
export type Topic = OwnTopic | 'portfolio';

/** Lines of text on one topic, or why they could not be had. */
export interface Fact {
  heading: string;
  text: string;
  gap?: string;
  /** It is Markdown of our own, with its fences in place. */
  laidOut?: boolean;
}
export type Facts = Partial<Record<Topic, Fact>>;

/** How far a discovery got. */
export interface DiscoveryRecord {
  discover: CallResult[];
  ideate: CallResult[];
  score: CallResult[];
  check?: CheckRecord;
  /** Why some cards were not made. */
  untracked?: string | null;
}

/** What came of the check for repeats in other words. */
export interface CheckRecord {
  repeats: Repeat[];
  problems: string[];
}

/** One `### Candidate N` block. What a model left out or garbled is undefined. */
export interface Suggestion {
  number: number;
  title: string;
  description: string;
  duplicate?: boolean;
  rationale?: string;
  category?: string;
  analogy?: string;
  attraction?: number;
  retention?: number;
  revenue?: number | 'n/a';
  effort?: string;
  ensemble?: number;
  provider?: string;
  model?: string;
  /** For a fleet: the names as the model wrote them, their paths, and why those do not make a cross-repo idea. */
  repos?: string;
  paths?: string[];
  obstacle?: string;
}

/** A reply of the ideate stage, or a run's `candidates.md`. Picks are candidates' numbers, and null for none. */
export interface Slate {
  suggestions: Suggestion[];
  selected?: number | null;
  modelSelected?: number | null;
  focus?: Focus;
  reason?: string;
}

export const candidateId = (number: number): string => `candidate-${number}`;

export interface IdeaNote {
  id: string;
  text: string;
}

/** One question about repeats: whether any of the new `subjects` repeats one of `others`, or a subject before it. */
export interface Comparison {
  subjects: IdeaNote[];
  others: IdeaNote[];
}

export interface Repeat {
  idea_id: string;
  duplicate_of: string;
  confidence: 'low' | 'medium' | 'high';
}

export interface DedupInput extends JobInput {
  checker: string;
  ideas: string[];
}

/** The provider that takes typed questions in place of a prompt. */
export const JEV = 'jev';
