import { type RunView, runById } from '../../app/autopilot.ts';
import type { Context } from '../../app/context.ts';
import { attachJob, cancelJob, findJob, type JobSummary } from '../../app/jobs.ts';
import type { JobOutcome } from '../../core/job.ts';
import { showDebate } from '../debate-view.ts';
import { showDedup, showDiscovery } from '../discovery-view.ts';
import { fleetViews } from '../fleet-view.ts';
import { pipelineViews } from '../implementation-view.ts';
import { fields, report, say } from '../output.ts';
import { progressView } from '../progress.ts';
import { graphTable, renderRun } from '../run-view.ts';

export interface FollowOptions {
  json?: boolean;
  detach?: boolean;
}

export const INTERRUPTED = 130;

function showRun(run: RunView, options: FollowOptions): void {
  report(options, run, renderRun);
  if (run.reason) say(`error: ${run.reason}`);
  if (run.status !== 'completed' && run.status !== 'planned') process.exitCode = 1;
}

const showOrder = (id: string, { state, result }: JobOutcome, options: FollowOptions): void =>
  report(options, { job_id: id, state, ...(result as object) }, fields);

const VIEWS = {
  debate: showDebate,
  discovery: showDiscovery,
  dedup: showDedup,
  hosted: showOrder,
  ...pipelineViews,
  ...fleetViews,
};

/** Shows how a job ended on another host, which gives an autopilot run's view as its result. */
export function showShared({ id, kind }: JobSummary, outcome: JobOutcome, options: FollowOptions): void {
  if (kind === 'autopilot') showRun(outcome.result as RunView, options);
  else VIEWS[kind](id, outcome, options);
}

const howToReturn = (id: string): string =>
  `Job ${id} goes on. Follow it with "e3d-pilot jobs attach ${id}", or stop it with "e3d-pilot jobs cancel ${id}".`;

/** Tells a user who does not wait how to find the job. `more` goes into the JSON. */
export function showDetached(id: string, options: FollowOptions, more: object = {}): void {
  say(howToReturn(id));
  report(options, { ...more, job_id: id }, () => id);
}

/** Shows a job's progress until it ends. After Ctrl-C there is no outcome, and the job goes on unless `cancelOnInterrupt`. */
export async function watch<Result>(
  context: Context,
  id: string,
  { cancelOnInterrupt = false, panel }: { cancelOnInterrupt?: boolean; panel?: (rows: number) => string } = {},
): Promise<JobOutcome<Result> | undefined> {
  const interrupt = new AbortController();
  const abort = (): void => interrupt.abort();
  process.once('SIGINT', abort);
  say(`job: ${id}`);
  const view = progressView(panel);
  try {
    return await attachJob<Result>(context, id, { onProgress: view.onProgress, signal: interrupt.signal }).finally(
      view.close,
    );
  } catch (error) {
    if (!interrupt.signal.aborted) throw error;
    say(cancelOnInterrupt ? `Job ${id} ${(await cancelJob(context, id)).state}.` : howToReturn(id));
    process.exitCode = INTERRUPTED;
    return undefined;
  } finally {
    process.off('SIGINT', abort);
  }
}

/** Shows a job's progress and then its result. Ctrl-C cancels a debate that this command started, and leaves any other job running. */
export async function follow(
  context: Context,
  given: string,
  options: FollowOptions,
  { cancelOnInterrupt = false } = {},
): Promise<void> {
  const { id, kind } = findJob(context, given);
  if (options.detach) return showDetached(id, options);
  const panel = kind === 'autopilot' ? (rows: number) => graphTable(runById(context, id), rows) : undefined;
  const outcome = await watch(context, id, { cancelOnInterrupt, panel });
  if (!outcome) return;
  if (kind === 'autopilot') showRun(runById(context, id), options);
  else VIEWS[kind](id, outcome, options);
}
