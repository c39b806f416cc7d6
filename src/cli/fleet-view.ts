import type { FleetIdea, FleetResult } from '../app/fleet-ideas.ts';
import type { OpenPull } from '../app/fleet-pulls.ts';
import { type BatchResult, lastName, TURN_STATES } from '../core/fleet/batch.ts';
import { ideasCommand } from '../core/fleet/names.ts';
import type { Readiness } from '../core/fleet/training.ts';
import { pullName, shortSha } from '../core/ideas/pull.ts';
import type { JobOutcome } from '../core/job.ts';
import { count, oneLine, paragraphs } from '../core/text.ts';
import { renderIdea } from './idea-view.ts';
import { renderWaiting } from './implementation-view.ts';
import { cost, fields, report, say, showEnding, table } from './output.ts';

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

const NEXT_VERB: Record<string, string> = {
  implemented: 'approve-merge',
  implementation_failed: 'implement',
  changes_requested: 'implement',
  approved_for_merge: 'merge',
  partially_merged: 'merge',
  merge_failed: 'approve-merge',
};

function renderTargets({ idea_id, fleet, status, targets, usage, waiting }: FleetResult): string {
  const rows = targets.map(({ repo, status = '', branch, pr_url = null, merge_sha, member_idea_id, unchanged }) => [
    `  ${lastName(repo)}`,
    unchanged ? 'unchanged' : status.replace('_', ' '),
    member_idea_id ?? '',
    `${branch ? pullName({ pr_url, branch }) : ''}${merge_sha ? ` as ${shortSha(merge_sha)}` : ''}`,
  ]);
  return paragraphs(
    `${idea_id} is ${waiting ? 'paused' : status}.\n${table(rows)}`,
    fields({
      Models: usage && `${count(usage.calls, 'call')}, cost ${cost(usage)}`,
      Next: NEXT_VERB[status] && `${ideasCommand(fleet)} ${NEXT_VERB[status]} ${idea_id}`,
    }),
    waiting && renderWaiting(waiting),
  ).trimEnd();
}

function showTargets(id: string, outcome: JobOutcome, options: { json?: boolean }): void {
  const result = outcome.result as FleetResult | undefined;
  for (const warning of result?.warnings ?? []) say(warning);
  if (result) report(options, result, renderTargets);
  if (result?.waiting?.for !== 'go-ahead') showEnding(id, outcome);
}

/** How a fleet's jobs are shown when they end. */
export const fleetViews = { batch: showBatch, fleetImplement: showTargets, fleetMerge: showTargets };

export function renderFleetIdea(idea: FleetIdea): string {
  const rows = idea.targets.map(({ name, base_sha, member_idea_id, status, pull }) => [
    name,
    base_sha ? shortSha(base_sha) : '-',
    member_idea_id ?? '-',
    status ?? '-',
    pull ? `${pullName(pull)} at ${shortSha(pull.head_sha)}` : '-',
  ]);
  return renderIdea(idea, table([['TARGET', 'BASE', 'MEMBER', 'STATUS', 'PULL REQUEST'], ...rows]));
}

export function renderPulls(pulls: OpenPull[]): string {
  if (pulls.length === 0) return 'No pull request is open.';
  const rows = pulls.map(({ name, pr_number, pr_url, is_draft, title, scores, idea_id, fleet_idea_id }) => [
    name,
    pr_number === null ? '-' : `#${pr_number}`,
    is_draft ? 'DRAFT' : pr_url ? 'OPEN' : 'LOCAL',
    oneLine(title, 50),
    ...[scores?.attraction, scores?.retention, scores?.effort].map((score) => oneLine(String(score ?? '-'), 10)),
    fleet_idea_id ? `part of ${fleet_idea_id}` : (idea_id ?? '-'),
  ]);
  const [heading = '', ...lines] = table([['repo', 'PR', 'state', 'idea', 'A', 'R', 'effort', 'id'], ...rows]).split(
    '\n',
  );
  return [heading, ...pulls.flatMap((pull, index) => [lines[index], `  └─ ${pullName(pull)}`])].join('\n');
}

export function renderReadiness({ ready, unmet_thresholds, training_config, counts }: Readiness): string {
  const unmet = unmet_thresholds.map((name) => `${name} (${training_config[name as keyof typeof training_config]})`);
  const rows = Object.entries(counts).map(([name, ideas]) => [name, String(ideas)]);
  return paragraphs(table(rows), ready ? 'Ready.' : `Not ready. Unmet: ${unmet.join(', ')}.`).trimEnd();
}
