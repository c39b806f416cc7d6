import { globsOverlap } from './globs.ts';
import type { JobInput, Ref } from './job.ts';
import type { Routing, Tier } from './plans/routing.ts';
import type { Thinking } from './provider-spec.ts';
import type { Setback } from './run.ts';

export const TASKS: Ref = 'tasks.json';
export const POLICY: Ref = 'policy.json';

export const TASK_STATUSES = ['pending', 'running', 'verified', 'failed', 'paused_quota'] as const;
export type TaskStatus = (typeof TASK_STATUSES)[number];

/** Only a coder changes files. A scout reports to the tasks that depend on it, and a reviewer passes or blocks them. */
export const ROLES = ['coder', 'scout', 'reviewer'] as const;
export type Role = (typeof ROLES)[number];

/** What a plan may allow a task's agent, by Pi's names. */
export const READING_TOOLS = ['read', 'grep', 'find', 'ls'] as const;
export const TASK_TOOLS = [...READING_TOOLS, 'edit', 'write', 'bash'] as const;
export type TaskTool = (typeof TASK_TOOLS)[number];

export const toolsOfRole = (role: Role): readonly TaskTool[] => (role === 'coder' ? TASK_TOOLS : READING_TOOLS);

/** An entry of `tasks.json`: what is to be done. A spec's phases and a plan's tasks both become these. */
export interface Task {
  id: string;
  title: string;
  description: string;
  dependencies: string[];
  /** Two tasks that share one never run at once. */
  files: string[];
  verify: string[];
  role: Role;
  tier: Tier;
  /** A model's own choice of provider. */
  model?: string;
  thinking?: Thinking;
  /** Its agent gets only those of its role's tools that are listed. */
  tools?: TaskTool[];
  /** The document that the task is part of: the spec, or the goal. */
  context: Ref;
}

/** `policy.json`: how a job's tasks are run. */
export interface Policy {
  attempts: number;
  routing: Routing;
  /** The providers among which a task's own choice is honoured. */
  choices: string[];
  /**
   * Set when each task answers for itself: it must change something, keep to its files and pass a review, and the guards
   * judge its own patch. Otherwise they judge the run's whole change, and a trip is final.
   */
  perTask?: { extraFiles: number; spawns?: number };
  /** Branches that follow the head as tasks land. */
  branches?: { run: string; user?: string };
}

/** What has happened to a task. Only the executor writes it. */
export interface TaskState {
  status: TaskStatus;
  /** Numbers its tries, those that were interrupted included. */
  attempt: number;
  /** Failed attempts. */
  retries: number;
  /** The same, but not set back to 0 when the task is given fresh tries. */
  failures?: number;
  /** Set when the last attempt's work still stands, so that the next try goes on from it and calls no coder. */
  resumable?: boolean;
  provider?: string;
  /** Why its last attempt failed. */
  setback?: Setback;
  /** What interrupted it through no fault of its own. */
  halted?: Setback;
  /** Files beyond its reservation that it was given. */
  granted?: string[];
  /** The agent's closing words. */
  summary?: Ref;
  /** For `paused_quota`: when to try again. */
  retryAt?: number;
  startedAt?: number;
  /** Time spent in attempts that have ended. */
  seconds: number;
}

export const stateRef = (task: string): Ref => `tasks/${task}.json`;

/** What scheduling needs to know about a task. */
export interface TaskNode extends Pick<Task, 'id' | 'dependencies' | 'files'>, Pick<TaskState, 'status' | 'retryAt'> {}

/** A person's wishes for a run. A larger `serial` replaces a smaller one, so an old signal cannot be replayed. */
export interface Control {
  serial: number;
  paused: boolean;
  autoWait: boolean;
}

export interface GraphInput extends JobInput {
  /** How many coders may work at once. */
  parallel: number;
  /** Present for an unattended run, which reviews each task, outlives a failed one and can be paused. */
  control?: Control;
}

export interface GraphResult {
  /** One line for each of the first few tasks that failed for good. */
  failures: string[];
  /** What stopped the run through no fault of a task, such as a spend cap or a lapsed login. */
  halt?: string;
  waiting?: 'paused' | 'paused_quota';
}

/** One try at a task. Its steps are stored under its name. */
export interface Attempt extends JobInput {
  task: string;
  attempt: number;
}

export const attemptName = ({ task, attempt }: Pick<Attempt, 'task' | 'attempt'>): string => `task-${task}.${attempt}`;

export const taskOfAttempt = (name: string): string => name.replace(/^task-|\.\d+$/g, '');

/** How an attempt ended. With no field set, it landed. */
export interface AttemptEnd {
  setback?: Setback;
  /** No further attempt is allowed. */
  final?: boolean;
  /** The fault was not the task's, so no retry is used, and nothing more should be started. */
  halt?: boolean;
  /** Its providers are out of quota until then. No retry is used. */
  retryAt?: number;
  /** The work itself was not found wanting. */
  keep?: boolean;
}

const WEIGHTS: Record<Tier, number> = { scout: 1, reviewer: 1, fast: 1, standard: 2, deep: 3 };

/** The tasks in an order that puts each after its dependencies. Those in or behind a cycle are left out. */
export function inDependencyOrder<Node extends Pick<Task, 'id' | 'dependencies'>>(tasks: Node[]): Node[] {
  const dependents = new Map(tasks.map(({ id }): [string, Node[]] => [id, []]));
  const waiting = new Map<Node, number>();
  for (const task of tasks) {
    const known = task.dependencies.flatMap((id) => (dependents.get(id)?.push(task) ? [id] : []));
    waiting.set(task, known.length);
  }
  const order = tasks.filter((task) => waiting.get(task) === 0);
  for (const task of order) {
    for (const next of dependents.get(task.id) ?? []) {
      waiting.set(next, (waiting.get(next) ?? 0) - 1);
      if (waiting.get(next) === 0) order.push(next);
    }
  }
  return order;
}

/** Longest remaining path first, since that path decides when the run ends. Ties keep the plan's order. */
export function byUrgency(tasks: Task[]): Task[] {
  const after = new Map<string, number>();
  const length = ({ id, tier }: Task): number => WEIGHTS[tier] + (after.get(id) ?? 0);
  for (const task of inDependencyOrder(tasks).reverse()) {
    for (const id of task.dependencies) after.set(id, Math.max(after.get(id) ?? 0, length(task)));
  }
  return tasks.toSorted((one, other) => length(other) - length(one));
}

const isGlob = (file: string): boolean => /[*?{]|\/$/.test(file);

/** Paths are compared as text where that is enough, because compiling a glob for every pair would be slow. */
function collide(one: string, other: string): boolean {
  if (isGlob(one) || isGlob(other)) return globsOverlap(one, other);
  const [first, second] = [`${one.toLowerCase()}/`, `${other.toLowerCase()}/`];
  return first.startsWith(second) || second.startsWith(first);
}

/** The tasks that may start now, in order: their dependencies are in and their files are free. */
export function startable(tasks: Map<string, TaskNode>, slots: number): TaskNode[] {
  if (slots <= 0) return [];
  const taken = [...tasks.values()].flatMap(({ status, files }) => (status === 'running' ? files : []));
  const chosen: TaskNode[] = [];
  for (const task of tasks.values()) {
    if (task.status !== 'pending' || task.dependencies.some((id) => tasks.get(id)?.status !== 'verified')) continue;
    if (task.files.some((file) => taken.some((other) => collide(file, other)))) continue;
    if (chosen.push(task) === slots) break;
    taken.push(...task.files);
  }
  return chosen;
}
