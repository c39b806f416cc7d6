import { statSync } from 'node:fs';
import {
  byUrgency,
  POLICY,
  type Policy,
  stateRef,
  TASKS,
  type Task,
  type TaskNode,
  type TaskState,
} from '../core/task-graph.ts';
import type { Job } from '../jobs/job.ts';

export const policyOf = (job: Job): Policy => job.readJson(POLICY);

/** Every step of every task asks for the plan, so parsing it each time would make a run's cost grow with its square. */
let parsed: { version: string; tasks: Task[] } | undefined;

export function tasksOf(job: Job): Task[] {
  const stat = statSync(job.path(TASKS), { bigint: true, throwIfNoEntry: false });
  if (!stat) return [];
  const version = [job.path(), stat.ino, stat.ctimeNs, stat.size].join(' ');
  if (parsed?.version !== version) parsed = { version, tasks: job.find(TASKS) ?? [] };
  return [...parsed.tasks];
}

export const taskOf = (job: Job, id: string): Task => tasksOf(job).find((task) => task.id === id) as Task;

export function stateOf(job: Job, task: string): TaskState {
  return job.find(stateRef(task)) ?? { status: 'pending', attempt: 0, retries: 0, seconds: 0 };
}

export function updateState(job: Job, task: string, changes: Partial<TaskState>): TaskState {
  const state = { ...stateOf(job, task), ...changes };
  job.writeJson(stateRef(task), state);
  return state;
}

/** The graph as it stands, most urgent task first. A workflow can take up a run from this at any point. */
export function loadGraph(job: Job): { tasks: TaskNode[] } {
  const tasks = byUrgency(tasksOf(job)).map(({ id, dependencies, files }): TaskNode => {
    const { status, retryAt } = stateOf(job, id);
    return status === 'verified'
      ? { id, status, dependencies: [], files: [] }
      : { id, status, dependencies, files, retryAt };
  });
  return { tasks };
}

/** One line for each of the first few tasks that failed for good. */
export function failuresOf(job: Job): { failures: string[] } {
  const failed = tasksOf(job).flatMap(({ id }) => {
    const { status, setback } = stateOf(job, id);
    return status === 'failed' ? [`${id}: ${setback?.reason}`] : [];
  });
  return { failures: failed.slice(0, 5) };
}
