import { order } from './order.ts';
import { groupBy } from './run.ts';

/** One provider's verdict. Those with the same `panel` judged the same thing. */
export interface Vote {
  run_id: string;
  kind: 'negotiate' | 'review';
  round: number;
  panel: string;
  provider: string;
  status: string;
  reason: string;
}

const share = (part: number, whole: number): number => Number((part / whole).toFixed(4));

function sortedGroups<Item, Value>(
  items: Item[],
  keyOf: (item: Item) => string,
  sum: (group: Item[]) => Value,
): Record<string, Value> {
  const groups = [...groupBy(items, keyOf)].sort(([one], [other]) => order(one, other));
  return Object.fromEntries(groups.map(([key, group]) => [key, sum(group)]));
}

export function agreementOf(votes: Vote[], skipped: number) {
  const pairs = [...groupBy(votes, ({ run_id, kind, panel }) => `${run_id} ${kind} ${panel}`).values()].flatMap(
    (panel) => {
      const seated = panel.toSorted((one, other) => order(one.provider, other.provider));
      return seated.flatMap((a, index) => seated.slice(index + 1).map((b) => ({ a, b, agree: a.status === b.status })));
    },
  );
  const stance = ({ provider, status, reason }: Vote) => ({ provider, status, reason });
  return {
    by_provider: sortedGroups(
      votes.filter(({ kind }) => kind === 'negotiate'),
      ({ provider }) => provider,
      (turns) => {
        const approved = turns.filter(({ status }) => status === 'approved').length;
        const rounds = turns.length;
        return {
          negotiate_rounds: rounds,
          approved,
          revise: rounds - approved,
          approval_rate: share(approved, rounds),
        };
      },
    ),
    by_provider_pair: sortedGroups(
      pairs,
      ({ a, b }) => `${a.provider}|${b.provider}`,
      (met) => {
        const agree = met.filter((pair) => pair.agree).length;
        return { agree, disagree: met.length - agree, agreement_rate: share(agree, met.length) };
      },
    ),
    disagreements: pairs
      .filter(({ agree }) => !agree)
      .map(({ a, b }) => ({ run_id: a.run_id, kind: a.kind, round: a.round, providers: [a, b].map(stance) })),
    skipped_malformed_files: skipped,
  };
}

export type Agreement = ReturnType<typeof agreementOf>;
