import { rootMessage } from '../core/errors.ts';
import { changedLines } from '../core/guards.ts';
import type { ImplementationTarget } from '../core/ideas/types.ts';
import type { Ending } from '../core/job.ts';
import { nameOfStage, type RunRecord, type StageName } from '../core/run.ts';
import { tail, timestamp } from '../core/text.ts';
import { detailOf } from '../executor/commands.ts';
import { commitsOf, headOf } from '../executor/landed.ts';
import { stateOf, tasksOf } from '../executor/state.ts';
import { pruneSavedRefs, tearDown } from '../executor/teardown.ts';
import { repositoryOf } from '../executor/worktrees.ts';
import { changesBetween } from '../git/changes.ts';
import { closeJob } from '../jobs/close.ts';
import type { Job } from '../jobs/job.ts';
import { workspaceOf } from '../jobs/workspace.ts';
import { runFolder } from '../ledger/layout.ts';
import { jobTally } from '../spend/governor.ts';
import { type Totals, totalsOf } from '../spend/report.ts';
import { announce } from './announce.ts';
import { recordOutcome } from './outcome.ts';
import { hookSetback, publicationOf } from './publish.ts';
import { recordOf, requestOf } from './request.ts';
import { showFiles, writeRunFiles } from './run-files.ts';
import { NO_CHANGE } from './stages.ts';
import { type GateName, gateOf, openObjections, signalsOf, type Waiting, waitingOf } from './standing.ts';

export interface ImplementResult extends Omit<ImplementationTarget, 'status'> {
  idea_id: string;
  status: ImplementationTarget['status'] | 'waiting';
  /** The stage that it reached. */
  stage: StageName;
  gate?: GateName;
  waiting?: Waiting;
  /** Set when a follow-up found nothing to change. */
  unchanged?: true;
  run_dir: string;
  /** The end of what the failing command printed. It is kept out of the ledger, which is committed. */
  failure_output?: string;
  warnings: string[];
  usage: Totals;
}

async function describeRun(job: Job, record: RunRecord): Promise<ImplementationTarget> {
  const { repo, baseSha } = workspaceOf(job);
  const { baseBranch, skippedReviewers } = requestOf(job);
  const { pull, changes = await changesBetween(repositoryOf(job), baseSha, headOf(job)) } = publicationOf(job) ?? {};
  const judged = record.judgements.at(-1);
  return {
    repo,
    role: 'primary',
    run_id: job.id,
    status: pull ? 'succeeded' : 'failed',
    approved_base_sha: baseSha,
    actual_start_sha: baseSha,
    base_branch: baseBranch,
    branch: pull?.branch ?? null,
    worktree: null,
    commit_shas: commitsOf(job).map(({ commit }) => commit),
    changed_files: changes.map(({ path }) => path),
    changed_file_count: changes.length,
    changed_lines: changedLines(changes),
    verification: judged ? JSON.parse(job.redact(job.read(judged.verification.results))) : [],
    review_outcome: judged ? (record.stage === 'publish' ? 'passed' : 'failed') : null,
    reviewed_sha: record.stage === 'publish' ? judged?.head : undefined,
    skipped_reviewers: skippedReviewers,
    publish_backend: pull?.publish_backend ?? null,
    pr_url: pull?.pr_url ?? null,
    pr_number: pull?.pr_number ?? null,
    final_pr_head_sha: pull?.head_sha ?? null,
  };
}

function failureOutput(job: Job, { stage, setback, judgements }: RunRecord): string | undefined {
  if (stage === 'publish') return detailOf(job, hookSetback(job));
  const stuck = tasksOf(job)
    .map(({ id }) => stateOf(job, id))
    .find(({ status, halted }) => status === 'failed' || halted);
  return detailOf(job, setback ?? stuck?.halted ?? stuck?.setback ?? judgements.at(-1)?.verification.setback);
}

async function conclude(job: Job, ending: Ending, record: RunRecord): Promise<Ending & { result: ImplementResult }> {
  const { ideaId, revision } = requestOf(job);
  const published = publicationOf(job);
  // What has been published is a fact, however the workflow ended just afterwards.
  const state = published ? 'succeeded' : ending.state;
  const warnings = [...(published?.warnings ?? []), ...(published?.attention ? [published.attention] : [])];
  await tearDown(job).catch((error) => warnings.push(`Its worktrees were left in place: ${rootMessage(error)}`));
  const [target, savedRefs] = await Promise.all([describeRun(job, record), pruneSavedRefs(job, () => !published)]);
  const waiting = state === 'paused' ? waitingOf(job, record) : undefined;
  const gate = state === 'failed' || waiting ? gateOf(record, ending.reason ?? '') : undefined;
  if (!published && !waiting) {
    const reason = job.redact(
      [`${ending.reason?.replace(/\.$/, '') ?? 'it was cancelled'}.`, ...openObjections(job, record)].join(' '),
    );
    Object.assign(target, { failure: { stage: record.stage, reason: tail(reason, 8000) }, saved_refs: savedRefs });
  }
  writeRunFiles(job, record);
  if (waiting) showFiles(job, { 'paused-before.txt': `${waiting.before}\t${timestamp()}\n` });
  await recordOutcome(job, signalsOf(job, record, gate), waiting ? undefined : target);

  const unchanged = (revision?.causes && ending.reason === NO_CHANGE) || undefined;
  warnings.push(...(await announce(job, { published, waiting, reason: ending.reason })));
  const result: ImplementResult = {
    idea_id: ideaId,
    ...target,
    ...(waiting && { status: 'waiting' }),
    stage: nameOfStage(record.stage),
    gate,
    waiting,
    unchanged,
    run_dir: runFolder(target.repo, job.id),
    failure_output: target.failure && failureOutput(job, record),
    warnings: warnings.map((warning) => job.redact(warning)),
    usage: totalsOf(jobTally(job).rows.values()),
  };
  if (published || unchanged) return { state: 'succeeded', result };
  return { state, reason: target.failure ? `${record.stage}: ${target.failure.reason}` : ending.reason, result };
}

/** Brings a run to rest, whether it has published, failed or come to need a person. */
export function closeImplementation(job: Job, ending: Ending, reached?: RunRecord): Promise<Ending> {
  return closeJob(job, ending, () => conclude(job, ending, reached ?? recordOf(job)));
}
