import type { CallResult } from '../../core/job.ts';
import type { Job } from '../../jobs/job.ts';
import { jobTally } from '../../spend/governor.ts';
import type { UsageRow } from '../../spend/tally.ts';

/** The call's id, and in that the round and seat of a debater's turn. */
const ROW_KEY = /\/((?:round-(\d+)-seat-(\d+)|synthesis-\d+).*)\.\d+$/;

const sum = <Item>(items: Item[], amount: (item: Item) => number): number =>
  items.reduce((total, item) => total + amount(item), 0);

/**
 * One row for each turn that reached a vendor. Its tokens are those of the last attempt, since a quote covers each turn
 * once. What earlier attempts used is reported beside them.
 */
function turnsOf(debate: Job, seats: string[]) {
  const turns = new Map<string, { provider: string; call: string; attempts: UsageRow[] }>();
  for (const row of jobTally(debate).rows.values()) {
    const [, call, round, seat = 1] = ROW_KEY.exec(row.key) ?? [];
    if (!call || row.calls === 0 || row.input_tokens + row.output_tokens === 0) continue;
    const provider = seats[Number(seat) - 1] as string;
    const key = round ? `r${round}:${provider}` : 'synth';
    turns.set(key, { provider, call, attempts: [...(turns.get(key)?.attempts ?? []), row] });
  }
  return [...turns].map(([key, { provider, call, attempts }]) => {
    const [last, earlier] = [attempts.at(-1) as UsageRow, attempts.slice(0, -1)];
    const answered = debate.find<CallResult>(`calls/${call}.json`)?.ok ?? false;
    return {
      key,
      provider,
      model: last.model,
      answered,
      input_tokens: last.input_tokens,
      // For a call that was cut off, the tally has only what was set aside for its reply.
      output_tokens: answered || !last.estimated ? last.output_tokens : 0,
      searches: last.searches,
      estimated: last.estimated,
      retry_input_tokens: sum(earlier, (row) => row.input_tokens),
      retry_output_tokens: sum(earlier, (row) => row.output_tokens),
    };
  });
}

/** What a debate that has ended used, in the service's terms. */
export function usageOf(debate: Job, seats: string[]) {
  const rows = turnsOf(debate, seats);
  const models = seats.flatMap((provider) => {
    const own = rows.filter((row) => row.provider === provider);
    const searches = sum(own, (row) => row.searches) || undefined;
    return own.length > 0 ? [{ provider, model: own.at(-1)?.model, calls: own.length, searches }] : [];
  });
  const actual = {
    calls: rows.length,
    est_input_tokens: sum(rows, (row) => row.input_tokens),
    est_output_tokens: sum(rows, (row) => row.output_tokens),
  };
  return { rows, models, actual };
}
