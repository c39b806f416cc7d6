import { withRunLock } from '../autopilot/current.ts';
import { adoptEdits } from '../autopilot/files.ts';
import { type RunView, runStatus } from '../autopilot/status.ts';
import { UserError } from '../core/errors.ts';
import { JOB_INPUT } from '../core/job.ts';
import {
  type AutopilotInput,
  CONTROL,
  type ControlName,
  type ControlSignal,
  PLANNING_WAIT,
} from '../core/plans/types.ts';
import { WORKSPACE } from '../core/run.ts';
import { type Control, POLICY } from '../core/task-graph.ts';
import { policyOf, stateOf, tasksOf, updateState } from '../executor/state.ts';
import type { Repository } from '../git/repository.ts';
import type { Job } from '../jobs/job.ts';
import { reopenJob } from '../jobs/registry.ts';
import { workspaceOf } from '../jobs/workspace.ts';
import { requireUnpaused } from '../ledger/layout.ts';
import { randomHex } from '../system/digest.ts';
import { homePath } from '../system/home.ts';
import { waitUntil } from '../system/liveness.ts';
import { chooseSandbox } from '../system/sandbox.ts';
import { policyFor, ROUTING_FLAGS, requireRun, unattended } from './autopilot.ts';
import { loadOptionalConfig } from './config.ts';
import type { Context } from './context.ts';
import { attachJob, requireOwnEngine } from './jobs.ts';
import { accessOf, checkCanStart } from './new-job.ts';
import { actorFor, type RepoOption, repositoryFor } from './repository.ts';
import { type RoutingFlags, routingFor } from './routing.ts';

const serialOf = (job: Job): number => job.readJson<Control>(CONTROL).serial;
const nextSerial = (job: Job): number => Math.max(Date.now(), serialOf(job) + 1);

type ControlOptions = RepoOption & { actor?: string };

/** The repository's run, and who is about to signal it. */
interface OwnRun {
  job: Job;
  actor: string;
}

async function ownRun(context: Context, repository: Repository, { actor }: ControlOptions): Promise<OwnRun> {
  const job = requireRun(repository);
  if (job.home !== homePath(context.env))
    throw new UserError(`Run ${job.id} belongs to the home folder ${job.home}. Set E3D_PILOT_HOME to that.`);
  requireOwnEngine(context, job);
  return { job, actor: await actorFor(context, repository, actor) };
}

/** Signals a live run, and waits until it has taken the wish in or has ended. */
async function send(context: Context, { job, actor }: OwnRun, signal: ControlName, autoWait?: boolean): Promise<void> {
  const message: ControlSignal = {
    signal,
    actor,
    request_id: `req-${randomHex(24)}`,
    serial: nextSerial(job),
    autoWait,
  };
  // A stop has been taken in only once the run has ended.
  const heard = (): boolean => job.outcome() !== undefined || (signal !== 'stop' && serialOf(job) >= message.serial);
  while (!heard()) {
    await (await context.session()).signalJob(job, signal, message);
    if (!(await waitUntil(heard, 2000))) await context.keepEngineUp();
  }
}

/** Attempts under way finish, with their checks and reviews, and nothing new starts. */
export async function pauseAutopilot(context: Context, options: ControlOptions): Promise<RunView> {
  const run = await ownRun(context, await repositoryFor(context, options), options);
  await send(context, run, 'pause');
  return runStatus(run.job);
}

/** Ends agents and commands at once. Their edits are saved under refs, and the run can be resumed. */
export async function stopAutopilot(context: Context, options: ControlOptions): Promise<RunView> {
  const repository = await repositoryFor(context, options);
  const run = await ownRun(context, repository, options);
  const { job } = run;
  await send(context, run, 'stop');
  await withRunLock(repository, async () => {
    const outcome = job.outcome();
    if (outcome?.state === 'paused')
      job.writeJson('outcome.json', { ...outcome, state: 'cancelled', reason: undefined });
  });
  return runStatus(job);
}

/** Routing changes only while a run is at rest. One that merely waits for quota can come to rest at once. */
async function bringToRest(context: Context, run: OwnRun): Promise<void> {
  const { job } = run;
  if (runStatus(job).status !== 'paused_quota') {
    throw new UserError(`Run ${job.id} is running. To change its models, use "e3d-pilot autopilot pause" first.`);
  }
  await send(context, run, 'pause');
  await attachJob(context, job.id);
}

type ResumeOptions = ControlOptions & RoutingFlags & { autoWait?: boolean };

/** Starts a run that is at rest again, with the caller's present keys and routing. Failed tasks stay failed. */
async function reopen(caller: Context, { root, git }: Repository, job: Job, options: ResumeOptions): Promise<string> {
  const context = unattended(caller);
  const earlier = job.readJson<RoutingFlags>(ROUTING_FLAGS);
  const flags = { model: options.model ?? earlier.model, reviewer: options.reviewer ?? earlier.reviewer };
  const { routing } = await routingFor(context, root, flags);
  checkCanStart(context, 1);
  const bwrap = await chooseSandbox(context.env, context.say);
  const { setup, execute_local_data_paths: localDataPaths } = loadOptionalConfig(root);
  const session = await context.session();
  const edited = await adoptEdits(job, git);
  if (edited) context.say(`Using your edits to plan.json${edited.length > 0 ? `, for ${edited.join(', ')}` : ''}.`);
  const control: Control = { serial: nextSerial(job), paused: false, autoWait: options.autoWait ?? false };
  job.writeJson(ROUTING_FLAGS, flags);
  job.writeJson(POLICY, policyFor(context, routing, policyOf(job).branches));
  // What stopped the run may have been its setup. The guards stay as they were.
  job.writeJson(WORKSPACE, { ...workspaceOf(job), bwrap, setup, localDataPaths });
  job.writeJson(CONTROL, control);
  job.writeJson(PLANNING_WAIT, 0);
  job.writeJson(JOB_INPUT, { ...job.readJson<AutopilotInput>(JOB_INPUT), planOnly: false, control });
  for (const { id } of tasksOf(job))
    if (stateOf(job, id).status === 'paused_quota') updateState(job, id, { status: 'pending' });
  reopenJob(job, accessOf(context), (call) => !call.startsWith('plan-'));
  await session.startJob(job, { replace: true });
  return job.id;
}

/**
 * Goes on with the latest run, and returns its job's id. Whether that has come to rest is known only once it has
 * answered, so a server's limits on new work are applied then, by `admit`.
 */
export async function resumeAutopilot(
  context: Context,
  options: ResumeOptions,
  admit = (start: (context: Context) => Promise<string>): Promise<string> => start(context),
): Promise<string> {
  const repository = await repositoryFor(context, options);
  requireUnpaused(repository.root);
  return withRunLock(repository, async () => {
    const run = await ownRun(context, repository, options);
    const { job } = run;
    if (!job.outcome() && (options.model !== undefined || options.reviewer !== undefined))
      await bringToRest(context, run);
    await send(context, run, 'resume', options.autoWait || undefined);
    if (!job.outcome() || job.outcome()?.state === 'succeeded') return job.id;
    return admit((admitted) => reopen(admitted, repository, job, options));
  });
}
