import { condition, defineQuery, setHandler } from '@temporalio/workflow';
import type { Setback } from '../src/core/run.ts';
import {
  type Attempt,
  attemptName,
  type GraphInput,
  startable,
  type TaskNode,
  type TaskState,
} from '../src/core/task-graph.ts';
import { ask } from './ask.ts';
import { step } from './step.ts';

const statusQuery = defineQuery<Record<string, TaskState>>('status');

type Tried = { setback?: Setback; final?: boolean };

/** Runs each task as soon as its dependencies are in and its files are free. Tasks land one at a time. */
export async function taskGraph({ job, tasks, parallel, attempts }: GraphInput): Promise<{ failure: string | null }> {
  const states: Record<string, TaskState> = Object.fromEntries(tasks.map(({ id }) => [id, 'pending']));
  const failures: string[] = [];
  let landing: Promise<unknown> = Promise.resolve();
  let running = 0;
  let thrown: unknown;
  setHandler(statusQuery, () => states);

  async function tryOnce({ provider }: TaskNode, attempt: Attempt, setback?: Setback): Promise<Tried> {
    const { task } = attempt;
    const opened = await step(`${task}: open a worktree`).openAttempt(attempt);
    if (opened.setback) return opened;
    const coded = await ask({
      job,
      id: attemptName(attempt),
      ask: 'code',
      input: { task, setback },
      provider,
      heading: 'Execute',
      worktree: opened.worktree,
      task,
    });
    if (!coded.ok) {
      return {
        setback: { reason: `${provider} failed (${coded.reason})` },
        final: ['auth', 'budget', 'quota', 'unavailable'].includes(coded.kind),
      };
    }
    const sealed = await step(`${task}: guard and commit`).sealAttempt({ ...attempt, ...opened });
    if (sealed.setback) return sealed;
    const work = { ...attempt, ...opened, ...sealed };
    const verified = await step(`${task}: verify`).verifyAttempt(work);
    if (verified.setback) return verified;
    const landed = landing.then(() => step(`${task}: land`).landAttempt(work));
    landing = landed.catch(() => {});
    return landed;
  }

  async function run(task: TaskNode): Promise<void> {
    let tried: Tried = {};
    for (let number = 1; number === 1 || (tried.setback && !tried.final && number <= attempts); number++) {
      const attempt = { job, task: task.id, attempt: number };
      tried = await tryOnce(task, attempt, tried.setback);
      await step(`${task.id}: free the worktree`).releaseAttempt(attempt);
    }
    states[task.id] = tried.setback ? 'failed' : 'verified';
    if (tried.setback) failures.push(`${task.id}: ${tried.setback.reason}`);
  }

  for (;;) {
    // After a failure nothing will be published, so no more is spent. Tasks under way finish, and their work is kept.
    for (const task of failures.length > 0 ? [] : startable(tasks, states, parallel - running)) {
      states[task.id] = 'running';
      running++;
      run(task)
        .catch((error) => (thrown ??= error))
        .finally(() => running--);
    }
    if (running === 0) return { failure: failures.join('; ') || null };
    const before = running;
    await condition(() => running < before);
    if (thrown) throw thrown;
  }
}
