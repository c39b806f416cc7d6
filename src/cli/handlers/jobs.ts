import { cancelJob, findJob, listJobs, withdrawJob } from '../../app/jobs.ts';
import { withJobsElsewhere } from '../../app/jobs-elsewhere.ts';
import { timestamp } from '../../core/text.ts';
import { report, table } from '../output.ts';
import { follow } from './follow.ts';
import type { Handler } from './handler.ts';

const LATEST = 20;
const OPEN = ['running', 'paused', 'unsent'];

export const jobs: Handler<{ all?: boolean }> = async (context, options) => {
  report(options, await withJobsElsewhere(context, await listJobs(context)), (all) => {
    if (all.length === 0) return 'No jobs yet.';
    const shown = all.filter(({ state }, index) => options.all || index < LATEST || OPEN.includes(state));
    const isShared = shown.some(({ host }) => host);
    const where = (host = 'here'): string[] => (isShared ? [host] : []);
    const rows = shown.map(({ id, state, host, created_at, label }) => [
      id,
      state,
      ...where(host),
      timestamp(new Date(created_at)),
      label,
    ]);
    const more = shown.length < all.length ? `\n${all.length - shown.length} older; --all shows them.` : '';
    const unsent = shown.some(({ state }) => state === 'unsent') ? '\nunsent: it waits for its printed signal.' : '';
    return table([['ID', 'STATE', ...where('HOST'), 'STARTED', 'ABOUT'], ...rows]) + unsent + more;
  });
};

export const attach: Handler = (context, options, [id = '']) => follow(context, id, options);

export const cancel: Handler = async (context, options, [given = '']) => {
  const withdrawn = withdrawJob(context, given);
  if (withdrawn)
    return report(options, withdrawn, ({ id }) => `Job ${id} is withdrawn, so its signal will be refused.`);
  const before = findJob(context, given).state;
  report(
    options,
    await cancelJob(context, given),
    ({ id, state }) => `Job ${id} ${state !== before ? 'is now' : 'had already ended as'} ${state}.`,
  );
};
