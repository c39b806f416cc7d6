import { UserError } from '../core/errors.ts';
import type { JobKind, JobOutcome } from '../core/job.ts';
import { progressLine } from '../core/mcp/progress.ts';
import { nameOfStage, STAGE_NAMES } from '../core/run.ts';
import type { DiscoveryResult } from '../discovery/close.ts';
import { catalogOf, summarise } from '../jobs/catalog.ts';
import { Job } from '../jobs/job.ts';
import { progressOf } from '../jobs/progress.ts';
import { isAccepted } from '../jobs/registry.ts';
import type { ImplementResult } from '../pipeline/close.ts';
import { recordOf } from '../pipeline/request.ts';
import { homePath } from '../system/home.ts';
import type { Context } from './context.ts';
import { attachJob } from './jobs.ts';
import { artifactsOf } from './named-artifacts.ts';

export const JOB_STATES = ['running', 'waiting_for_human', 'succeeded', 'failed', 'blocked', 'cancelled'] as const;

/** What the result of any kind of job may hold. */
type Result = Partial<Pick<ImplementResult, 'gate' | 'waiting' | 'warnings' | 'failure_output' | 'branch' | 'pr_url'>> &
  Partial<Pick<DiscoveryResult, 'idea_id' | 'candidates'>>;

export interface JobQuery {
  /** A repository's real top folder. No job of another is found. */
  repo: string;
  jobId?: string;
  runId?: string;
}

/** Those that tools start. */
const KINDS: JobKind[] = ['discovery', 'implement', 'autopilot'];

const runIdOf = (job: Job): string => job.record.run_id ?? job.id;

/** With no id: the one that is running, else the latest. */
function findRepoJob({ env }: Context, { repo, jobId, runId }: JobQuery): Job {
  const home = homePath(env);
  const named = jobId !== undefined && /^[\w-]+$/.test(jobId) ? [new Job(home, jobId)].filter(isAccepted) : [];
  const own = (jobId === undefined ? catalogOf(home) : named.map(summarise)).filter(
    ({ id, run_id = id, ...job }) =>
      job.repo === repo && KINDS.includes(job.kind) && job.state !== 'unsent' && run_id === (runId ?? run_id),
  );
  const found = own.find(({ state }) => state === 'running') ?? own[0];
  if (!found) throw new UserError(`${repo} has no such job. Use an id that a tool returned, or none for the latest.`);
  return new Job(home, found.id);
}

function stateOf(outcome: JobOutcome<Result> | undefined): (typeof JOB_STATES)[number] {
  if (!outcome) return 'running';
  if (outcome.state === 'paused') return 'waiting_for_human';
  return outcome.state === 'failed' && outcome.result?.gate ? 'blocked' : outcome.state;
}

function lastStageOf(job: Job, state: string, result: Result): string | null {
  const { kind } = job.record;
  if (kind === 'discovery' && state === 'succeeded') return result.candidates ? 'ideate' : 'discover';
  if (kind !== 'implement') return null;
  const reached = STAGE_NAMES.indexOf(nameOfStage(recordOf(job).stage));
  return STAGE_NAMES[state === 'succeeded' ? reached : reached - 1] ?? null;
}

function describe(job: Job, tailLines: number) {
  const { id, kind, label, created_at, repo = '', idea_id } = job.record;
  const outcome = job.outcome<Result>();
  const { result = {}, reason = null, finished_at = null } = outcome ?? {};
  const state = stateOf(outcome);
  const hasFailed = state === 'failed' || state === 'blocked';
  return {
    ...{ job_id: id, repo, kind, label, state, reason, finished_at },
    run_id: runIdOf(job),
    idea_id: idea_id ?? result.idea_id ?? null,
    exit_code: outcome ? Number(hasFailed || state === 'cancelled') : null,
    started_at: created_at,
    elapsed_sec: Math.max(
      0,
      Math.round(((finished_at ? Date.parse(finished_at) : Date.now()) - Date.parse(created_at)) / 1000),
    ),
    last_completed_stage: lastStageOf(job, state, result),
    paused_before: (state === 'waiting_for_human' && result.waiting?.before) || null,
    failure_detail: hasFailed ? [reason, result.failure_output].filter(Boolean).join('\n') : null,
    branch: result.branch ?? null,
    pr_url: result.pr_url ?? null,
    warnings: [...(result.warnings ?? []), ...(result.waiting?.objections ?? [])],
    artifacts: artifactsOf({ repo, runId: runIdOf(job) }),
    log_tail: progressOf(job).slice(-tailLines).map(progressLine),
  };
}

export type JobStatus = ReturnType<typeof describe>;

/** A job of the repository, as it stands once it has come to rest or `until` aborts. */
export async function jobStatus(
  context: Context,
  query: JobQuery,
  { tailLines = 1, until }: { tailLines?: number; until?: AbortSignal } = {},
): Promise<JobStatus> {
  const job = findRepoJob(context, query);
  if (!job.outcome()) await context.keepEngineUp();
  if (until)
    await attachJob(context, job.id, { signal: until }).catch((error) => until.aborted || Promise.reject(error));
  return describe(job, tailLines);
}
