import type { Usage } from '../../core/job.ts';

/** One report of a CLI's. `input` leaves out the tokens that were read from or written to the cache. */
export type Counts = Partial<Record<'input' | 'output' | 'cacheRead' | 'cacheWrite' | 'usd', number>>;

/** Undefined when no token was counted, as when the vendor turned the call away. */
export function totalUsage(reports: Counts[]): Usage | undefined {
  const sum = (field: keyof Counts): number => reports.reduce((total, report) => total + (report[field] ?? 0), 0);
  const inputTokens = sum('input') + sum('cacheRead') + sum('cacheWrite');
  if (inputTokens + sum('output') === 0) return undefined;
  return {
    inputTokens,
    outputTokens: sum('output'),
    cachedTokens: sum('cacheRead'),
    cacheWriteTokens: sum('cacheWrite'),
    // CLIs report 0 for a model whose price they do not know.
    usd: sum('usd') || undefined,
  };
}

/** For a CLI whose input count includes the cached tokens. */
export const inclusiveCounts = (input = 0, output = 0, cacheRead = 0): Counts => ({
  input: input - cacheRead,
  output,
  cacheRead,
});
