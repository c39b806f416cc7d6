import { withOtherHosts } from '../../app/hosts.ts';
import { type Totals, type UsageReport, usage as usageOf } from '../../app/usage.ts';
import { dollars, paragraphs } from '../../core/text.ts';
import { cost, fields, report, table } from '../output.ts';
import type { Handler } from './handler.ts';

const COSTLIEST_RUNS = 10;

function section(title: string, groups: [string, Totals][]): string {
  const rows = groups.map(([name, totals]) => {
    const tokens = (amount: number): string => `${totals.estimated_calls > 0 ? '~' : ''}${amount}`;
    return [name, String(totals.calls), tokens(totals.input_tokens), tokens(totals.output_tokens), cost(totals)];
  });
  return table([[title, 'CALLS', 'TOKENS IN', 'TOKENS OUT', 'COST'], ...rows]);
}

function render({ total, by_day, by_provider, by_run, calls, budget }: UsageReport): string {
  const runs = Object.entries(by_run).sort(([, one], [, other]) => other.usd - one.usd || other.calls - one.calls);
  const callRows = calls?.map(({ key, provider, model, input_tokens, output_tokens, usd }) => {
    return [
      key.replace(/.*\//, ''),
      provider,
      model ?? '',
      String(input_tokens),
      String(output_tokens),
      usd === null ? 'unknown' : dollars(usd),
    ];
  });
  const left = fields({
    'Calls left today': budget.calls_limit !== null && `${budget.remaining_calls} of ${budget.calls_limit}`,
    'Tokens left today':
      budget.est_tokens_limit !== null && `${budget.remaining_est_tokens} of ${budget.est_tokens_limit}`,
    'Dollars left today':
      budget.usd_limit !== null && `${dollars(budget.remaining_usd ?? 0)} of ${dollars(budget.usd_limit)}`,
  });
  const tables = [
    section('DAY (UTC)', Object.entries(by_day)),
    section('PROVIDER', Object.entries(by_provider)),
    callRows
      ? table([['CALL', 'PROVIDER', 'MODEL', 'TOKENS IN', 'TOKENS OUT', 'COST'], ...callRows])
      : section('COSTLIEST RUNS', runs.slice(0, COSTLIEST_RUNS)),
  ];
  return paragraphs(...(total.calls > 0 ? tables : ['No model calls.']), left || 'No daily cap is set.').trimEnd();
}

export const usage: Handler<{ days?: string; job?: string }> = async (context, options) =>
  report(
    options,
    usageOf(await withOtherHosts(context), {
      job: options.job,
      days: options.days === undefined ? undefined : Number(options.days),
    }),
    render,
  );
