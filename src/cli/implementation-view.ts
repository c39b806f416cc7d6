import type { ImplementResult } from '../app/implementation.ts';
import type { MergeResult } from '../app/merge.ts';
import type { Waiting } from '../app/plan.ts';
import { pullName, shortSha } from '../core/ideas/pull.ts';
import type { JobOutcome } from '../core/job.ts';
import { count, paragraphs } from '../core/text.ts';
import { cost, fields, report, say, showEnding } from './output.ts';

export interface ViewOptions {
  json?: boolean;
  /** Set under `run`, whose exit status names the gate that stopped it. */
  run?: { front?: object };
}

const RUN_STATUS: Record<NonNullable<ImplementResult['gate']>, number> = {
  'too-large': 0,
  'negotiation-deadlock': 3,
  'negotiator-unavailable': 3,
  'protected-path-conflict': 4,
  'diff-ceiling-exceeded': 4,
  'guard-stopped': 4,
  'verify-failed': 5,
  'reviewer-verdict-blocked': 6,
  'reviewer-unavailable-blocked': 6,
};

export function renderWaiting({ for: need, before, objections, spec_file, resume }: Waiting): string {
  const heading = {
    'go-ahead': `It waits for your go-ahead before ${before}.`,
    agreement: 'It waits for you to settle these objections. Edit the spec, or resume with --guidance "...".',
    verdict: 'It waits for you, since a reviewer gave no verdict. Resuming asks that one again.',
    budget: `It waits before ${before} for room under a daily cap. Then "resume" or "implement-approved" takes it up.`,
  }[need];
  return paragraphs(
    [heading, ...objections.map((objection) => `  ${objection}`)].join('\n'),
    fields({ Spec: spec_file, Next: resume }),
  ).trimEnd();
}

function nextStep({
  idea_id,
  run_id,
  status,
  stage,
  gate,
  pr_url,
  actual_start_sha,
  reviewed_sha = '',
}: ImplementResult): string {
  if (gate === 'too-large') return 'Propose a smaller idea, or raise max_diff_files and max_diff_lines.';
  if (status === 'failed') return `e3d-pilot ideas repair-run ${idea_id} --run-id ${run_id} --from-stage ${stage}`;
  const review = pr_url ? 'review it' : `git diff ${shortSha(actual_start_sha)} ${shortSha(reviewed_sha)}`;
  return `${review}, then e3d-pilot ideas approve-merge ${idea_id}`;
}

function renderImplementation(result: ImplementResult): string {
  const { idea_id, branch, usage, waiting, unchanged } = result;
  if (result.failure_output) say(result.failure_output);
  const standing = waiting
    ? 'is paused'
    : unchanged
      ? 'needed no change'
      : branch
        ? 'is implemented'
        : 'was not implemented';
  const facts = fields({
    Idea: `${idea_id} ${standing}`,
    Branch: branch,
    'Pull request': result.pr_url,
    Change:
      branch &&
      `${count(result.changed_file_count, 'file')}, ${count(result.changed_lines, 'line')}, ${count(result.commit_shas.length, 'commit')}`,
    Verified: branch && result.verification.map(({ command }) => command).join(', '),
    Skipped: branch && result.skipped_reviewers?.join(', '),
    'Work kept': result.saved_refs?.join(' '),
    Models: `${count(usage.calls, 'call')}, cost ${cost(usage)}`,
    Files: result.run_dir,
    Next: !waiting && !unchanged && nextStep(result),
  });
  return paragraphs(facts, waiting && renderWaiting(waiting)).trimEnd();
}

function showImplementation(id: string, outcome: JobOutcome, options: ViewOptions): void {
  const result = outcome.result as ImplementResult | undefined;
  for (const warning of result?.warnings ?? []) say(warning);
  if (result) report(options, { ...options.run?.front, ...result }, renderImplementation);
  if (result?.waiting?.for === 'go-ahead') return;
  showEnding(id, outcome);
  if (options.run && result?.gate) process.exitCode = RUN_STATUS[result.gate];
}

function showMerge(id: string, outcome: JobOutcome, options: ViewOptions): void {
  const result = outcome.result as MergeResult | undefined;
  for (const warning of result?.warnings ?? []) say(warning);
  if (result && (options.json || outcome.state === 'succeeded')) {
    const { idea_id, base_branch, merge_sha } = result;
    report(
      options,
      result,
      () =>
        `${idea_id}: ${pullName(result)} is merged into ${base_branch}${merge_sha ? ` as ${shortSha(merge_sha)}` : ''}.`,
    );
  }
  showEnding(id, outcome);
}

/** How the pipeline's jobs are shown when they end. */
export const pipelineViews = { implement: showImplementation, merge: showMerge };
