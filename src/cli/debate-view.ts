import type { DebateOutcome, DebatePreview } from '../app/debate.ts';
import { verdictText } from '../core/debate/result.ts';
import type { JobOutcome } from '../core/job.ts';
import { count, dollars, paragraphs } from '../core/text.ts';
import { cost, report, say, showEnding, table } from './output.ts';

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

export function showDebate(id: string, outcome: JobOutcome, options: { json?: boolean }): void {
  const result = outcome.result as DebateOutcome | undefined;
  if (result) {
    report(options, result.summary, () => renderDebate(result));
    say(`transcript: ${result.summary.transcript_path}`);
  }
  showEnding(id, outcome);
}

export function renderPreview({ seats, synthesizer, most_calls }: DebatePreview): string {
  const rows = seats.map(({ provider, kind, model, searches, first_call_usd: usd }) => [
    ...[provider, kind, model ?? 'its own choice', searches ? 'yes' : 'no'],
    usd === null ? 'unknown' : `about ${dollars(usd)}`,
  ]);
  return paragraphs(
    table([['SEAT', 'KIND', 'MODEL', 'SEARCHES', 'FIRST CALL'], ...rows]),
    `Dry run: no model was called. The debate would make up to ${most_calls} calls, not counting retries, and ${synthesizer} would synthesize.`,
  ).trimEnd();
}
