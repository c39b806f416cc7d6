import { UserError } from '../core/errors.ts';
import { isApprovalSigned } from '../ledger/identity.ts';
import { liveRun } from '../pipeline/runs.ts';
import type { Context } from './context.ts';
import { asItStands, type DecisionResult, type GateOptions, openCase, passGate } from './gate.ts';
import { prepareImplementation, type RunOptions, stopBeforeOf } from './implementation.ts';

export type { DecisionResult };

export interface DecisionOptions extends GateOptions, RunOptions {
  /** With `approve` or `request-changes`: start the implementation too. */
  implement?: boolean;
  /** With `request-changes`: see `Decision`. */
  unvouched?: boolean;
}

export type PlainDecision = 'approve' | 'reject' | 'revoke' | 'implement' | 'request-changes';

const NEEDS_REASON: Partial<Record<PlainDecision, string>> = {
  reject: 'A rejection needs a reason.',
  'request-changes': 'Say what is to be changed.',
};

export function requireReason(signal: PlainDecision, note: string | undefined): void {
  if (NEEDS_REASON[signal] && !note?.trim()) throw new UserError(`${NEEDS_REASON[signal]} Give it with --reason.`);
}

/** Carries out a person's decision on an idea. */
export async function decideIdea(
  context: Context,
  signal: PlainDecision,
  options: DecisionOptions,
): Promise<DecisionResult> {
  const { note, implement, printSignal } = options;
  const starts = signal === 'implement' || implement === true;
  requireReason(signal, note);
  if (stopBeforeOf(options) && !starts) throw new UserError('--stop-before needs --implement.');
  if (signal === 'request-changes' && implement) {
    if (printSignal) throw new UserError('These are two signals. Leave out --implement or --print-signal.');
    await passGate(await openCase(context, options), { signal });
    return decideIdea(context, 'implement', options);
  }
  const subject = await openCase(context, options);
  const { idea, events, gate } = subject;
  const live = signal === 'implement' && !printSignal ? liveRun(gate.home, subject) : undefined;
  if (live) {
    context.say(`${idea.idea_id} is already being implemented, as job ${live.id}.`);
    return { ...asItStands(subject), job_id: live.id };
  }
  const prepare = async () => {
    const job = await prepareImplementation(subject, options);
    if (signal === 'implement' && !isApprovalSigned(idea, events, gate.signer)) {
      context.say(
        `The approval by ${idea.implementation_approval?.actor} is not signed by this home folder. It is honoured because you asked for this run.`,
      );
    }
    return job;
  };
  return passGate(subject, { signal, unvouched: options.unvouched }, starts ? prepare : undefined);
}
