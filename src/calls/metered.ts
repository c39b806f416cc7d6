import type { CallRequest } from '../core/asks/index.ts';
import { CallError } from '../core/errors.ts';
import type { Usage } from '../core/job.ts';
import type { Job } from '../jobs/job.ts';
import type { Answer, ProviderCall } from '../providers/provider.ts';
import type { Voice } from '../providers/registry.ts';
import { type Cost, costOf, estimateOf, tokensIn } from '../spend/estimate.ts';
import { recordUsage, reserve } from '../spend/governor.ts';
import { inSlot } from '../spend/slots.ts';

const NOTHING = { input_tokens: 0, output_tokens: 0, estimated: false, usd: 0, counted_usd: 0 };

/** How a failed attempt that reports no usage differs from its reservation. */
function costOfFailure(error: unknown, { access }: ProviderCall): Partial<Cost> {
  const kind = error instanceof CallError ? error.kind : undefined;
  if (kind === 'quota' || kind === 'auth' || kind === 'unavailable') return { ...NOTHING, calls: 0 };
  // A single request that failed is not billed. An agent, or a call that was cut off, has used an unknown amount.
  return access === 'text' && (kind === 'transient' || kind === 'fatal') ? NOTHING : { usd: null };
}

/** Makes one attempt at a call inside its provider's slot and the spend caps, and records what it used. */
export function meteredCall(
  job: Job,
  request: CallRequest,
  voice: Voice,
  attempt: number,
  call: ProviderCall,
): Promise<Answer & { usage: Usage }> {
  const { profile } = job.access;
  const { provider } = voice;
  const { access, prompt, stage, task, signal } = call;
  return inSlot(provider, profile, signal, async () => {
    const identity = { key: `${job.id}/${request.id}.${attempt}`, job: job.id, task, stage, provider: provider.name };
    const held = await reserve(job, { ...identity, ...(await estimateOf(voice, access, prompt, profile)) }, signal);
    const settle = (used: Partial<Cost>): void => recordUsage(job, { ...held, ...used, settled: true });

    job.report({ type: 'started', key: request.id, heading: request.heading, text: callLabel(request) });
    const began = performance.now();
    let answer: Answer;
    try {
      answer = await provider.call(call);
    } catch (error) {
      settle(
        error instanceof CallError && error.usage
          ? await costOf(voice, access, error.usage, profile)
          : costOfFailure(error, call),
      );
      throw error;
    }
    const usage = answer.usage ?? {
      inputTokens: tokensIn(prompt),
      outputTokens: tokensIn(answer.text),
      estimated: true,
    };
    const used = await costOf(voice, access, usage, profile, {
      model: answer.model,
      searches: answer.search?.searches,
    });
    settle(used);
    return { seconds: (performance.now() - began) / 1000, ...answer, usage: { ...usage, usd: used.usd } };
  });
}

export const callLabel = ({ provider, task, ask }: CallRequest): string =>
  task ? `${task}: ${ask === 'reviewTask' ? 'review by ' : ''}${provider}` : provider;
