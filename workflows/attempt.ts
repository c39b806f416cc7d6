import { isTurnedAway } from '../src/core/errors.ts';
import type { CallFailure } from '../src/core/job.ts';
import { type AttemptEnd, attemptName, type TaskNode } from '../src/core/task-graph.ts';
import { ask } from './ask.ts';
import { step } from './step.ts';

export interface AttemptOptions {
  job: string;
  /** Each task is reviewed, and a spent quota is left to the scheduler to wait for. */
  unattended: boolean;
  /** The agent is done, so its slot is free. */
  onCoded(): void;
  /** The work is in, so tasks that depend on it may start. */
  onLanded(): void;
}

function endAfter({ provider, kind, reason, quota }: CallFailure, unattended: boolean): AttemptEnd {
  const setback = { reason: `${provider} failed (${reason})` };
  return quota && unattended
    ? { setback, retryAt: quota.resetAt }
    : { setback, halt: isTurnedAway(kind) || kind === 'budget' };
}

/** One try at a task, from a clean worktree to its landing. */
export async function attemptTask(
  task: string,
  { job, unattended, onCoded, onLanded }: AttemptOptions,
): Promise<Pick<TaskNode, 'status' | 'retryAt'> & { halt?: string }> {
  const opened = await step(`${task}: open a worktree`).openAttempt({ job, task });
  const attempt = { job, task, attempt: opened.attempt };
  let reply: string | undefined;

  async function work(): Promise<AttemptEnd> {
    if (opened.end) return opened.end;
    const { worktree, role, agent, reviewer, retries } = opened;
    const id = attemptName(attempt);
    const call = { job, worktree, task, heading: 'Execute', leaveQuota: unattended };
    if (role !== 'reviewer') {
      const done = await ask({ ...call, ...agent, id, ask: role === 'coder' ? 'code' : 'survey', input: { task } });
      if (!done.ok) return endAfter(done, unattended);
      reply = done.reply;
    }
    onCoded();

    const checked = await step(`${task}: guard, commit and verify`).checkAttempt({ ...attempt, worktree });
    if (checked.end) return checked.end;
    const { base, commit, patch, verification } = checked;
    if (patch || role === 'reviewer') {
      const judge = role === 'reviewer' ? agent : reviewer;
      const verdict = await ask({
        ...call,
        ...judge,
        id: `${id}-review-${retries + 1}`,
        ask: 'reviewTask',
        input: { task, patch, verification },
      });
      // Silence is not approval, but neither is it a reason to pay for the code again.
      if (!verdict.ok) return { ...endAfter(verdict, unattended), keep: true };
      if (!verdict.brief.approved)
        return {
          setback: { reason: `${verdict.provider} blocked it`, detail: verdict.reply },
          final: role === 'reviewer',
        };
    }
    const landed = await step(`${task}: land`).landAttempt({ ...attempt, worktree, base, commit });
    if (!landed.end) onLanded();
    return landed.end ?? {};
  }

  const end = await work();
  onCoded();
  const state = await step(`${task}: record attempt ${attempt.attempt}`).finishAttempt({ ...attempt, end, reply });
  return { ...state, halt: end.halt ? `${task}: ${end.setback?.reason}` : undefined };
}
