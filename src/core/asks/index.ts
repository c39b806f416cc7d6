import type { JobInput, Ref } from '../job.ts';
import type { Ask } from './ask.ts';
import { seat, synthesis } from './debate.ts';
import { code } from './execute.ts';
import { draft, negotiate, review } from './pipeline.ts';

export const asks = { seat, synthesis, draft, negotiate, code, review };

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
  /** Whether the provider may use its vendor's web search. */
  search?: boolean;
  /** Set when the first reply was unreadable and this is the one further request. */
  again?: { reply: Ref; problem: string };
}
