import type { CheckResult, DiscoveryResult } from '../app/discovery.ts';
import { lastName } from '../core/fleet/batch.ts';
import { ideasCommand } from '../core/fleet/names.ts';
import type { JobOutcome } from '../core/job.ts';
import { shellLine } from '../core/shell.ts';
import { count, oneLine, paragraphs } from '../core/text.ts';
import { cost, fields, report, say, showEnding, table } from './output.ts';

export function sayChecked({ repeats, warnings }: CheckResult): void {
  for (const warning of warnings) say(`warning: ${warning}`);
  for (const { idea_id, duplicate_of, confidence } of repeats)
    say(`${idea_id} may repeat ${duplicate_of} (confidence ${confidence}). That does not block it.`);
}

export function sayProblems(result: DiscoveryResult): void {
  for (const { stage, provider, reason } of result.absent)
    say(`warning: ${stage} had no answer from ${provider}: ${reason}`);
  sayChecked(result);
}

function candidateTable(candidates: NonNullable<DiscoveryResult['candidates']>): string {
  const isScored = candidates.some(({ scores }) => scores.ensemble !== null);
  const rows = candidates.map(({ idea_id, title, scores, provider, approvable, duplicate, obstacle, repos }) => [
    idea_id ?? 'duplicate',
    ...[...(isScored ? [scores.ensemble] : []), scores.attraction, scores.retention, scores.revenue, scores.effort].map(
      (score) => oneLine(String(score ?? '-'), 10),
    ),
    provider ?? '-',
    `${oneLine(title ?? '(no title)', 80)}${repos?.length ? ` [${repos.map(lastName).join(', ')}]` : ''}${approvable || duplicate ? '' : ` (not approvable: ${obstacle})`}`,
  ]);
  return table([
    ['IDEA', ...(isScored ? ['ENSEMBLE'] : []), 'ATTRACT', 'RETAIN', 'REVENUE', 'EFFORT', 'BY', 'TITLE'],
    ...rows,
  ]);
}

/** `goesOn` leaves the next step to the stages that follow. */
export function renderDiscovery(result: DiscoveryResult, { goesOn = false } = {}): string {
  const { run_id, candidates, selected, idea_id, reason, usage } = result;
  const next = candidates
    ? idea_id && `${ideasCommand(result.fleet)} show ${idea_id}`
    : `e3d-pilot run --stage ideate --run-id ${run_id}`;
  return paragraphs(
    candidates !== null && candidates.length > 0 && candidateTable(candidates),
    fields({
      Run: run_id,
      Ideas: candidates && `${candidates.filter(({ created }) => created).length} new`,
      'selected:': candidates && `${selected ? `${selected}, ${idea_id}` : 'none'}${reason ? `. ${reason}` : ''}`,
      Models: `${count(usage.calls, 'call')}, cost ${cost(usage)}`,
      Files: result.run_dir,
      Next: !goesOn && next,
    }),
  ).trimEnd();
}

export function showDiscovery(id: string, outcome: JobOutcome, options: { json?: boolean }): void {
  const result = outcome.result as DiscoveryResult | undefined;
  const succeeded = outcome.state === 'succeeded';
  if (result && succeeded) sayProblems(result);
  if (result && (succeeded || options.json)) report(options, result, renderDiscovery);
  showEnding(id, outcome);
  if (result && !succeeded)
    say(
      `To go on from its last finished stage: e3d-pilot ${result.fleet ? `fleet discover ${shellLine([result.fleet])}` : 'run --stage all'} --run-id ${result.run_id}`,
    );
}

export function showDedup(id: string, outcome: JobOutcome, options: { json?: boolean }): void {
  const result = outcome.result as CheckResult | undefined;
  if (result) {
    sayChecked(result);
    report(options, result, ({ repeats }) => `${count(repeats.length, 'possible repeat')} noted.`);
  }
  showEnding(id, outcome);
}
