import { sleep } from '@temporalio/workflow';
import type { AskName, BriefOf, CallRequest } from '../src/core/asks/index.ts';
import { isTurnedAway } from '../src/core/errors.ts';
import type { CallResult } from '../src/core/job.ts';
import { step } from './step.ts';

/** A provider whose reset time keeps coming and going would otherwise be asked for ever. */
const MOST_QUOTA_WAITS = 100;

async function callOnce(request: CallRequest): Promise<CallResult> {
  const summary = `${request.heading}: ${request.provider}`;
  let result = await step(summary).callModel(request);
  for (let tries = 1; !result.ok && result.reply; tries++) {
    if (tries >= (result.tries ?? 1))
      return { ...result, reason: `its reply was unusable ${tries} times: ${result.reason}` };
    const again = { reply: result.reply, problem: result.reason };
    result = await step(`${summary}, asked again`).callModel({ ...request, id: `${request.id}-again-${tries}`, again });
  }
  return result;
}

async function callThroughQuota(request: CallRequest): Promise<CallResult> {
  const { provider, id } = request;
  const began = Date.now();
  for (let waits = 0; ; waits++) {
    const result = await callOnce(request);
    if (result.ok || !result.quota) return result;

    let { resetAt } = result.quota;
    let broke: CallResult | undefined;
    for (const [index, fallback] of result.quota.fallbacks.entries()) {
      const other = await callOnce({ ...request, provider: fallback, id: `${id}-fallback-${index + 1}` });
      if (other.ok) return { ...other, provider, answeredBy: fallback };
      resetAt = Math.min(resetAt, other.quota?.resetAt ?? resetAt);
      if (!isTurnedAway(other.kind))
        broke = {
          ...other,
          provider,
          reason: `it is out of quota, and its fallback ${fallback} failed: ${other.reason}`,
        };
    }
    // That fallback was paid for, so this is a failure, and no reason to wait and pay again.
    if (broke) return broke;
    if (request.leaveQuota || resetAt - began > result.quota.maxWaitMs || waits >= MOST_QUOTA_WAITS) {
      return {
        ...result,
        reason: `out of quota: ${result.reason}`,
        quota: { ...result.quota, resetAt: Math.max(resetAt, Date.now() + 1000) },
      };
    }
    await sleep(Math.max(resetAt - Date.now(), 1000), { summary: `Quota of ${provider}` });
  }
}

/**
 * Puts one question to one provider. An unreadable reply is asked for again. When the provider is out of quota, its
 * fallbacks are tried in order, and then a durable timer waits for the earliest reset.
 */
export function ask<Name extends AskName>(request: CallRequest<Name>): Promise<CallResult<BriefOf<Name>>> {
  return callThroughQuota(request as CallRequest) as Promise<CallResult<BriefOf<Name>>>;
}
