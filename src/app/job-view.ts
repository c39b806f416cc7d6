import { dirname } from 'node:path';
import { currentRun } from '../autopilot/current.ts';
import { editedPlan } from '../autopilot/files.ts';
import { runStatus } from '../autopilot/status.ts';
import { dashboardSettings } from '../core/dashboard/settings.ts';
import { UserError } from '../core/errors.ts';
import type { Progress } from '../core/job.ts';
import { nameOfStage } from '../core/run.ts';
import { Engine } from '../engine/engine.ts';
import { stateOf, tasksOf } from '../executor/state.ts';
import type { Job } from '../jobs/job.ts';
import { recordOf } from '../pipeline/request.ts';
import { jobTally } from '../spend/governor.ts';
import { totalsOf } from '../spend/report.ts';
import { jsonLines, lineReader } from '../system/line-reader.ts';
import { waitUntil } from '../system/liveness.ts';
import { artifactsOf } from './artifacts.ts';
import { pauseAutopilot, resumeAutopilot, stopAutopilot } from './autopilot-control.ts';
import type { Context } from './context.ts';
import { debateView } from './debate-view.ts';
import { uiAddress } from './engine.ts';
import { cancelJob, findJob, jobById, requireOwnEngine } from './jobs.ts';
import { repositoryFor } from './repository.ts';

function graphOf(job: Job) {
  return tasksOf(job).map(({ id, title, description, dependencies, files, verify }) => {
    const { status, provider, retries, setback, halted } = stateOf(job, id);
    return {
      id,
      title,
      description,
      dependencies,
      files,
      verify,
      status,
      provider,
      retries,
      problem: (halted ?? setback)?.reason,
    };
  });
}

function autopilotOf(job: Job) {
  const { status, goal, pause_requested, quota_resets_at, branch, verification, failure_output } = runStatus(job);
  return { status, goal, pause_requested, quota_resets_at, branch, verification, failure_output };
}

/** A job of any kind as it stands, from its files alone. */
export function jobView(context: Context, id: string) {
  const job = jobById(context, id);
  const summary = findJob(context, job.id);
  const { kind, repo, fleet, run_id = job.id } = summary;
  const names = fleet ? artifactsOf(dirname(fleet), run_id, 'fleet') : repo && artifactsOf(repo, run_id);
  return {
    ...summary,
    stage: kind === 'implement' ? nameOfStage(recordOf(job).stage) : undefined,
    tasks: graphOf(job),
    autopilot: kind === 'autopilot' ? autopilotOf(job) : undefined,
    debate: kind === 'debate' ? debateView(job) : undefined,
    usage: totalsOf(jobTally(job).rows.values()),
    artifacts: { at: repo ?? fleet ?? '', run: run_id, names: names || [] },
  };
}

export type JobView = ReturnType<typeof jobView>;

export interface JobNews {
  /** Absent when it is as it was. */
  view?: JobView;
  progress: Progress[];
}

const LOOK_MS = 250;
const LOOKS_PER_CHECK = 4;

/** A job from its beginning, and then whatever changes. It goes on after the job's end, since a job may be resumed. */
export async function* watchJob(context: Context, id: string, signal: AbortSignal): AsyncGenerator<JobNews> {
  const job = jobById(context, id);
  requireOwnEngine(context, job);
  const newLines = lineReader(job.path('progress.jsonl'));
  const hasEnded = (): boolean => job.has('outcome.json');
  let [shown, turned] = ['', false];
  for (let look = 0; !signal.aborted; look++) {
    const ended = hasEnded();
    const [progress, due] = [jsonLines<Progress>(newLines()), look % LOOKS_PER_CHECK === 0];
    if (progress.length > 0 || due || turned) {
      const view = jobView(context, job.id);
      const changed = JSON.stringify(view) !== shown;
      shown = JSON.stringify(view);
      if (changed || progress.length > 0) yield { view: changed ? view : undefined, progress };
      if (due && view.state === 'running') await context.keepEngineUp();
    }
    // Steps are shown in batches, and the end at once.
    turned = await waitUntil(() => hasEnded() !== ended, LOOK_MS, LOOK_MS / 10);
  }
}

export const CONTROLS = ['pause', 'resume', 'stop'] as const;
export type JobControl = (typeof CONTROLS)[number];

/** Acts on this very job: autopilot's own verbs would take whichever run is the repository's latest. */
export async function controlJob(context: Context, id: string, control: JobControl): Promise<void> {
  const { kind, repo } = findJob(context, id);
  if (kind !== 'autopilot') {
    if (control !== 'stop') throw new UserError(`Only an autopilot run can ${control} here. This job can be stopped.`);
    await cancelJob(context, id);
    return;
  }
  const latest = currentRun(await repositoryFor(context, { repo }))?.id;
  if (latest !== id) throw new UserError(`Run ${id} has been followed by ${latest}. Open that one.`);
  const job = jobById(context, id);
  const edited = control === 'resume' && job.outcome() && editedPlan(job);
  if (edited) {
    throw new UserError(
      `${edited.path} has edits that are not among the tasks shown here. Undo them, or take them up with "e3d-pilot autopilot resume".`,
    );
  }
  await { pause: pauseAutopilot, resume: resumeAutopilot, stop: stopAutopilot }[control](context, { repo });
}

/** The job's workflow in the Temporal UI. The embedded engine is started if it has stopped. */
export async function workflowAddress(context: Context, id: string): Promise<string> {
  const { external, namespace } = new Engine(context.env);
  const { temporalUi } = dashboardSettings;
  const ui = external ? temporalUi.read(context.env) : await uiAddress(context);
  if (!ui) throw new UserError(`An external Temporal has its own UI. Set ${temporalUi.name} to its address.`);
  const { id: own, runs_in = own } = jobById(context, id).record;
  return `${ui.replace(/\/+$/, '')}/namespaces/${encodeURIComponent(namespace)}/workflows/${runs_in}`;
}
