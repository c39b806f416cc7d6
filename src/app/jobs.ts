import { existsSync } from 'node:fs';
import { UserError } from '../core/errors.ts';
import type { JobOutcome } from '../core/job.ts';
import { Engine } from '../engine/engine.ts';
import { catalogOf, type JobSummary, summarise } from '../jobs/catalog.ts';
import { type Following, followJob } from '../jobs/follow.ts';
import { Job } from '../jobs/job.ts';
import { awaitsSignal, discardJob, isAccepted, liveJobs } from '../jobs/registry.ts';
import { homePath } from '../system/home.ts';
import type { Context } from './context.ts';
import { cancelFleetPaused } from './fleet-resume.ts';
import { cancelPaused } from './resume.ts';

export type { JobSummary };

export function jobById({ env }: Context, given: string): Job {
  const home = homePath(env);
  const exact = new Job(home, given);
  if (/^[\w-]+$/.test(given) && isAccepted(exact)) return exact;
  const matches = catalogOf(home).filter(({ id }) => given !== '' && id.startsWith(given));
  if (matches.length > 1) throw new UserError(`"${given}" matches ${matches.length} jobs. Give more of the id.`);
  if (!matches[0]) throw new UserError(`There is no job "${given}". See "e3d-pilot jobs list".`);
  const { id, state } = matches[0];
  if (state === 'unsent')
    throw new UserError(`Job ${id} waits for its printed signal. Send that, or run "e3d-pilot jobs cancel ${id}".`);
  return new Job(home, id);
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
  const jobs = catalogOf(homePath(context.env));
  if (jobs.some(({ state }) => state === 'running')) await context.keepEngineUp();
  return jobs;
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

/** Drops a job that waits for its printed signal, and its keys, so that the signal is refused. */
export function withdrawJob({ env }: Context, id: string): JobSummary | undefined {
  const job = liveJobs(homePath(env)).find((live) => live.id === id && awaitsSignal(live));
  if (!job) return undefined;
  const summary = summarise(job);
  discardJob(job);
  return { ...summary, state: 'cancelled' };
}

/** Cancels the job and waits until nothing of it runs any more. */
export async function cancelJob(context: Context, id: string): Promise<JobSummary> {
  const job = jobById(context, id);
  requireOwnEngine(context, job);
  const { kind, repo, fleet, idea_id = '' } = job.record;
  if (kind === 'implement' && job.outcome()?.state === 'paused') await cancelPaused(context, { repo, id: idea_id });
  if (kind === 'fleetImplement' && job.outcome()?.state === 'paused')
    await cancelFleetPaused(context, { fleet, id: idea_id });
  if (!job.outcome()) await (await context.session()).cancelJob(job);
  await attachJob(context, job.id);
  return summarise(job);
}
