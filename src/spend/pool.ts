import type { Amounts, DayUse } from '../core/hosts/types.ts';
import type { Env } from '../core/setting.ts';

export interface Claim<Taken> {
  need: Amounts;
  /** Whether there seems to be room. It throws when there can be none. */
  fits(): boolean;
  take(): Promise<Taken | undefined>;
  env: Env;
  signal: AbortSignal;
}

/** The day that this host shares with others. */
export interface Pool {
  /** What the others had used when they were last read. */
  readonly others: DayUse;
  /** Runs `take` at a moment when no other host can take the same room. Undefined means that there is none yet. */
  claim<Taken>(claim: Claim<Taken>): Promise<Taken | undefined>;
}

/** Set by a worker that has a store. */
export const shared: { pool?: Pool } = {};

export const NO_AMOUNTS: Amounts = { calls: 0, tokens: 0, usd: 0 };
export const NO_USE: DayUse = { settled: NO_AMOUNTS, reserved: NO_AMOUNTS };

export const plus = (one: Amounts, other: Amounts): Amounts => ({
  calls: one.calls + other.calls,
  tokens: one.tokens + other.tokens,
  usd: one.usd + other.usd,
});

export const together = (one: DayUse, other: DayUse = NO_USE): DayUse => ({
  settled: plus(one.settled, other.settled),
  reserved: plus(one.reserved, other.reserved),
});
