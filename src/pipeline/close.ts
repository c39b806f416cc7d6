import { parseReview } from '../core/asks/execute.ts';
import { parseNegotiation } from '../core/asks/pipeline.ts';
import { rootMessage } from '../core/errors.ts';
import { changedLines } from '../core/guards.ts';
import type { ImplementationTarget } from '../core/ideas/types.ts';
import type { Ending } from '../core/job.ts';
import type { RunRecord } from '../core/run.ts';
import { count, oneLine, paragraphs, tail } from '../core/text.ts';
import { detailOf } from '../executor/commands.ts';
import { branchOf, commitsOf, headOf } from '../executor/landed.ts';
import { stateOf, tasksOf } from '../executor/state.ts';
import { pruneSavedRefs, tearDown } from '../executor/teardown.ts';
import { repositoryOf } from '../executor/worktrees.ts';
import { changesBetween } from '../git/changes.ts';
import { commitOf } from '../git/repository.ts';
import { closeJob } from '../jobs/close.ts';
import type { Job } from '../jobs/job.ts';
import { workspaceOf, writeRunFile } from '../jobs/workspace.ts';
import { runFolder } from '../ledger/layout.ts';
import { jobTally } from '../spend/governor.ts';
import { type Totals, totalsOf } from '../spend/report.ts';
import { recordOutcome } from './outcome.ts';
import { RUN_RECORD, writeRunFiles } from './run-files.ts';
import { requestOf, requireApproval } from './stages.ts';

export interface ImplementResult extends ImplementationTarget {
  idea_id: string;
  run_dir: string;
  /** The end of what the failing command printed. It is kept out of the ledger, which is committed. */
  failure_output?: string;
  usage: Totals;
}

/** The branch appears only here, at the very commit that was verified and reviewed. */
async function publish(job: Job, head: string): Promise<void> {
  const { git } = repositoryOf(job);
  const ref = `refs/heads/${branchOf(job)}`;
  if ((await commitOf(git, ref)) === head) return;
  await requireApproval(job, { mayBeAway: true });
  await git(['update-ref', '-m', 'e3d-pilot: publish', ref, head, '']);
}

/** The reasons of those who stopped the run. They are model text, so they stay out of workflow history. */
function objections(job: Job, { stage, negotiation, reviews }: RunRecord): string[] {
  const opinions = { negotiate: negotiation.at(-1)?.opinions, review: reviews }[stage as string] ?? [];
  const parse = stage === 'review' ? parseReview : parseNegotiation;
  return opinions
    .filter(({ approved }) => !approved)
    .map(({ provider, reply }) => `${provider}: ${oneLine(parse(job.read(reply)).reason, 600)}`);
}

async function describeRun(
  job: Job,
  record: RunRecord,
  failure: string | undefined,
  savedRefs: string[],
): Promise<ImplementationTarget> {
  const { repo, baseSha } = workspaceOf(job);
  const head = headOf(job);
  const changes = await changesBetween(repositoryOf(job), baseSha, head);
  const { verification } = record;
  return {
    repo,
    role: 'primary',
    run_id: job.id,
    status: failure ? 'failed' : 'succeeded',
    approved_base_sha: baseSha,
    actual_start_sha: baseSha,
    base_branch: requestOf(job).baseBranch,
    branch: failure ? null : branchOf(job),
    worktree: null,
    commit_shas: commitsOf(job).map(({ commit }) => commit),
    changed_files: changes.map(({ path }) => path),
    changed_file_count: changes.length,
    changed_lines: changedLines(changes),
    verification: verification ? JSON.parse(job.redact(job.read(verification.results))) : [],
    review_outcome: verification ? (failure ? 'failed' : 'passed') : null,
    skipped_reviewers: requestOf(job).skippedReviewers,
    publish_backend: failure ? null : 'local',
    pr_url: null,
    pr_number: null,
    final_pr_head_sha: failure ? null : head,
    ...(failure && { failure: { stage: record.stage, reason: tail(failure, 8000) }, saved_refs: savedRefs }),
  };
}

function summaryOf(job: Job, target: ImplementationTarget, { negotiation, reviews }: RunRecord): string {
  const { title, summary, ideaId, actor } = requestOf(job);
  const facts = [
    `- Idea: ${ideaId}, started by ${actor}`,
    `- Branch: ${target.branch} at ${target.final_pr_head_sha}, from ${target.base_branch}`,
    `- Change: ${count(target.changed_file_count, 'file')}, ${count(target.changed_lines, 'line')}`,
    `- Spec agreed after ${count(negotiation.length, 'round')}`,
    `- Verified by: ${target.verification.map(({ command }) => command).join(', ')}`,
    `- Approved by: ${reviews.map(({ provider }) => provider).join(', ')}`,
  ];
  return paragraphs(`# ${title}`, summary, facts.join('\n'));
}

function failureOutput(job: Job, { setback, verification }: RunRecord): string | undefined {
  const stuck = tasksOf(job)
    .map(({ id }) => stateOf(job, id))
    .find(({ status, halted }) => status === 'failed' || halted);
  return detailOf(job, setback ?? verification?.setback ?? stuck?.halted ?? stuck?.setback);
}

/** Publishes a run that passed, removes its worktrees, and writes its outcome to the ledger. */
export function closeImplementation(job: Job, ending: Ending, reached?: RunRecord): Promise<Ending> {
  return closeJob(job, ending, async () => {
    const record = reached ?? job.find<RunRecord>(RUN_RECORD) ?? { stage: 'draft', negotiation: [], reviews: [] };
    let { state, reason } = ending;
    // A run that passed its last gate is published, even if its workflow was lost just afterwards.
    if (record.stage === 'publish' && record.head && state !== 'cancelled') {
      [state, reason] = await publish(job, record.head).then(
        () => ['succeeded', undefined] as const,
        (error) => ['failed', rootMessage(error)] as const,
      );
    }
    const passed = state === 'succeeded';
    const problems: string[] = [];
    await tearDown(job).catch((error) => problems.push(`Its worktrees were left in place: ${rootMessage(error)}`));
    const savedRefs = await pruneSavedRefs(job, () => !passed);
    const failure = passed
      ? undefined
      : job.redact([`${reason ?? 'it was cancelled'}.`, ...objections(job, record), ...problems].join(' '));
    const target = await describeRun(job, record, failure, savedRefs);
    await recordOutcome(job, target);
    writeRunFiles(job, record);
    if (passed) writeRunFile(job, 'publish-summary.md', summaryOf(job, target, record));
    const usage = totalsOf(jobTally(job).rows.values());
    const result: ImplementResult = {
      idea_id: requestOf(job).ideaId,
      ...target,
      run_dir: runFolder(target.repo, job.id),
      failure_output: failureOutput(job, record),
      usage,
    };
    return { state, reason: failure && `${record.stage}: ${failure}`, result };
  });
}
