import {
  condition,
  continueAsNew,
  defineQuery,
  defineSignal,
  setDefaultSignalHandler,
  setHandler,
  workflowInfo,
} from '@temporalio/workflow';
import {
  type Control,
  type GraphInput,
  type GraphResult,
  startable,
  type TaskNode,
  type TaskStatus,
} from '../src/core/task-graph.ts';
import { attemptTask } from './attempt.ts';
import { step } from './step.ts';

export const controlSignal = defineSignal<[Control]>('control');
const statusQuery = defineQuery<Record<string, TaskStatus>>('status');

/** Tasks that are being reviewed or landed take no coder's slot, but each holds a worktree. */
const WORKTREES_PER_CODER = 4;

/** Continuing as new interrupts nothing, and a short history is quick to replay after a crash. */
const HISTORY_EVENTS = 2000;

/** Runs each task as soon as its dependencies are in, its files are free and a coder's slot is open. */
export async function taskGraph({ job, parallel, control }: GraphInput): Promise<GraphResult> {
  const unattended = control !== undefined;
  const [coding, underWay] = [new Set<string>(), new Set<string>()];
  let changes = 0;
  let halt: string | undefined;
  let thrown: unknown;

  setHandler(controlSignal, (next) => {
    if (control && next?.serial > control.serial) control = next;
    changes++;
  });
  setDefaultSignalHandler(() => {});
  const loaded = await step('Read the task graph').loadGraph({ job });
  const tasks = new Map(loaded.tasks.map((task) => [task.id, task]));
  const having = (status: TaskStatus): TaskNode[] => loaded.tasks.filter((task) => task.status === status);
  setHandler(statusQuery, () => Object.fromEntries(loaded.tasks.map(({ id, status }) => [id, status])));

  async function run(task: TaskNode): Promise<void> {
    const { id } = task;
    task.status = 'running';
    coding.add(id);
    underWay.add(id);
    const onCoded = (): void => void (coding.delete(id) && changes++);
    const onLanded = (): void => {
      task.status = 'verified';
      changes++;
    };
    try {
      const { halt: reason, ...state } = await attemptTask(id, { job, unattended, onCoded, onLanded });
      Object.assign(task, state);
      halt ??= reason;
    } catch (error) {
      thrown ??= error;
    }
    coding.delete(id);
    underWay.delete(id);
    changes++;
  }

  // Attempts that an earlier run of this workflow left under way find their steps done or still going, and join them.
  for (const task of having('running')) void run(task);
  for (;;) {
    if (thrown) throw thrown;
    // Where one failure means that nothing will be published, no more is spent. Tasks under way finish, and their work is kept.
    const held = halt !== undefined || control?.paused || (!unattended && having('failed').length > 0);
    const waiting = having('paused_quota');
    const wakeAt =
      control?.autoWait && !held ? Math.min(...waiting.map(({ retryAt = 0 }) => retryAt)) : Number.POSITIVE_INFINITY;
    if (wakeAt <= Date.now()) {
      for (const task of waiting) if ((task.retryAt ?? 0) <= Date.now()) task.status = 'pending';
      continue;
    }
    const slots = Math.min(parallel - coding.size, parallel * WORKTREES_PER_CODER - underWay.size);
    for (const task of held ? [] : startable(tasks, slots)) void run(task);
    if (underWay.size === 0 && !Number.isFinite(wakeAt)) break;
    const { continueAsNewSuggested, historyLength } = workflowInfo();
    if ((continueAsNewSuggested || historyLength > HISTORY_EVENTS) && !halt)
      return continueAsNew<typeof taskGraph>({ job, parallel, control });

    const seen = changes;
    if (Number.isFinite(wakeAt))
      await condition(() => changes > seen, wakeAt - Date.now(), { summary: 'Wait for quota' });
    else await condition(() => changes > seen);
  }

  const { failures } =
    having('failed').length > 0 ? await step('Gather the failures').failuresOf({ job }) : { failures: [] };
  if (control?.paused && having('verified').length < tasks.size) return { failures, halt, waiting: 'paused' };
  return { failures, halt, waiting: having('paused_quota').length > 0 ? 'paused_quota' : undefined };
}
