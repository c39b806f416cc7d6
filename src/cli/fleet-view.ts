import { type BatchResult, lastName, TURN_STATES } from '../core/fleet/batch.ts';
import type { JobOutcome } from '../core/job.ts';
import { count, oneLine, paragraphs } from '../core/text.ts';
import { cost, report, showEnding, table } from './output.ts';

/** As `run` exits when a person is needed. */
const NEEDS_PERSON = 3;

function renderBatch({ results, totals, usage }: BatchResult): string {
  const names = results.map(({ path }) => lastName(path));
  const isShared = (name: string): boolean => names.indexOf(name) !== names.lastIndexOf(name);
  const rows = results.flatMap(({ path, state, note, ideas }) => [
    [isShared(lastName(path)) ? path : lastName(path), state, oneLine(note ?? '', 400)],
    ...ideas.map((idea) => [`  ${idea.idea_id}`, idea.state, oneLine(idea.note ?? idea.job_id ?? '', 400)]),
  ]);
  const shown = TURN_STATES.filter((state) => totals[state] > 0 || state === 'succeeded' || state === 'failed');
  const sums = shown.map((state) => `${totals[state]} ${state}`).join(', ');
  const spent = usage.calls > 0 ? `; ${count(usage.calls, 'call')}, cost ${cost(usage)}` : '';
  return paragraphs(
    table([['REPOSITORY', 'RESULT', ''], ...rows]),
    `${totals.total} in all: ${sums}${spent}`,
  ).trimEnd();
}

function showBatch(id: string, outcome: JobOutcome, options: { json?: boolean }): void {
  const result = outcome.result as BatchResult | undefined;
  if (result) report(options, result, renderBatch);
  if (result?.totals.waiting) process.exitCode = NEEDS_PERSON;
  showEnding(id, outcome);
}

/** How a fleet's jobs are shown when they end. */
export const fleetViews = { batch: showBatch };
