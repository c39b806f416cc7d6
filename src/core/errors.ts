import type { Usage } from './job.ts';

/** A problem that the user can fix. The message names the cause and the fix, and is shown without a stack trace. */
export class UserError extends Error {
  override name = 'UserError';
}

export type FailureKind =
  'transient' | 'quota' | 'auth' | 'bad-reply' | 'unavailable' | 'timeout' | 'breaker' | 'budget' | 'fatal';

/** Whether the provider refused the call before doing any work, so that it cost nothing. */
export const isTurnedAway = (kind: FailureKind): boolean => ['quota', 'auth', 'unavailable'].includes(kind);

/** A model call that gave no answer. `kind` decides what happens next, so that no caller matches on text. */
export class CallError extends Error {
  override name = 'CallError';
  /** What the call used before it failed, when the provider knows. */
  usage?: Usage;

  constructor(
    readonly kind: FailureKind,
    message: string,
    /** For `quota`: when the provider says that the limit lifts, in epoch milliseconds. */
    readonly resetAt?: number,
  ) {
    super(message);
  }
}

/** The innermost message: wrappers such as Temporal's "Activity task failed" say nothing about the cause. */
export function rootMessage(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  return error.cause instanceof Error ? rootMessage(error.cause) : error.message;
}
