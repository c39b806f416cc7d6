import { rmSync } from 'node:fs';
import { type Attempt, type AttemptEnd, attemptName, type Role, type TaskState } from '../core/task-graph.ts';
import { keepTree } from '../git/commits.ts';
import type { Job } from '../jobs/job.ts';
import { jobTally } from '../spend/governor.ts';
import { inTurn } from '../system/in-turn.ts';
import { advanceBranches } from './branches.ts';
import { headOf, landingsOf, savedRef } from './landed.ts';
import { type Callee, calleeFor, calleeOfTask } from './routes.ts';
import { policyOf, stateOf, taskOf, tasksOf, updateState } from './state.ts';
import {
  checkOut,
  leasesOf,
  leaseWorktree,
  localStep,
  repositoryOf,
  setLease,
  setUp,
  worktreeOf,
} from './worktrees.ts';

/** A step's result: what it made, or how the attempt ends. */
export type StepResult<Made> = (Made & { end?: undefined }) | { end: AttemptEnd };

export interface Opened {
  attempt: number;
  worktree: string;
  role: Role;
  retries: number;
  agent: Callee;
  reviewer: Callee;
}

/** What the agent left, once that has been saved. It outlives the worktree. */
export interface Captured {
  base: string;
  /** Absent when nothing changed. */
  tree?: string;
}

export const capturedStep = (name: string): string => `${name}-captured`;

const LEAST_SPAWN_CEILING = 64;
/** Three attempts, each with a coder and a review, and some to spare for retries and planning. */
const SPAWNS_PER_TASK = 8;

function overSpawnCeiling(job: Job): string | undefined {
  const { perTask } = policyOf(job);
  if (!perTask) return undefined;
  const ceiling = perTask.spawns ?? Math.max(LEAST_SPAWN_CEILING, SPAWNS_PER_TASK * tasksOf(job).length);
  const { settled, reserved } = jobTally(job);
  return settled.calls + reserved.calls >= ceiling
    ? `the run has reached its ceiling of ${ceiling} agent calls (E3D_AUTOPILOT_MAX_SPAWNS)`
    : undefined;
}

/** Marks the task as running. A task that is running already, as after a crash, keeps its attempt. */
function begin(job: Job, id: string): TaskState {
  const state = stateOf(job, id);
  if (state.status !== 'pending' && state.status !== 'paused_quota') return state;
  const fresh = {
    attempt: state.attempt + 1,
    granted: undefined,
    provider: calleeOfTask(job, taskOf(job, id), state.retries).provider,
  };
  return updateState(job, id, {
    ...(state.resumable ? {} : fresh),
    status: 'running',
    startedAt: Date.now(),
    retryAt: undefined,
    halted: undefined,
  });
}

/** Starts the task's next attempt in a worktree that holds everything landed so far. */
export function openAttempt(
  job: Job,
  id: string,
  signal: AbortSignal,
): Promise<StepResult<Opened> & { attempt: number }> {
  return inTurn(`${job.id} ${id}`, async () => {
    const { status, attempt, retries } = begin(job, id);
    if (status !== 'running') return { attempt, end: {} };
    const name = attemptName({ task: id, attempt });
    const task = taskOf(job, id);
    const opened = await job.once(localStep(name, 'open'), async (): Promise<StepResult<{ worktree: string }>> => {
      const captured = job.done<Captured>(capturedStep(name));
      const ceiling = overSpawnCeiling(job);
      if (ceiling) return { end: { setback: { reason: ceiling }, halt: true } };
      const { worktree } = leaseWorktree(job, name);
      await job.once(localStep(name, 'checkout'), async () => {
        const base = captured?.base ?? headOf(job);
        await checkOut(job, worktree, base, captured?.tree);
        setLease(job, name, { worktree, base, unsaved: !captured && task.role === 'coder' });
      });
      const setback = await setUp(job, worktree, localStep(name, 'setup'), signal);
      return setback ? { end: { setback, halt: true } } : { worktree };
    });
    if (opened.end) return { attempt, end: opened.end };
    return {
      ...opened,
      attempt,
      retries,
      role: task.role,
      agent: calleeOfTask(job, task, retries),
      reviewer: calleeFor(job, 'reviewer'),
    };
  });
}

/** Puts whatever the worktree holds under the attempt's ref. */
export async function saveWork(job: Job, name: string, worktree: string, base: string): Promise<Captured> {
  const { git } = repositoryOf(job);
  const [tree, baseTree] = await Promise.all([
    worktreeOf(job, worktree).snapshot(),
    git(['rev-parse', `${base}^{tree}`]),
  ]);
  if (tree === baseTree) return { base };
  await keepTree(git, savedRef(job, name), tree, base);
  return { base, tree };
}

/** Frees the attempt's worktree, after saving any work that is only there. */
export async function releaseWorktree(job: Job, name: string): Promise<void> {
  const { worktree, base, unsaved } = leasesOf(job)[name] ?? {};
  if (worktree && base && unsaved && worktreeOf(job, worktree).exists) await saveWork(job, name, worktree, base);
  rmSync(job.path(`steps/${localStep(name)}`), { recursive: true, force: true });
  if (worktree) setLease(job, name, undefined);
}

function stateAfter(job: Job, { task, attempt }: Attempt, state: TaskState, end: AttemptEnd): Partial<TaskState> {
  const name = attemptName({ task, attempt });
  if (landingsOf(job).some((landing) => landing.task === task)) return { status: 'verified', setback: undefined };
  const blameless = !end.setback || end.halt || end.retryAt !== undefined;
  const resumable = Boolean((blameless || end.keep) && job.done(capturedStep(name)));
  if (blameless)
    return { status: end.retryAt ? 'paused_quota' : 'pending', retryAt: end.retryAt, resumable, halted: end.setback };
  const retries = state.retries + 1;
  return {
    status: end.final || retries >= policyOf(job).attempts ? 'failed' : 'pending',
    retries,
    failures: (state.failures ?? 0) + 1,
    setback: end.setback,
    resumable,
  };
}

/** Records how an attempt ended. One that was only interrupted uses no retry, and its work is taken up again. */
export async function finishAttempt(
  job: Job,
  attempt: Attempt & { end: AttemptEnd; reply?: string },
): Promise<Pick<TaskState, 'status' | 'retryAt'>> {
  const { task, end, reply } = attempt;
  const { status, retryAt } = await inTurn(`${job.id} ${task}`, async () => {
    const state = stateOf(job, task);
    if (state.status !== 'running' || state.attempt !== attempt.attempt) return state;
    await releaseWorktree(job, attemptName(attempt));
    const seconds = state.seconds + (Date.now() - (state.startedAt ?? Date.now())) / 1000;
    const after = updateState(job, task, {
      ...stateAfter(job, attempt, state, end),
      seconds,
      summary: reply ?? state.summary,
      startedAt: undefined,
    });
    if (end.setback)
      job.report({ type: 'failed', key: task, heading: 'Execute', text: task, detail: end.setback.reason });
    return after;
  });
  if (status === 'verified') await advanceBranches(job);
  return { status, retryAt };
}
