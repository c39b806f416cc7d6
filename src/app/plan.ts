import { UserError } from '../core/errors.ts';
import { specOf } from '../core/run.ts';
import { coderFor } from '../executor/routes.ts';
import { tasksOf } from '../executor/state.ts';
import type { Job } from '../jobs/job.ts';
import { workspaceOf } from '../jobs/workspace.ts';
import type { ImplementResult } from '../pipeline/close.ts';
import { recordOf } from '../pipeline/request.ts';
import { jobOfRun, pausedRun, runsOf } from '../pipeline/runs.ts';
import { editedSpec } from '../pipeline/spec-edits.ts';
import type { Waiting } from '../pipeline/standing.ts';
import { tasksOfSpec } from '../pipeline/tasks.ts';
import { sha256 } from '../system/digest.ts';
import { homePath } from '../system/home.ts';
import type { Context } from './context.ts';
import type { IdeaDetail } from './ideas.ts';
import { findIdea, type RepoOption, repositoryFor } from './repository.ts';

export type { Waiting };

export interface PlannedPhase {
  phase: number;
  task: string;
  title: string;
  provider: string;
  model: string | null;
  after: string[];
  touches: string[];
  verify: string[];
}

export interface RunPlan {
  idea_id: string;
  run_id: string;
  /** Null unless the run waits for a person. */
  paused_before: Waiting['before'] | null;
  /** Whether every negotiator has approved this very spec. */
  agreed: boolean;
  spec_sha256: string;
  base_sha: string;
  phases: PlannedPhase[];
  verify: string[];
  protected_paths: string[];
  max_diff_files?: number;
  max_diff_lines?: number;
}

/** The spec with which the run would go on: a person's edit, if there is one. */
export function presentSpec(job: Job): { text: string; edited: boolean } | undefined {
  const record = recordOf(job);
  const [ref, edit] = [specOf(record), job.outcome()?.state === 'paused' ? editedSpec(job, record) : undefined];
  return ref ? { text: edit?.text ?? job.read(ref), edited: edit !== undefined } : undefined;
}

export const specDigestOf = (job: Job): string => sha256(presentSpec(job)?.text ?? '');

/** What the idea's run needs from a person, if it waits for one. */
export function waitingFor({ env }: Context, idea: IdeaDetail): Waiting | null {
  return pausedRun(homePath(env), { idea, events: idea.events })?.outcome<ImplementResult>()?.result?.waiting ?? null;
}

/** What a run would do, or did: its phases with their models, files and checks. Default: the idea's latest run. */
export async function planOf(context: Context, options: RepoOption & { id: string; runId?: string }): Promise<RunPlan> {
  const history = await findIdea(context, (await repositoryFor(context, options)).root, options.id);
  const { idea_id } = history.idea;
  const run = runsOf(history).findLast((run) => run === (options.runId ?? run));
  const job = jobOfRun(homePath(context.env), run);
  const spec = job && presentSpec(job);
  if (!job || !spec) {
    throw new UserError(
      `${idea_id} has no plan in this home folder. An approved idea gets one with "e3d-pilot ideas implement ${idea_id} --stop-before execute".`,
    );
  }
  const { baseSha, guards, verify } = workspaceOf(job);
  const agreed = recordOf(job).spec !== undefined && !spec.edited;
  const tasks = agreed && tasksOf(job).length > 0 ? tasksOf(job) : tasksOfSpec(spec.text, '');
  const phases = tasks.map((task, index): PlannedPhase => {
    const [provider = '', ...model] = coderFor(job, task).split(':');
    const { id, title, dependencies: after, files: touches } = task;
    const phase = Number(/^phase-(\d+)$/.exec(id)?.[1] ?? index + 1);
    return { phase, task: id, title, provider, model: model.join(':') || null, after, touches, verify: task.verify };
  });
  const outcome = job.outcome<ImplementResult>();
  return {
    idea_id,
    run_id: job.id,
    paused_before: outcome?.result?.waiting?.before ?? null,
    agreed,
    spec_sha256: sha256(spec.text),
    base_sha: baseSha,
    phases,
    verify,
    protected_paths: guards.protectedPaths,
    max_diff_files: guards.maxFiles,
    max_diff_lines: guards.maxLines,
  };
}
