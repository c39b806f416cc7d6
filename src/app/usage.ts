import { UserError } from '../core/errors.ts';
import { Job } from '../jobs/job.ts';
import { dayFile, jobTally } from '../spend/governor.ts';
import { budgetOf, groupTotals, type Totals, totalsOf } from '../spend/report.ts';
import { Tally, type UsageRow } from '../spend/tally.ts';
import { homePath } from '../system/home.ts';
import type { Context } from './context.ts';
import { findJob } from './jobs.ts';

export type { Totals };

export interface UsageReport {
  total: Totals;
  by_day: Record<string, Totals>;
  by_provider: Record<string, Totals>;
  by_run: Record<string, Totals>;
  /** Each call, when one job was asked for. */
  calls?: UsageRow[];
  budget: Budget;
}

export type Budget = ReturnType<typeof budgetOf>;

export const budget = ({ env, profile }: Context): Budget => budgetOf(homePath(env), profile);

const MOST_DAYS = 3660;

const groupBy = (...args: Parameters<typeof groupTotals>): Record<string, Totals> =>
  Object.fromEntries(groupTotals(...args));

/** What was used in the last `days` UTC days, or by one job. */
export function usage(context: Context, { days = 1, job }: { days?: number; job?: string }): UsageReport {
  if (!Number.isInteger(days) || days < 1 || days > MOST_DAYS)
    throw new UserError(`--days must be a whole number from 1 to ${MOST_DAYS}.`);
  const home = homePath(context.env);
  const dayAgo = (back: number): string => new Date(Date.now() - back * 86_400_000).toISOString().slice(0, 10);
  const tallies = job
    ? [jobTally(new Job(home, findJob(context, job).id))]
    : Array.from({ length: days }, (_, index) => new Tally(dayFile(home, dayAgo(days - 1 - index))).refresh());
  const rows = tallies
    .flatMap((tally) => [...tally.rows.values()])
    .filter(({ settled, calls }) => settled && calls > 0);
  return {
    total: totalsOf(rows),
    by_day: groupBy(rows, ({ day }) => day),
    by_provider: groupBy(rows, ({ provider }) => provider),
    by_run: groupBy(rows, (row) => row.job),
    calls: job ? rows : undefined,
    budget: budget(context),
  };
}
