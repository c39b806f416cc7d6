import type { CallRequest } from '../core/asks/index.ts';
import { CallError } from '../core/errors.ts';
import type { Usage } from '../core/job.ts';
import type { Access } from '../core/provider-spec.ts';
import { spendSettings } from '../core/settings.ts';
import type { Job } from '../jobs/job.ts';
import type { Answer, ProviderCall } from '../providers/provider.ts';
import type { Voice } from '../providers/registry.ts';
import { recordUsage, reserve } from '../spend/governor.ts';
import { priceOf } from '../spend/prices.ts';
import { inSlot } from '../spend/slots.ts';
import type { UsageRow } from '../spend/tally.ts';

/** What a call is expected to use beyond its prompt. An agent rereads its context on every turn. */
const ALLOWANCE: Record<Access, Usage> = {
  text: { inputTokens: 0, outputTokens: 2000 },
  read: { inputTokens: 60_000, outputTokens: 6000 },
  edit: { inputTokens: 200_000, outputTokens: 16_000 },
};

const tokensIn = (text: string): number => Math.ceil(text.length / 4);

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
  const costed = async (usage: Usage, model?: string) => {
    const usd = await priceOf(usage, provider, [model, voice.model], profile);
    return {
      model: model ?? voice.model ?? null,
      input_tokens: usage.inputTokens,
      output_tokens: usage.outputTokens,
      estimated: usage.estimated ?? false,
      usd,
      counted_usd: usd ?? spendSettings.unknownUsd.read(profile.env),
    };
  };

  return inSlot(provider, profile, call.signal, async () => {
    const allowance = ALLOWANCE[call.access];
    const estimate = await costed({
      ...allowance,
      inputTokens: allowance.inputTokens + tokensIn(call.prompt),
      estimated: true,
    });
    const identity = {
      key: `${job.id}/${request.id}.${attempt}`,
      job: job.id,
      task: request.task,
      stage: call.stage,
      provider: provider.name,
    };
    const held = await reserve(job, { ...identity, calls: 1, searches: 0, ...estimate }, call.signal);
    const settle = (used: Partial<UsageRow>): void => recordUsage(job, { ...held, ...used, settled: true });

    job.report({ type: 'started', key: request.id, heading: request.heading, text: callLabel(request) });
    const began = performance.now();
    let answer: Answer;
    try {
      answer = await provider.call(call);
    } catch (error) {
      const { kind, usage } = error instanceof CallError ? error : { kind: undefined, usage: undefined };
      const turnedAway = kind === 'quota' || kind === 'auth' || kind === 'unavailable';
      // A single request that failed is not billed. An agent, or a call that was cut off, has used an unknown amount.
      const free = turnedAway || (call.access === 'text' && (kind === 'transient' || kind === 'fatal'));
      if (usage) settle(await costed(usage));
      else if (free)
        settle({
          calls: turnedAway ? 0 : 1,
          input_tokens: 0,
          output_tokens: 0,
          estimated: false,
          usd: 0,
          counted_usd: 0,
        });
      else settle({ usd: null });
      throw error;
    }
    const usage = answer.usage ?? {
      inputTokens: tokensIn(call.prompt),
      outputTokens: tokensIn(answer.text),
      estimated: true,
    };
    const used = await costed(usage, answer.model);
    settle({ ...used, searches: answer.search?.searches ?? 0 });
    return { seconds: (performance.now() - began) / 1000, ...answer, usage: { ...usage, usd: used.usd } };
  });
}

export const callLabel = ({ provider, task, ask }: CallRequest): string =>
  task ? `${task}: ${ask === 'reviewTask' ? 'review by ' : ''}${provider}` : provider;
