import type { Profile } from '../core/profile.ts';
import { committedBy } from './admission.ts';
import { allCaps, type Cap } from './caps.ts';
import { callerTally, dayTally, today } from './governor.ts';
import { together } from './pool.ts';
import type { UsageRow } from './tally.ts';
import { addTo, noTotals, rounded, type Totals } from './totals.ts';

export type { Totals };

/** Sums what was really used. Calls in flight are left out. */
export function totalsOf(rows: Iterable<UsageRow>): Totals {
  const totals = noTotals();
  for (const row of rows) addTo(totals, row);
  return rounded(totals);
}

export function groupTotals(rows: UsageRow[], keyOf: (row: UsageRow) => string): Map<string, Totals> {
  const groups = new Map(rows.map((row): [string, UsageRow[]] => [keyOf(row), []]));
  for (const row of rows) groups.get(keyOf(row))?.push(row);
  return new Map([...groups].map(([key, group]) => [key, totalsOf(group)]));
}

/** Today's use against today's caps: the caller's, if there is one, within the machine's. A null limit means none. */
export function budgetOf(home: string, profile: Profile) {
  const { caller } = profile;
  const machine = dayTally(home);
  const { path, totals } = caller ? callerTally(home, caller.principal) : machine;
  const caps = allCaps(profile).filter(({ scope }) => scope !== 'run');
  const { settled, reserved } = together(machine, profile.elsewhere?.used);
  const committed = caller && { usd: 0, ...committedBy(home, caller.principal) };
  const left = ({ scope, unit, limit }: Cap): number =>
    limit - (scope === 'caller' && committed ? committed[unit] : settled[unit] + reserved[unit]);
  const least = (unit: Cap['unit'], amount: (cap: Cap) => number): number | null => {
    const amounts = caps.filter((cap) => cap.unit === unit).map(amount);
    return amounts.length === 0 ? null : Math.max(0, Number(Math.min(...amounts).toFixed(6)));
  };
  const limit = (unit: Cap['unit']): number | null => least(unit, (cap) => cap.limit);
  const remaining = (unit: Cap['unit']): number | null => least(unit, left);
  return {
    principal: caller?.principal ?? 'local',
    day: today(),
    resets_at: new Date(Date.parse(today()) + 86_400_000).toISOString(),
    state_file: path,
    calls_today: totals.calls,
    calls_limit: limit('calls'),
    remaining_calls: remaining('calls'),
    est_tokens_today: totals.input_tokens + totals.output_tokens,
    est_tokens_limit: limit('tokens'),
    remaining_est_tokens: remaining('tokens'),
    searches_today: totals.searches,
    searches_limit: null,
    remaining_searches: null,
    usd_today: totals.usd,
    unknown_price_calls_today: totals.unknown_price_calls,
    usd_limit: limit('usd'),
    remaining_usd: remaining('usd'),
  };
}
