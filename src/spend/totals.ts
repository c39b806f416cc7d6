import type { UsageRow } from './tally.ts';

export interface Totals {
  calls: number;
  input_tokens: number;
  output_tokens: number;
  searches: number;
  /** The cost of the calls whose price is known. */
  usd: number;
  unknown_price_calls: number;
  /** Calls whose provider reported no token counts. */
  estimated_calls: number;
}

export const noTotals = (): Totals => ({
  calls: 0,
  input_tokens: 0,
  output_tokens: 0,
  searches: 0,
  usd: 0,
  unknown_price_calls: 0,
  estimated_calls: 0,
});

/** A sign of -1 takes the row out again. */
export function addTo(totals: Totals, row: UsageRow, sign: 1 | -1 = 1): void {
  if (!row.settled) return;
  for (const field of ['calls', 'input_tokens', 'output_tokens', 'searches'] as const)
    totals[field] += sign * row[field];
  if (row.usd === null) totals.unknown_price_calls += sign * row.calls;
  else totals.usd += sign * row.usd;
  if (row.estimated) totals.estimated_calls += sign * row.calls;
}

export const rounded = (totals: Totals): Totals => ({ ...totals, usd: Number(totals.usd.toFixed(6)) });
