import { coderOf } from '../core/config.ts';
import { rootMessage, UserError } from '../core/errors.ts';
import { isSampling, SAMPLING } from '../core/mcp/sampling.ts';
import { mcpSettings } from '../core/mcp/settings.ts';
import type { Access } from '../core/provider-spec.ts';
import { count } from '../core/text.ts';
import { assignTicket, dropTicket, type Ticket, takeTicket } from '../spend/admission.ts';
import { allowanceOf } from '../spend/estimate.ts';
import { openHome } from '../system/home.ts';
import type { CallerContext } from './caller.ts';
import { requireVouchedConfig } from './caller-config.ts';
import { validateConfig } from './config.ts';
import type { Context } from './context.ts';
import { checkCanStart } from './new-job.ts';

export const holdFor = (calls: number, access: Access): Ticket['hold'] => ({
  calls,
  tokens: calls * allowanceOf(access),
});

/** Whether a caller could run the pipeline here. A bad config is an answer, and no error. */
export async function checkConfig(context: Context, repo: string) {
  try {
    const { path, config, warnings: obstacles } = await validateConfig(context, { repo });
    await requireVouchedConfig(context, repo).catch((error) => obstacles.push(rootMessage(error)));
    const samples = [...config.providers.negotiate, ...config.providers.review].some(isSampling);
    const caveat = `${SAMPLING} judges from the prompt alone, cannot read the repository, and is lost if the editor stops.`;
    return {
      valid: true,
      message: `config valid: ${path}`,
      warnings: samples ? [...obstacles, caveat] : obstacles,
      execute_backend: coderOf(config),
      ready_to_execute: obstacles.length === 0,
    };
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    const { message } = error;
    const warnings = message.includes(SAMPLING) ? [`${SAMPLING} can only debate, negotiate and review.`] : [];
    return { valid: false, message, warnings, execute_backend: null, ready_to_execute: false };
  }
}

type JobClaim = Pick<Ticket, 'hold' | 'usedBefore'> & { repo: string };

function ticketFor({ env, profile }: CallerContext, claim: JobClaim): Promise<Ticket> {
  return takeTicket(openHome(env), profile.caller, claim, (ahead) => {
    const jobs = ahead.filter(({ repo }) => repo);
    const rival = jobs.find(({ repo }) => repo === claim.repo);
    if (rival) {
      throw new UserError(
        `Nothing was started: ${rival.job ? `job ${rival.job}` : 'another job'} is already running in this repository, which has one job at a time. Wait for it with e3d_pilot_job_status.`,
      );
    }
    if (jobs.length >= mcpSettings.maxJobs.read(env)) {
      throw new UserError(
        `Nothing was started: the server is at its cap, with ${count(jobs.length, 'job')} running. Wait, or raise ${mcpSettings.maxJobs.name}.`,
      );
    }
  });
}

/** Throws what would refuse the job now, so that the person is not asked about it in vain. */
export async function checkAdmission(context: CallerContext, claim: JobClaim): Promise<void> {
  await requireVouchedConfig(context, claim.repo);
  checkCanStart(context, 1);
  dropTicket(openHome(context.env), await ticketFor(context, claim));
}

/**
 * Starts a repository job for a caller, under the server's caps. `start` gets a context that carries the job's deadline,
 * and returns the job's id. If it throws, nothing stays reserved.
 */
export async function admitJob(
  context: CallerContext,
  claim: JobClaim,
  start: (context: CallerContext) => Promise<string>,
): Promise<string> {
  const { env, profile } = context;
  const requireUntouched = await requireVouchedConfig(context, claim.repo);
  const [home, ticket] = [openHome(env), await ticketFor(context, claim)];
  const caller = { ...profile.caller, deadline: Date.now() + mcpSettings.jobTimeout.read(env) * 1000 };
  // A job reads the config for itself, and then either is made or goes to the engine.
  const watched = { onJob: requireUntouched, session: () => context.session().finally(requireUntouched) };
  try {
    const job = await start({ ...context, ...watched, profile: { ...profile, caller } });
    assignTicket(home, ticket, job);
    return job;
  } catch (error) {
    dropTicket(home, ticket);
    throw error;
  }
}
