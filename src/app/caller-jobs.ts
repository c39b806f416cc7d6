import { isDeepStrictEqual } from 'node:util';
import { coderOf, optionalConfigSchema } from '../core/config.ts';
import { rootMessage, UserError } from '../core/errors.ts';
import { isSampling, SAMPLING } from '../core/mcp/sampling.ts';
import { mcpSettings } from '../core/mcp/settings.ts';
import type { Access } from '../core/provider-spec.ts';
import { count } from '../core/text.ts';
import { ask } from '../git/git.ts';
import { STATE_FOLDER } from '../ledger/layout.ts';
import { assignTicket, dropTicket, type Ticket, takeTicket } from '../spend/admission.ts';
import { allowanceOf } from '../spend/estimate.ts';
import { openHome } from '../system/home.ts';
import type { CallerContext } from './caller.ts';
import { loadOptionalConfig, validateConfig } from './config.ts';
import type { Context } from './context.ts';
import { repositoryFor } from './repository.ts';

export const holdFor = (calls: number, access: Access): Ticket['hold'] => ({
  calls,
  tokens: calls * allowanceOf(access),
});

function configIn(text: string) {
  try {
    return optionalConfigSchema.parse(JSON.parse(text));
  } catch {
    return optionalConfigSchema.parse({});
  }
}

/**
 * An editor's model can often edit files where it may not run commands, and the config names commands, guards and
 * vendors. One that was never committed has nothing to be compared with, so only `notify` and `tracking`, which act
 * outside the sandbox, are refused there.
 */
export async function requireCommittedConfig(context: Context, repo: string): Promise<void> {
  const name = `${STATE_FOLDER}/config.json`;
  const { git } = await repositoryFor(context, { repo });
  const text = await ask(git, ['ls-tree', '--name-only', 'HEAD', '--', name]).then(
    (listed) => listed && git(['cat-file', 'blob', `HEAD:${name}`]),
  );
  const [committed, present] = [configIn(text || '{}'), loadOptionalConfig(repo)];
  const keys = (text ? Object.keys({ ...committed, ...present }) : ['notify', 'tracking']) as (keyof typeof present)[];
  const edited = keys.filter((key) => !isDeepStrictEqual(committed[key], present[key]));
  if (edited.length > 0) {
    throw new UserError(
      `${name} has uncommitted changes to "${edited.join('", "')}", which a tool may not put to use. The person should review and commit them.`,
    );
  }
}

/** Whether a caller could run the pipeline here. A bad config is an answer, and no error. */
export async function checkConfig(context: Context, repo: string) {
  try {
    const { path, config, warnings: obstacles } = await validateConfig(context, { repo });
    await requireCommittedConfig(context, repo).catch((error) => obstacles.push(rootMessage(error)));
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

/**
 * Starts a repository job for a caller, under the server's caps. `start` gets a context that carries the job's deadline,
 * and returns the job's id. If it throws, nothing stays reserved.
 */
export async function admitJob(
  context: CallerContext,
  claim: Pick<Ticket, 'hold' | 'usedBefore'> & { repo: string },
  start: (context: CallerContext) => Promise<string>,
): Promise<string> {
  const { env, profile } = context;
  await requireCommittedConfig(context, claim.repo);
  const home = openHome(env);
  const ticket = await takeTicket(home, profile.caller, claim, (ahead) => {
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
  const caller = { ...profile.caller, deadline: Date.now() + mcpSettings.jobTimeout.read(env) * 1000 };
  try {
    const job = await start({ ...context, profile: { ...profile, caller } });
    assignTicket(home, ticket, job);
    return job;
  } catch (error) {
    dropTicket(home, ticket);
    throw error;
  }
}
