import { resolve } from 'node:path';
import { currentRun, setCurrentRun, withRunLock } from '../autopilot/current.ts';
import { type RunView, runStatus } from '../autopilot/status.ts';
import { UserError } from '../core/errors.ts';
import { guardSettings } from '../core/guards.ts';
import { JOB_INPUT } from '../core/job.ts';
import { LIMITS } from '../core/limits.ts';
import { parsePlan } from '../core/plans/plan.ts';
import { describeRoute, type Routing, TIERS } from '../core/plans/routing.ts';
import { AUTOPILOT_REQUEST, type AutopilotInput, type AutopilotRequest, CONTROL, GOAL } from '../core/plans/types.ts';
import { WORKSPACE } from '../core/run.ts';
import { AUTOPILOT_BREAKERS, autopilotSettings } from '../core/settings.ts';
import { type Control, POLICY, type Policy, TASKS } from '../core/task-graph.ts';
import { idStamp, oneLine, plain, unixLines } from '../core/text.ts';
import { branchOf } from '../executor/landed.ts';
import { isAncestor } from '../git/ancestry.ts';
import { branchAt, commitOf, type Repository, requireCommits, treeShape } from '../git/repository.ts';
import type { Job } from '../jobs/job.ts';
import { acceptJob } from '../jobs/registry.ts';
import { requireUnpaused } from '../ledger/layout.ts';
import { randomHex } from '../system/digest.ts';
import { readUserJson, readUserText } from '../system/files.ts';
import { homePath } from '../system/home.ts';
import { chooseSandbox } from '../system/sandbox.ts';
import { loadOptionalConfig } from './config.ts';
import type { Context } from './context.ts';
import { jobById } from './jobs.ts';
import { checkCanStart, newJob, redact } from './new-job.ts';
import { type RepoOption, repositoryFor } from './repository.ts';
import { type RoutingFlags, routingFor } from './routing.ts';
import { describeWorkspace } from './workspace.ts';

export type { RunView, TaskView } from '../autopilot/status.ts';

export interface RunOptions extends RepoOption, RoutingFlags {
  goal?: string;
  goalFile?: string;
  plan?: string;
  planOnly?: boolean;
  parallel?: number;
  /** Leave the user's branch and checkout alone. */
  branch?: boolean;
  autoWait?: boolean;
}

/** The flags that a resumed run keeps. */
export const ROUTING_FLAGS = 'routing-flags.json';

/** The caller's context with the breakers that an unattended run has unless the user set others. */
export function unattended(context: Context): Context {
  const unset = Object.entries(AUTOPILOT_BREAKERS).filter(([name]) => !context.env[name]);
  const env = { ...context.env, ...Object.fromEntries(unset) };
  return { ...context, env, profile: { ...context.profile, env } };
}

export function policyFor({ env }: Context, routing: Routing, branches: Policy['branches']): Policy {
  const spawns = autopilotSettings.spawns.read(env);
  return {
    attempts: autopilotSettings.attempts.read(env),
    routing,
    choices: [
      ...new Set(
        [routing.fast, routing.standard, routing.deep].flatMap(({ primary, fallbacks }) => [primary, ...fallbacks]),
      ),
    ],
    perTask: { extraFiles: autopilotSettings.extraFiles.read(env), spawns },
    branches,
  };
}

export function requireNoRun(repository: Repository): void {
  const earlier = currentRun(repository);
  const status = earlier && runStatus(earlier).status;
  if (status === 'running' || status === 'paused' || status === 'paused_quota') {
    throw new UserError(
      `Run ${earlier?.id} is ${status}, and a repository has one run at a time. Use "e3d-pilot autopilot resume" or "e3d-pilot autopilot stop".`,
    );
  }
}

/** A saved plan's finished tasks would be paid for three times each, and then fail for changing nothing. */
async function requireUnlanded({ git }: Repository, checkpoints: Map<string, string>): Promise<void> {
  for (const [id, checkpoint] of checkpoints) {
    const commit = await commitOf(git, checkpoint);
    if (commit && (await isAncestor(git, commit, 'HEAD'))) {
      throw new UserError(
        `Task "${id}" has already landed, as ${commit.slice(0, 12)}. Take it out of the plan, or edit the run's own plan.json and use "e3d-pilot autopilot resume".`,
      );
    }
  }
}

function goalOf(context: Context, { goal, goalFile }: RunOptions, otherwise: string): string {
  if (goal !== undefined && goalFile !== undefined) throw new UserError('Give a goal or --goal-file, not both.');
  const given = goalFile === undefined ? goal : readUserText(resolve(context.cwd, goalFile));
  const text = redact(context, plain(unixLines(given?.trim() || otherwise)));
  if (!text || text.length > LIMITS.summaryChars)
    throw new UserError(`Give a goal of 1 to ${LIMITS.summaryChars} characters, or a plan with --plan.`);
  return text;
}

/** Checks everything, starts a run, and returns its job's id. */
export async function startAutopilot(caller: Context, options: RunOptions): Promise<string> {
  const context = unattended(caller);
  const { parallel = 3, planOnly = false, model, reviewer } = options;
  if (!Number.isInteger(parallel) || parallel < 1 || parallel > LIMITS.coders)
    throw new UserError(`--parallel must be a whole number from 1 to ${LIMITS.coders}.`);
  const repository = await repositoryFor(context, options);
  const { root, git } = repository;
  const baseSha = await requireCommits(repository);
  requireNoRun(repository);
  requireUnpaused(root);

  const config = loadOptionalConfig(root);
  const guards = guardSettings(config, {});
  guards.protectedPaths.push('.pi');
  const planFile = options.plan === undefined ? undefined : resolve(context.cwd, options.plan);
  const plan =
    planFile &&
    parsePlan(readUserJson(planFile), planFile, {
      shape: await treeShape(git, baseSha),
      protectedPaths: guards.protectedPaths,
      verified: [],
      spent: [],
    });
  if (plan) await requireUnlanded(repository, plan.checkpoints);
  const goal = goalOf(context, options, plan ? (plan.goal ?? 'Carry out the plan.') : '');

  const [{ routing, source }, workspace, checkedOut, edits, bwrap] = await Promise.all([
    routingFor(context, root, options),
    describeWorkspace(repository, config, baseSha, guards),
    branchAt(git, 'HEAD'),
    git(['--no-optional-locks', 'status', '--porcelain', '--untracked-files=no', '--', '.', ':!.e3d-pilot*']),
    chooseSandbox(context.env, context.say),
  ]);
  checkCanStart(context, 2);
  context.say(`Models, from ${source}: ${TIERS.map((tier) => `${tier} ${describeRoute(routing[tier])}`).join('; ')}.`);
  if (!checkedOut && !options.branch) context.say("No branch is checked out, so commits go to the run's branch only.");
  if (edits) context.say('Agents work from the last commit, so they will not see your uncommitted changes.');

  const session = await context.session();
  const job = await withRunLock(repository, async () => {
    requireNoRun(repository);
    // On a shared Temporal this is also a workflow id, which another host may want in the same second.
    const id = `auto-${idStamp()}${session.engine.external ? `-${randomHex(6)}` : ''}`;
    const job = newJob(context, { id, kind: 'autopilot', label: oneLine(goal, 100), summary: 'Autopilot', repo: root });
    const control: Control = { serial: Date.now(), paused: false, autoWait: options.autoWait ?? false };
    const replans = autopilotSettings.replans.read(context.env) ?? (plan ? 0 : 2);
    job.write(GOAL, `${goal}\n`);
    job.writeJson(WORKSPACE, { ...workspace, bwrap });
    job.writeJson(
      POLICY,
      policyFor(context, routing, {
        run: branchOf(job),
        user: options.branch ? undefined : checkedOut,
      }),
    );
    job.writeJson(ROUTING_FLAGS, { model, reviewer });
    job.writeJson(AUTOPILOT_REQUEST, {
      goal,
      replans,
      briefChars: autopilotSettings.briefChars.read(context.env),
    } satisfies AutopilotRequest);
    job.writeJson(CONTROL, control);
    if (plan) job.writeJson(TASKS, plan.tasks);
    job.writeJson(JOB_INPUT, { job: job.id, parallel, planOnly, control } satisfies AutopilotInput);
    setCurrentRun(repository, job);
    acceptJob(job);
    return job;
  });
  await session.startJob(job);
  return job.id;
}

export function requireRun(repository: Repository): Job {
  const job = currentRun(repository);
  if (!job)
    throw new UserError(`${repository.root} has no autopilot run. Start one with: e3d-pilot autopilot run "<goal>"`);
  return job;
}

/** The repository's latest run. If it is unfinished, the engine is started so that it goes on. */
export async function autopilotStatus(context: Context, options: RepoOption): Promise<RunView> {
  const job = requireRun(await repositoryFor(context, options));
  if (!job.outcome() && job.home === homePath(context.env)) await context.keepEngineUp();
  return runStatus(job);
}

export const runById = (context: Context, id: string): RunView => runStatus(jobById(context, id));
