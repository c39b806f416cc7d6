import type { JobInput, Ref } from '../job.ts';
import type { TaskTool } from '../task-graph.ts';
import type { Ask } from './ask.ts';
import { plan, scout } from './autopilot.ts';
import { seat, synthesis } from './debate.ts';
import { dedup, dedupByChoice } from './dedup.ts';
import { discover, discoverFleet, discoverOnWeb, ideate, ideateFleet, score, scoreFleet } from './discovery.ts';
import { code, reviewTask, survey } from './execute.ts';
import { draft, negotiate, review } from './pipeline.ts';

export const asks = {
  seat,
  synthesis,
  discover,
  discoverOnWeb,
  ideate,
  score,
  discoverFleet,
  ideateFleet,
  scoreFleet,
  dedup,
  dedupByChoice,
  draft,
  negotiate,
  review,
  scout,
  plan,
  code,
  survey,
  reviewTask,
};

export type AskName = keyof typeof asks;
export type InputOf<Name extends AskName> = (typeof asks)[Name] extends Ask<infer Input, unknown> ? Input : never;
export type BriefOf<Name extends AskName> = ReturnType<(typeof asks)[Name]['parse']>['brief'];

export interface CallRequest<Name extends AskName = AskName> extends JobInput {
  /** Stable within the job: the result is stored under it, and a retry finds it there. */
  id: string;
  ask: Name;
  input: InputOf<Name>;
  provider: string;
  /** The stage or round, for progress and the Temporal UI. */
  heading: string;
  /** The worktree to read or edit. Absent for text-only calls. */
  worktree?: string;
  task?: string;
  /** The only tools that the agent may have. Absent: all that its access allows. */
  tools?: TaskTool[];
  /** Whether the provider may use its vendor's web search. */
  search?: boolean;
  /** Who stands in when the provider is out of quota, ahead of those in the user config. */
  fallbacks?: string[];
  /** Return a spent quota to the caller, and do not wait for it. */
  leaveQuota?: boolean;
  /** Set when the last reply was unreadable. */
  again?: { reply: Ref; problem: string };
}
