import { plain, unixLines } from '../core/text.ts';
import type { Api } from './api.ts';
import { type Dialect, LOG_CHARS, type RawStatus, REPO } from './dialect.ts';
import type { Check } from './forge.ts';

/** Of the runs that share a key, the last to be made. */
export function latest<Run extends { id: number }>(runs: Run[], keyOf: (run: Run) => string): Run[] {
  return [...new Map(runs.toSorted((one, other) => one.id - other.id).map((run) => [keyOf(run), run])).values()];
}

export function stateOf(word: string | null | undefined): Check['state'] {
  if (/^(?:success|neutral|skipped|warning)$/.test(word ?? '')) return 'passed';
  return /^(?:failure|error|timed_out|cancelled|startup_failure)$/.test(word ?? '') ? 'failed' : 'pending';
}

const TIME = /^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z /gm;
const SEARCHED_CHARS = 500_000;

/** A job's log, up to its last error: what follows that is the runner tidying up. Undefined when it has expired or is out of reach. */
export async function jobLog(api: Api, job: number): Promise<string | undefined> {
  const text = await api.endOf(`GET ${REPO}/actions/jobs/{job}/logs`, { job }, SEARCHED_CHARS).catch(() => '');
  const lines = plain(unixLines(text)).replace(TIME, '').split('\n');
  const end = lines.findLastIndex((line) => line.startsWith('##[error]')) + 1 || lines.length;
  return lines.slice(0, end).join('\n').trim().slice(-LOG_CHARS) || undefined;
}

/** What the forge itself says about a check. */
export const summaryOf = (...parts: (string | null | undefined)[]): string =>
  plain(parts.filter(Boolean).join('\n')).slice(0, LOG_CHARS);

export async function checksOf(api: Api, dialect: Dialect, headSha: string): Promise<Check[]> {
  const [runs, statuses] = await Promise.all([
    dialect.checkRuns(headSha),
    api.list<RawStatus>(`GET ${REPO}/commits/{headSha}/statuses`, { headSha }),
  ]);
  const checks = latest(statuses, ({ context }) => context).map((status) => ({
    name: status.context,
    state: stateOf(status.state ?? status.status),
    log: async () => (await dialect.statusLog(status, headSha)) ?? summaryOf(status.description, status.target_url),
  }));
  return [...runs, ...checks];
}
