import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Totals, UsageReport } from '../../../app/usage.ts';
import type { ModelStats, Rate, Stats } from '../../../core/provenance/stats.ts';
import { cost, count, dollars } from '../../../core/text.ts';
import { Fields, Scroll, Table } from '../parts/bits.tsx';
import { Bars } from '../parts/chart.tsx';
import { Empty, Loaded, Page, Section } from '../parts/page.tsx';
import { useData } from '../use-data.ts';
import { compact, duration, number } from '../words.ts';

const UNITS = {
  Dollars: { of: ({ usd }: Totals) => usd, format: (value: number) => dollars(value).replace(/\.00$/, '') },
  Tokens: { of: ({ input_tokens, output_tokens }: Totals) => input_tokens + output_tokens, format: compact },
  Calls: { of: ({ calls }: Totals) => calls, format: number },
};
type Unit = keyof typeof UNITS;

const MEASURES = {
  tasks_passed_first: 'Tasks passed first time',
  objections_changed_spec: 'Objections that changed the spec',
  reviews_blocked: 'Reviews that blocked',
  defects_missed: 'Defects missed',
  debates_moved: 'Moved in a debate',
  failed_attempts: 'Failed calls',
} satisfies Partial<Record<keyof ModelStats, string>>;
const measures = Object.entries(MEASURES) as [keyof typeof MEASURES, string][];

function Use({ report, days, unit }: { report: UsageReport; days: number; unit: Unit }): VNode {
  const { total, by_day, by_provider, budget } = report;
  if (total.calls === 0)
    return (
      <Empty title={`No model was called in the last ${days} days`}>
        Calls, tokens and dollars appear here after a debate or a run.
      </Empty>
    );
  const { of, format } = UNITS[unit];
  const daily = Array.from({ length: days }, (_, index): [string, number] => {
    const day = new Date(Date.parse(budget.day) - (days - 1 - index) * 86_400_000);
    const used = by_day[day.toISOString().slice(0, 10)];
    return [day.toLocaleDateString('en', { month: 'short', day: 'numeric', timeZone: 'UTC' }), used ? of(used) : 0];
  });
  const providers = Object.entries(by_provider).map(([name, used]): [string, number] => [name, of(used)]);
  return (
    <>
      <Fields
        class="figures"
        of={{
          [`In ${days} days`]: total.usd > 0 || total.unknown_price_calls === 0 ? dollars(total.usd) : 'unknown',
          Today: budget.usd_today > 0 || budget.unknown_price_calls_today === 0 ? dollars(budget.usd_today) : 'unknown',
          'Daily cap': budget.usd_limit !== null && dollars(budget.usd_limit),
          Calls: number(total.calls),
          'Of unknown price': total.unknown_price_calls > 0 && number(total.unknown_price_calls),
          Tokens: compact(UNITS.Tokens.of(total)),
        }}
      />
      <div class="charts">
        <Bars label={`${unit} by day (UTC)`} bars={daily} format={format} />
        <Bars
          label={`${unit} by provider`}
          bars={providers.sort(([, one], [, other]) => other - one)}
          format={format}
          horizontal
        />
      </div>
    </>
  );
}

const nameOf = ({ provider, model }: ModelStats): string => (model ? `${provider}:${model}` : provider);
const percent = (share: number): string => `${Math.round(share * 100)}%`;
const share = ({ count, of, rate }: Rate): string =>
  of === 0 ? '–' : `${count} of ${of}${rate === null ? '' : ` (${percent(rate)})`}`;

function Records({ stats: { models } }: { stats: Stats }): VNode {
  if (models.length === 0)
    return <Empty title="No model has a record yet">It grows with each run and debate that ends.</Empty>;
  return (
    <>
      <div class="charts thirds">
        {measures.map(([measure, label]) => {
          const bars = models.flatMap((model): [string, number][] => {
            const { rate } = model[measure];
            return rate === null ? [] : [[nameOf(model), rate]];
          });
          return (
            bars.some(([, rate]) => rate > 0) && (
              <Bars key={measure} label={label} bars={bars} format={percent} max={1} horizontal />
            )
          );
        })}
      </div>
      <Scroll label="Each model's record">
        <Table
          class="record"
          head={['Model', '>Calls', '>Cost', '>Median call', ...measures.map(([, label]) => `>${label}`)]}
        >
          {models.map((model) => (
            <tr key={nameOf(model)}>
              <th scope="row">{nameOf(model)}</th>
              <td class="number">{number(model.usage.calls)}</td>
              <td class="number">{cost(model.usage)}</td>
              <td class="number">{model.seconds ? duration(model.seconds.median * 1000) : '–'}</td>
              {measures.map(([measure]) => (
                <td key={measure} class="number">
                  {share(model[measure])}
                </td>
              ))}
            </tr>
          ))}
        </Table>
      </Scroll>
      <p class="quiet">Where there are too few cases to tell, no rate is given or charted.</p>
    </>
  );
}

export function Spend(): VNode {
  const [days, setDays] = useState(30);
  const [chosen, setUnit] = useState<Unit>();
  const [use, stats] = [useData<UsageReport>(`/spend?days=${days}`), useData<Stats>('/stats')];
  const unit = chosen ?? (use.value?.total.usd === 0 && use.value.total.calls > 0 ? 'Tokens' : 'Dollars');
  const choices = (
    <>
      <select aria-label="Unit" value={unit} onChange={({ currentTarget }) => setUnit(currentTarget.value as Unit)}>
        {Object.keys(UNITS).map((name) => (
          <option key={name}>{name}</option>
        ))}
      </select>
      <select aria-label="Period" value={days} onChange={({ currentTarget }) => setDays(Number(currentTarget.value))}>
        {[7, 30, 90, 365].map((period) => (
          <option key={period} value={period}>
            {period} days
          </option>
        ))}
      </select>
    </>
  );
  return (
    <Page title="Spend" facts="All jobs of this home folder, in any repository" actions={choices}>
      <Loaded data={use}>{(report) => <Use report={report} days={days} unit={unit} />}</Loaded>
      <Section title="Each model's record" aside={stats.value && `over ${count(stats.value.runs, 'run')}`}>
        <Loaded data={stats}>{(value) => <Records stats={value} />}</Loaded>
      </Section>
    </Page>
  );
}
