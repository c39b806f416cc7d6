import { isTurnedAway } from '../errors.ts';
import { parseProviderSpec } from '../provider-spec.ts';
import { type Entry, type Spent, spentIn } from './history.ts';
import { order } from './order.ts';
import { groupBy, lastReviews, objectionsOf, type Run } from './run.ts';

/** Below this many cases, one more would move a rate by ten points or more. */
export const ENOUGH_CASES = 10;

export interface Rate {
  count: number;
  of: number;
  /** Null when there are too few cases to tell. */
  rate: number | null;
}

function rateOf(cases: boolean[]): Rate {
  const count = cases.filter(Boolean).length;
  const rate = cases.length >= ENOUGH_CASES ? Number((count / cases.length).toFixed(3)) : null;
  return { count, of: cases.length, rate };
}

const MEASURES = [
  'failed_attempts',
  'tasks_passed_first',
  'objections_changed_spec',
  'reviews_blocked',
  'defects_missed',
  'debates_moved',
  'debates_reworded',
] as const;
type Measure = (typeof MEASURES)[number];

export type ModelStats = Record<Measure, Rate> & {
  provider: string;
  model: string | null;
  usage: Spent;
  seconds: { median: number; p90: number } | null;
};

export interface Stats {
  runs: number;
  usage: Spent;
  models: ModelStats[];
  /** Among debates of two rounds or more. */
  debates: { any_seat_moved: Rate; most_seats_moved: Rate };
}

export interface JudgedRun extends Run {
  /** Set on the last published run of an idea: whether a defect has been recorded on it. */
  defective?: boolean;
}

type Voice = Pick<ModelStats, 'provider' | 'model'>;
type Case = Voice & { measure: Measure; holds: boolean };
type Call = Entry<'call'>;

/** A failed call or an objection names only the provider. Its model is the one that this name has always answered with. */
function voiceFinder(calls: Call[], wider?: (asked: string) => Voice): (asked: string) => Voice {
  const answers = groupBy(
    calls.filter(({ outcome }) => outcome === 'answered'),
    ({ asked }) => asked,
  );
  const steady = new Map(
    [...answers].map(([asked, all]) => [asked, all.every(({ model }) => model === all[0]?.model) ? all[0] : undefined]),
  );
  return (asked) => {
    const { provider, model } = steady.get(asked) ?? wider?.(asked) ?? namedBy(asked);
    return { provider, model };
  };
}

function namedBy(asked: string): Voice {
  const { name = asked, model = null } = parseProviderSpec(asked) ?? {};
  return { provider: name, model };
}

function* casesIn(run: JudgedRun, calls: Call[], voiceOf: (asked: string) => Voice): Generator<Case> {
  const of = ({ provider, model }: Voice, measure: Measure, holds: boolean): Case => ({
    provider,
    model,
    measure,
    holds,
  });
  for (const call of calls) {
    yield* call.failures.map(() => of(call, 'failed_attempts', true));
    if (call.outcome === 'answered') yield of(call, 'failed_attempts', false);
    if (call.stage === 'review' && call.approved !== undefined) yield of(call, 'reviews_blocked', !call.approved);
  }
  // A call that was turned away or cut off says nothing of the coder's skill.
  const tries = calls.filter(
    ({ stage, outcome }) =>
      stage === 'execute' && outcome !== 'interrupted' && (outcome === 'answered' || !isTurnedAway(outcome)),
  );
  const coders = groupBy(tries, ({ task }) => task);
  for (const { task, status, failed_attempts } of run.tasks) {
    const first = coders.get(task)?.[0];
    if (first && (failed_attempts || status === 'verified')) yield of(first, 'tasks_passed_first', !failed_attempts);
  }
  for (const turn of run.negotiation)
    yield* objectionsOf(turn).map(() => of(voiceOf(turn.provider), 'objections_changed_spec', turn.changed));
  for (const { provider, status } of lastReviews(run)) {
    if (run.defective !== undefined && status === 'approved')
      yield of(voiceOf(provider), 'defects_missed', run.defective);
  }
  for (const { asked, moved, reworded } of run.debate?.seats ?? [])
    yield* [of(voiceOf(asked), 'debates_moved', moved), of(voiceOf(asked), 'debates_reworded', reworded)];
}

function latency(calls: Call[]): ModelStats['seconds'] {
  const times = calls.flatMap(({ seconds }) => seconds ?? []).sort((one, other) => one - other);
  const at = (share: number): number => times[Math.ceil(share * times.length) - 1] as number;
  return times.length > 0 ? { median: at(0.5), p90: at(0.9) } : null;
}

export function statsOf(runs: JudgedRun[]): Stats {
  const anywhere = voiceFinder(runs.flatMap(({ calls }) => calls));
  const judged = runs.map((run) => {
    const voiceOf = voiceFinder(run.calls, anywhere);
    const calls = run.calls.map((call) => (call.outcome === 'answered' ? call : { ...call, ...voiceOf(call.asked) }));
    return { calls, cases: [...casesIn(run, calls, voiceOf)] };
  });
  const keyOf = ({ provider, model }: Voice): string => `${provider} ${model ?? ''}`;
  const calls = groupBy(
    judged.flatMap((run) => run.calls),
    keyOf,
  );
  const cases = groupBy(
    judged.flatMap((run) => run.cases),
    keyOf,
  );
  const models = [...new Set([...calls.keys(), ...cases.keys()])].sort(order).map((key) => {
    const [made = [], met = []] = [calls.get(key), cases.get(key)];
    const { provider, model } = (made[0] ?? met[0]) as Voice;
    const rates = MEASURES.map((name) => [
      name,
      rateOf(met.flatMap(({ measure, holds }) => (measure === name ? [holds] : []))),
    ]);
    const usage = spentIn(made.map((call) => call.usage));
    return { provider, model, usage, seconds: latency(made), ...Object.fromEntries(rates) } as ModelStats;
  });
  const moved = runs.flatMap(({ debate }) =>
    debate?.seats.length ? [debate.seats.filter((seat) => seat.moved).length / debate.seats.length] : [],
  );
  return {
    runs: runs.length,
    usage: spentIn(models.map(({ usage }) => usage)),
    models,
    debates: {
      any_seat_moved: rateOf(moved.map((share) => share > 0)),
      most_seats_moved: rateOf(moved.map((share) => share > 0.5)),
    },
  };
}
