import { appendFileSync } from 'node:fs';
import { dirname } from 'node:path';
import type { Amounts } from '../core/hosts/types.ts';
import { ensureFolder } from '../system/files.ts';
import { jsonLines, lineReader } from '../system/line-reader.ts';
import { addTo, noTotals, rounded, type Totals } from './totals.ts';

/** A line of a usage file: first a call's reservation, then, under the same key, what it really used. */
export interface UsageRow {
  key: string;
  day: string;
  job: string;
  /** The caller whose budget it also counts against. */
  principal?: string;
  task?: string;
  stage: string;
  provider: string;
  model: string | null;
  settled: boolean;
  /** Whether the call has used more than was first reserved for it. */
  overrun?: boolean;
  /** 0 for an attempt that the provider turned away. */
  calls: number;
  input_tokens: number;
  output_tokens: number;
  estimated: boolean;
  searches: number;
  /** Null when the price is unknown. */
  usd: number | null;
  /** What counts against dollar caps, which for an unknown price is not zero. */
  counted_usd: number;
}

export type { Amounts };

export const amountsOf = (
  row: Pick<UsageRow, 'calls' | 'input_tokens' | 'output_tokens' | 'counted_usd'>,
): Amounts => ({
  calls: row.calls,
  tokens: row.input_tokens + row.output_tokens,
  usd: row.counted_usd,
});

/** Running totals over an append-only usage file, which other processes may also be writing. */
export class Tally {
  readonly rows = new Map<string, UsageRow>();
  readonly settled: Amounts = { calls: 0, tokens: 0, usd: 0 };
  readonly reserved: Amounts = { calls: 0, tokens: 0, usd: 0 };
  readonly #totals = noTotals();
  readonly #newLines: () => string[];

  constructor(readonly path: string) {
    this.#newLines = lineReader(path);
  }

  get totals(): Totals {
    return rounded(this.#totals);
  }

  #count(row: UsageRow | undefined, sign: 1 | -1): void {
    if (!row) return;
    addTo(this.#totals, row, sign);
    const [total, amounts] = [row.settled ? this.settled : this.reserved, amountsOf(row)];
    for (const unit of ['calls', 'tokens', 'usd'] as const) total[unit] += sign * amounts[unit];
  }

  refresh(): this {
    for (const row of jsonLines<UsageRow>(this.#newLines())) {
      this.#count(this.rows.get(row.key), -1);
      this.#count(row, 1);
      this.rows.set(row.key, row);
    }
    return this;
  }
}

export function appendRow(path: string, row: UsageRow): void {
  ensureFolder(dirname(path));
  // The leading newline keeps this row whole if a full disk tore the one before.
  appendFileSync(path, `\n${JSON.stringify(row)}\n`);
}
