import type { CallRequest } from '../core/asks/index.ts';
import { CallError, isTurnedAway } from '../core/errors.ts';
import type { Usage } from '../core/job.ts';
import { tokensIn } from '../core/text.ts';
import type { Job } from '../jobs/job.ts';
import type { Answer, ProviderCall } from '../providers/provider.ts';
import type { Voice } from '../providers/registry.ts';
import { type Cost, costOf, estimateOf } from '../spend/estimate.ts';
import { enlarge, recordUsage, requireRoom, reserve } from '../spend/governor.ts';
import { inSlot } from '../spend/slots.ts';
import { despiteFullDisk } from '../system/room.ts';

export type UnmeteredCall = Omit<ProviderCall, 'spent'>;

const QUEUED_MS = 3000;
const NOTHING = { input_tokens: 0, output_tokens: 0, estimated: false, usd: 0, counted_usd: 0 };

/** How a failed attempt that reports no usage differs from its reservation. */
function costOfFailure(error: unknown, { access }: UnmeteredCall): Partial<Cost> {
  const kind = error instanceof CallError ? error.kind : undefined;
  if (kind && isTurnedAway(kind)) return { ...NOTHING, calls: 0 };
  // A single request that failed is not billed. An agent, or a call that was cut off, has used an unknown amount.
  return access === 'text' && (kind === 'transient' || kind === 'fatal') ? NOTHING : { usd: null };
}

/** Makes one attempt at a call inside its provider's slot and the spend caps, and records what it used. */
export function meteredCall(
  job: Job,
  request: CallRequest,
  voice: Voice,
  attempt: number,
  call: UnmeteredCall,
): Promise<Answer & { usage: Usage }> {
  const { profile } = job.access;
  const { provider } = voice;
  const { access, prompt, stage, task, signal } = call;
  const note = (detail: string): void =>
    job.report({
      type: 'note',
      key: `${request.id} queued`,
      heading: request.heading,
      text: callLabel(request),
      detail,
    });
  const queued = setTimeout(note, QUEUED_MS, 'waits for a free slot, or for room under a cap');
  const result = inSlot(provider, profile, signal, async () => {
    const identity = { key: `${job.id}/${request.id}.${attempt}`, job: job.id, task, stage, provider: provider.name };
    const estimate = await estimateOf(voice, access, prompt, profile);
    let held = await reserve(job, { ...identity, ...estimate }, signal, provider.caps);
    const settle = (used: Partial<Cost>): void => recordUsage(job, { ...held, ...used, settled: true });

    let isOver = false;
    const spent = async (usage: Usage, model?: string): Promise<void> => {
      const cost = await costOf(voice, access, usage, profile, { model });
      if (isOver) return;
      held = enlarge(job, held, cost);
      requireRoom(job, held);
    };

    clearTimeout(queued);
    job.report({ type: 'started', key: request.id, heading: request.heading, text: callLabel(request) });
    const began = performance.now();
    let answer: Answer;
    try {
      answer = await provider.call({ ...call, spent, note }).finally(() => {
        isOver = true;
      });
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
    await despiteFullDisk(() => settle(used));
    return { seconds: (performance.now() - began) / 1000, ...answer, usage: { ...usage, usd: used.usd } };
  });
  return result.finally(() => clearTimeout(queued));
}

export const callLabel = ({ provider, task, ask }: CallRequest): string =>
  task ? `${task}: ${ask === 'reviewTask' ? 'review by ' : ''}${provider}` : provider;
