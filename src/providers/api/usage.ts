import type { LanguageModelUsage } from 'ai';
import type { Usage } from '../../core/job.ts';
import { tokensIn } from '../../core/text.ts';

export const totalTokens = (usage?: Usage): number => (usage ? usage.inputTokens + usage.outputTokens : 0);

/** What one request used. A server that reports no counts gets an estimate from what was sent and received. */
export function usageOf(reported: LanguageModelUsage, sent: unknown, received: unknown): Usage {
  const { inputTokens, outputTokens = 0, inputTokenDetails, raw } = reported;
  if (!inputTokens) return { inputTokens: tokensIn(sent), outputTokens: tokensIn(received), estimated: true };
  return {
    inputTokens,
    // Google and xAI bill thinking as output, but count it only in the total.
    outputTokens: Math.max(outputTokens, Number(raw?.total_tokens ?? 0) - inputTokens),
    cachedTokens: inputTokenDetails.cacheReadTokens,
    cacheWriteTokens: inputTokenDetails.cacheWriteTokens,
  };
}

export function addUsage(one: Usage | undefined, other: Usage): Usage {
  const sum = (field: keyof Usage & `${string}Tokens`): number => (one?.[field] ?? 0) + (other[field] ?? 0);
  return {
    inputTokens: sum('inputTokens'),
    outputTokens: sum('outputTokens'),
    cachedTokens: sum('cachedTokens'),
    cacheWriteTokens: sum('cacheWriteTokens'),
    estimated: one?.estimated || other.estimated,
  };
}
