import { type RunView, runById } from '../../app/autopilot.ts';
import type { Context } from '../../app/context.ts';
import type { DebateOutcome } from '../../app/debate.ts';
import { attachJob, cancelJob, findJob } from '../../app/jobs.ts';
import { verdictText } from '../../core/debate/result.ts';
import type { JobOutcome } from '../../core/job.ts';
import { count, paragraphs } from '../../core/text.ts';
import { pipelineViews } from '../implementation-view.ts';
import { cost, print, report, say, showEnding } from '../output.ts';
import { progressView } from '../progress.ts';
import { graphTable, renderRun } from '../run-view.ts';

export interface FollowOptions {
  json?: boolean;
  detach?: boolean;
}

const INTERRUPTED = 130;

function renderDebate({ summary, turns }: DebateOutcome): string {
  const { warnings, positions, web_search: search, usage } = summary;
  const moves = positions.map(({ provider, first, text, changed, why_changed }) =>
    changed
      ? `  ${provider}: ${text}\n    at first: ${first}${why_changed ? `\n    moved by: ${why_changed}` : ''}`
      : `  ${provider}: ${text}`,
  );
  const sources = search.citations.map(({ title, url }) => `  ${title} ${url}`);
  const tokens = `${usage.estimate ? 'about ' : ''}${usage.input_tokens_by_round.join(' + ')} tokens sent by round`;
  say(`${count(usage.model_calls, 'call')}, ${tokens}, cost ${cost(usage)}`);
  return paragraphs(
    warnings.map((warning) => `NOTE: ${warning}`).join('\n'),
    ...turns.map(({ round, provider, text }) => `--- Round ${round} / ${provider} ---\n${text}`),
    moves.length > 0 && `Positions:\n${moves.join('\n')}`,
    Object.keys(search.searches_by_provider).length > 0 &&
      [`Web search: on for ${search.models_with_search} of ${search.models_total} models`, ...sources].join('\n'),
    summary.final_answer && verdictText(summary),
  ).trimEnd();
}

function showRun(run: RunView, options: FollowOptions): void {
  report(options, run, renderRun);
  if (run.reason) say(`error: ${run.reason}`);
  if (run.status !== 'completed' && run.status !== 'planned') process.exitCode = 1;
}

function showDebate(id: string, outcome: JobOutcome, options: FollowOptions): void {
  const result = outcome.result as DebateOutcome | undefined;
  if (result) {
    report(options, result.summary, () => renderDebate(result));
    say(`transcript: ${result.summary.transcript_path}`);
  }
  showEnding(id, outcome);
}

const VIEWS = { debate: showDebate, ...pipelineViews };

/** Shows a job's progress and then its result. Ctrl-C cancels a debate that this command started, and leaves any other job running. */
export async function follow(
  context: Context,
  given: string,
  options: FollowOptions,
  { cancelOnInterrupt = false } = {},
): Promise<void> {
  const { id, kind } = findJob(context, given);
  const howToReturn = `Job ${id} goes on. Follow it with "e3d-pilot jobs attach ${id}", or stop it with "e3d-pilot jobs cancel ${id}".`;
  if (options.detach) {
    say(howToReturn);
    return options.json ? report(options, { job_id: id }, String) : print(id);
  }
  const interrupt = new AbortController();
  process.once('SIGINT', () => interrupt.abort());
  say(`job: ${id}`);
  const view = progressView(kind === 'autopilot' ? (rows) => graphTable(runById(context, id), rows) : undefined);
  try {
    const outcome = await attachJob(context, id, { onProgress: view.onProgress, signal: interrupt.signal }).finally(
      view.close,
    );
    if (kind === 'autopilot') showRun(runById(context, id), options);
    else VIEWS[kind](id, outcome, options);
  } catch (error) {
    if (!interrupt.signal.aborted) throw error;
    say(cancelOnInterrupt ? `Job ${id} ${(await cancelJob(context, id)).state}.` : howToReturn);
    process.exitCode = INTERRUPTED;
  }
}
