import { existsSync, realpathSync } from 'node:fs';
import { editedPlan } from '../autopilot/files.ts';
import { originalRoutingFile } from '../autopilot/models.ts';
import { type RunView, runStatus } from '../autopilot/status.ts';
import { UserError } from '../core/errors.ts';
import { describeRoute, TIERS } from '../core/plans/routing.ts';
import { usedBy } from '../spend/admission.ts';
import { isInside } from '../system/files.ts';
import { ROUTING_FLAGS, type RunOptions, requireNoRun, requireRun, runById, startAutopilot } from './autopilot.ts';
import { resumeAutopilot } from './autopilot-control.ts';
import type { CallerContext } from './caller.ts';
import { admitJob, checkAdmission, holdFor } from './caller-jobs.ts';
import { repositoryFor } from './repository.ts';
import { type RoutingFlags, routingFor } from './routing.ts';

export type CallerRun = Pick<RunOptions, 'planOnly' | 'parallel' | 'model' | 'reviewer'> & {
  repo: string;
  goal: string;
};

/** How long a run is cannot be known, so only its least is reserved. Each later call must fit the caps by itself. */
const LEAST = holdFor(2, 'read');

async function modelsOf(context: CallerContext, repo: string, flags: RoutingFlags): Promise<string> {
  // An error about a file that is no JSON quotes its start.
  const file = originalRoutingFile(repo);
  if (existsSync(file) && !isInside(repo, realpathSync(file)))
    throw new UserError(`${file} links out of the repository, and tools do not follow it. Replace it with a copy.`);
  const { routing } = await routingFor({ ...context, say: () => {} }, repo, flags);
  return [...new Set(TIERS.map((tier) => describeRoute(routing[tier])))].join('; ');
}

const CHANGED = 'The run changed while the person was being asked, so nothing was started. Ask again.';

/** Refuses what could not start, so that the person is not asked in vain, and says which models would be paid. */
export async function previewRun(context: CallerContext, run: CallerRun): Promise<{ models: string }> {
  requireNoRun(await repositoryFor(context, run));
  await checkAdmission(context, { repo: run.repo, hold: LEAST });
  return { models: await modelsOf(context, run.repo, run) };
}

/** Starts the run that the person was shown. It commits to a branch of its own, since no tool may merge. */
export async function startShownRun(
  context: CallerContext,
  run: CallerRun,
  shown: { models: string },
): Promise<RunView> {
  if ((await modelsOf(context, run.repo, run)) !== shown.models) throw new UserError(CHANGED);
  const start = (timed: CallerContext): Promise<string> => startAutopilot(timed, { ...run, branch: true });
  return runById(context, await admitJob(context, { repo: run.repo, hold: LEAST }, start));
}

export interface ResumePreview {
  run: RunView;
  models: string;
  /** Why only the command line may resume it. */
  barred?: string;
}

export async function previewResume(context: CallerContext, repo: string): Promise<ResumePreview> {
  const job = requireRun(await repositoryFor(context, { repo }));
  const run = runStatus(job);
  if (run.status === 'completed') throw new UserError(`Run ${job.id} is completed. Start another for a new goal.`);
  const models = await modelsOf(context, repo, job.readJson(ROUTING_FLAGS));
  if (run.user_branch)
    return { run, models, barred: `This run lands its commits on ${run.user_branch}, and no tool may merge.` };
  const barred = editedPlan(job) && "The run's plan.json has been edited, and the person should read it first.";
  if (!barred && job.outcome()) await checkAdmission(context, { repo, hold: LEAST, usedBefore: usedBy(job) });
  return { run, models, barred };
}

export async function resumeShownRun(
  context: CallerContext,
  { repo, actor }: { repo: string; actor: string },
  shown: ResumePreview,
): Promise<RunView> {
  const { run, models, barred } = await previewResume(context, repo);
  if (barred || run.run_id !== shown.run.run_id || models !== shown.models) throw new UserError(CHANGED);
  const job = requireRun(await repositoryFor(context, { repo }));
  // A run that has not come to rest keeps the ticket and the deadline that it has.
  const id = resumeAutopilot(context, { repo, actor }, (start) =>
    admitJob(context, { repo, hold: LEAST, usedBefore: usedBy(job) }, start),
  );
  return runById(context, await id);
}
