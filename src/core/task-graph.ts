import { globsOverlap } from './globs.ts';
import type { JobInput, Ref } from './job.ts';

export const TASKS: Ref = 'tasks.json';

/** What scheduling needs to know about a task. */
export interface TaskNode {
  id: string;
  dependencies: string[];
  /** Paths or globs. Two tasks that share one never run at once. */
  files: string[];
  provider: string;
}

/** An entry of `tasks.json`. */
export interface Task extends TaskNode {
  title: string;
  description: string;
  /** The document that the task is part of, such as the whole spec. */
  context?: Ref;
  verify: string[];
}

export interface GraphInput extends JobInput {
  tasks: TaskNode[];
  /** How many coders may work at once. */
  parallel: number;
  /** How often a task may be tried. */
  attempts: number;
}

/** One try at a task. Its steps are stored under this name. */
export interface Attempt extends JobInput {
  task: string;
  attempt: number;
}

export const attemptName = ({ task, attempt }: Attempt): string => `${task}-${attempt}`;

export type TaskState = 'pending' | 'running' | 'verified' | 'failed';

/** The tasks that may start now, in order: their dependencies are in and their files are free. */
export function startable(tasks: TaskNode[], states: Record<string, TaskState>, slots: number): TaskNode[] {
  const taken = tasks.filter(({ id }) => states[id] === 'running').flatMap(({ files }) => files);
  const chosen: TaskNode[] = [];
  for (const task of tasks) {
    if (chosen.length >= slots) break;
    if (states[task.id] !== 'pending' || task.dependencies.some((id) => states[id] !== 'verified')) continue;
    if (task.files.some((file) => taken.some((other) => globsOverlap(file, other)))) continue;
    chosen.push(task);
    taken.push(...task.files);
  }
  return chosen;
}
