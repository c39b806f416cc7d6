import { join } from 'node:path';
import { UserError } from '../core/errors.ts';
import { parsePlan } from '../core/plans/plan.ts';
import { TASKS, type Task } from '../core/task-graph.ts';
import { headOf } from '../executor/landed.ts';
import { stateOf, tasksOf, updateState } from '../executor/state.ts';
import type { Git } from '../git/git.ts';
import { treeShape } from '../git/repository.ts';
import type { Job } from '../jobs/job.ts';
import { workspaceOf, writeRunFile } from '../jobs/workspace.ts';
import { runFolder } from '../ledger/layout.ts';
import { canonical } from '../system/digest.ts';
import { readIfPresent, readUserJson } from '../system/files.ts';
import { type RunView, runStatus } from './status.ts';

const PLAN = 'plan.json';

/** The run's `plan.json`, if the user has changed it since we wrote it. */
export function editedPlan(job: Job): { path: string; text: string } | undefined {
  const path = join(runFolder(workspaceOf(job).repo, job.id), PLAN);
  const text = readIfPresent(path);
  return text !== undefined && job.has(PLAN) && text !== job.read(PLAN) ? { path, text } : undefined;
}

/** Writes `plan.json` to the run's folder. Edits that were made while the run was live are kept beside it. */
export function writePlanFile(job: Job, { goal, tasks }: RunView = runStatus(job)): void {
  if (tasks.length === 0) return;
  const edited = editedPlan(job);
  if (edited) writeRunFile(job, 'plan.edited.json', edited.text);
  writeRunFile(job, PLAN, job.read(job.write(PLAN, `${JSON.stringify({ version: 1, goal, tasks }, null, 2)}\n`)));
}

/**
 * Takes up the user's edits to the `plan.json` of a run at rest. A task that they changed starts afresh, even one that
 * had failed. Returns the ids of those that were changed or added.
 */
export async function adoptEdits(job: Job, git: Git): Promise<string[] | undefined> {
  const edited = editedPlan(job);
  if (!edited) return undefined;
  const value = readUserJson(edited.path);
  const context = {
    shape: await treeShape(git, headOf(job)),
    protectedPaths: workspaceOf(job).guards.protectedPaths,
    verified: [],
    spent: [],
  };
  const { tasks } = parsePlan(value, edited.path, context);
  const entries = (plan: unknown): Map<string, string> =>
    new Map(
      (plan as RunView).tasks.map(({ status, retries, lastError, resultSummary, gitCheckpoint, ...task }) => [
        task.id,
        canonical(task),
      ]),
    );
  const [before, after] = [entries(job.readJson(PLAN)), entries(value)];
  const isSame = (id: string): boolean => before.get(id) === after.get(id);
  const finished = [...before.keys(), ...after.keys()].find(
    (id) => !isSame(id) && stateOf(job, id).status === 'verified',
  );
  if (finished)
    throw new UserError(
      `${edited.path} changes or drops task "${finished}", which is already verified. Put it back, and add a new task.`,
    );

  const known = new Map(tasksOf(job).map((task) => [task.id, task]));
  const changed = tasks.map(({ id }) => id).filter((id) => !isSame(id));
  for (const id of changed)
    updateState(job, id, { status: 'pending', retries: 0, resumable: false, setback: undefined, halted: undefined });
  job.writeJson(
    TASKS,
    tasks.map((task): Task => (isSame(task.id) && known.get(task.id)) || task),
    true,
  );
  job.write(PLAN, edited.text);
  return changed;
}
