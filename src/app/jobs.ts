import { existsSync } from 'node:fs';
import { UserError } from '../core/errors.ts';
import type { JobOutcome, JobRecord } from '../core/job.ts';
import { Engine } from '../engine/engine.ts';

import { type Following, followJob } from '../jobs/follow.ts';
import { Job } from '../jobs/job.ts';
import { acceptedJobs, isAccepted } from '../jobs/registry.ts';
import { homePath } from '../system/home.ts';
import type { Context } from './context.ts';
import { cancelPaused } from './resume.ts';

export interface JobSummary extends Omit<JobRecord, 'schema' | 'summary'> {
  state: JobOutcome['state'] | 'running';
  reason: string | null;
  finished_at: string | null;
}

function summarise(job: Job): JobSummary {
  const { schema, summary, ...record } = job.record;
  const outcome = job.outcome();
  return {
    ...record,
    state: outcome?.state ?? 'running',
    reason: outcome?.reason ?? null,
    finished_at: outcome?.finished_at ?? null,
  };
}

export function jobById({ env }: Context, given: string): Job {
  const exact = new Job(homePath(env), given);
  if (/^[\w-]+$/.test(given) && isAccepted(exact)) return exact;
  const matches = acceptedJobs(homePath(env)).filter(({ id }) => given !== '' && id.startsWith(given));
  if (matches.length > 1) throw new UserError(`"${given}" matches ${matches.length} jobs. Give more of the id.`);
  if (!matches[0]) throw new UserError(`There is no job "${given}". See "e3d-pilot jobs list".`);
  return matches[0];
}

/** Throws if the job is live on another Temporal than the one that this shell points to. */
export function requireOwnEngine({ env }: Context, job: Job): void {
  if (!job.outcome() && existsSync(job.accessFile) && job.access.engine !== new Engine(env).name) {
    throw new UserError(
      `Job ${job.id} runs on another Temporal. Set TEMPORAL_ADDRESS and TEMPORAL_NAMESPACE as they were when it started.`,
    );
  }
}

export const findJob = (context: Context, id: string): JobSummary => summarise(jobById(context, id));

/** Newest first. If any job is unfinished, the engine is started so that it goes on. */
export async function listJobs(context: Context): Promise<JobSummary[]> {
  const jobs = acceptedJobs(homePath(context.env)).map(summarise);
  if (jobs.some(({ state }) => state === 'running')) await context.keepEngineUp();
  return jobs.sort((one, other) => other.created_at.localeCompare(one.created_at));
}

/** Waits for the job to end, restarting any part of the engine that dies meanwhile. */
export async function attachJob<Result>(
  context: Context,
  id: string,
  following: Following = {},
): Promise<JobOutcome<Result>> {
  const job = jobById(context, id);
  requireOwnEngine(context, job);
  if (!job.outcome()) await context.keepEngineUp();
  return followJob(job, following, context.keepEngineUp);
}

/** Cancels the job and waits until nothing of it runs any more. */
export async function cancelJob(context: Context, id: string): Promise<JobSummary> {
  const job = jobById(context, id);
  requireOwnEngine(context, job);
  const { kind, repo, idea_id = '' } = job.record;
  if (kind === 'implement' && job.outcome()?.state === 'paused') await cancelPaused(context, { repo, id: idea_id });
  if (!job.outcome()) await (await context.session()).cancelJob(job);
  await attachJob(context, job.id);
  return summarise(job);
}
