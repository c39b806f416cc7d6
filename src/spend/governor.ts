import { statSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { CallError } from '../core/errors.ts';
import type { DayUse } from '../core/hosts/types.ts';
import type { Job } from '../jobs/job.ts';
import { news } from '../system/news.ts';
import { allCaps, type Cap, capMessage, exceeds } from './caps.ts';
import type { Cost } from './estimate.ts';
import { underLease } from './lease.ts';
import { shared, together } from './pool.ts';
import { amountsOf, appendRow, Tally, type UsageRow } from './tally.ts';

export const today = (): string => new Date().toISOString().slice(0, 10);
export const dayFile = (home: string, day: string): string => join(home, 'usage', `${day}.jsonl`);
const callerFile = (home: string, principal: string, day: string): string =>
  join(home, 'usage', 'callers', principal, `${day}.jsonl`);

/** Kept between calls, so that checking a cap reads only what is new. The oldest are dropped. */
const tallies = new Map<string, Tally>();
const KEPT_TALLIES = 256;

function tallyOf(path: string, key = path): Tally {
  const tally = tallies.get(key) ?? new Tally(path);
  tallies.delete(key);
  tallies.set(key, tally);
  if (tallies.size > KEPT_TALLIES) tallies.delete(tallies.keys().next().value as string);
  return tally.refresh();
}

export const jobTally = (job: Job): Tally => tallyOf(job.path('usage.jsonl'));
export const dayTally = (home: string): Tally => tallyOf(dayFile(home, today()));

/** A person resets a caller's day by deleting its file, so a new file at that path is counted from its start. */
export function callerTally(home: string, principal: string): Tally {
  const path = callerFile(home, principal, today());
  const file = statSync(path, { throwIfNoEntry: false });
  return tallyOf(path, `${path} ${file?.ino} ${file?.birthtimeMs}`);
}

function tallyUnder({ scope }: Cap, job: Job, { principal = '' }: UsageRow): DayUse & Pick<Tally, 'rows'> {
  if (scope === 'caller') return callerTally(job.home, principal);
  if (scope === 'run') return jobTally(job);
  const own = dayTally(job.home);
  return { rows: own.rows, ...together(own, shared.pool?.others) };
}

/** Writes a reservation or its settlement. The job's own file comes last, as the mark that all are written. */
export function recordUsage(job: Job, row: UsageRow): void {
  appendRow(dayFile(job.home, row.day), row);
  if (row.principal) appendRow(callerFile(job.home, row.principal, row.day), row);
  appendRow(job.path('usage.jsonl'), row);
  news.emit('usage', row);
}

/** Returns false when the call would fit only if calls in flight use less than they reserved. */
function fits(job: Job, row: UsageRow, caps: Cap[]): boolean {
  const need = amountsOf(row);
  const verdicts = caps.map((cap) => {
    const { settled, reserved, rows } = tallyUnder(cap, job, row);
    if (rows.has(row.key)) return true;
    const [used, needed] = [settled[cap.unit], need[cap.unit]];
    if (exceeds(used + needed, cap)) throw new CallError('budget', capMessage(cap, used, needed));
    return !exceeds(used + reserved[cap.unit] + needed, cap);
  });
  return verdicts.every(Boolean);
}

/** Holds room under every cap for one attempt, once. Throws a `budget` failure when there can be none. */
export async function reserve(
  job: Job,
  estimate: Omit<UsageRow, 'day' | 'settled'>,
  signal: AbortSignal,
  moreCaps: Cap[] = [],
): Promise<UsageRow> {
  const held = jobTally(job).rows.get(estimate.key);
  if (held) return held;
  const { profile } = job.access;
  const caps = [...allCaps(profile), ...moreCaps];
  const draft = (): UsageRow => ({ ...estimate, principal: profile.caller?.principal, day: today(), settled: false });
  const attempt = (): UsageRow | undefined => {
    signal.throwIfAborted();
    const row = draft();
    if (caps.length > 0 && !fits(job, row, caps)) return undefined;
    recordUsage(job, row);
    return row;
  };
  const take = async (): Promise<UsageRow | undefined> =>
    caps.length > 0 ? underLease(join(job.home, 'usage', 'lock'), attempt) : attempt();
  const pool = caps.some(({ scope }) => scope === 'day') ? shared.pool : undefined;
  const claim = { need: amountsOf(estimate), fits: () => fits(job, draft(), caps), take, env: profile.env, signal };
  for (;;) {
    const row = await (pool ? pool.claim(claim) : take());
    if (row) return row;
    await sleep(100, undefined, { signal });
  }
}

/** Raises a reservation to what its call has really used, so that this stands if the call is cut off. */
export function enlarge(job: Job, held: UsageRow, used: Cost): UsageRow {
  const larger = (field: 'input_tokens' | 'output_tokens' | 'counted_usd'): number =>
    Math.max(held[field], used[field]);
  const row = {
    ...held,
    input_tokens: larger('input_tokens'),
    output_tokens: larger('output_tokens'),
    counted_usd: larger('counted_usd'),
  };
  if (JSON.stringify(row) === JSON.stringify(held)) return held;
  recordUsage(job, { ...row, overrun: true });
  return { ...row, overrun: true };
}

/** Throws a `budget` failure when a call that has outgrown its reservation has used up the room under a cap. */
export function requireRoom(job: Job, held: UsageRow): void {
  if (!held.overrun) return;
  for (const cap of allCaps(job.access.profile)) {
    const { settled, reserved } = tallyUnder(cap, job, held);
    const [total, own] = [settled[cap.unit] + reserved[cap.unit], amountsOf(held)[cap.unit]];
    if (exceeds(total, cap)) throw new CallError('budget', capMessage(cap, total - own, own));
  }
}

/** For a job that is ending. A call that was cut off has been paid for by an unknown amount, so its reservation stands. */
export function settleRemaining(job: Job): void {
  for (const row of jobTally(job).rows.values()) {
    if (!row.settled) recordUsage(job, { ...row, settled: true, usd: null });
  }
}
