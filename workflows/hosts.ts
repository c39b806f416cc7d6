import { type ActivityOptions, isCancellation, proxyActivities, TimeoutFailure } from '@temporalio/workflow';
import type { TurnActivities } from '../activities/fleet.ts';
import { type Destination, guestQueue, type Visit, type VisitEnd } from '../src/core/hosts/types.ts';
import { STEP_OPTIONS } from './step.ts';

/** What a worker does for other hosts. */
export interface GuestActivities extends TurnActivities {
  answerCall(visit: Visit): Promise<void>;
  runCommand(visit: Visit): Promise<void>;
}

/** Steps on another host. Unlike a local one, each fails when no worker there takes it in time. */
export function stepOn(host: Destination, summary: string, more: ActivityOptions = {}): GuestActivities {
  return proxyActivities<GuestActivities>({
    ...STEP_OPTIONS,
    summary: `${summary}, on host ${host.name}`,
    taskQueue: guestQueue(host.queue),
    scheduleToStartTimeout: host.waitMs,
    ...more,
  });
}

/** Whether a step failed because no worker took it. */
export function isUntaken(error: unknown): boolean {
  const { cause } = error as Error;
  return cause instanceof TimeoutFailure && cause.timeoutType === 'SCHEDULE_TO_START';
}

const CALL_TRIES = 5;

/** No job closes on that host, so only a heartbeat can tell it to stop. */
const WAIT_FOR_STOP: ActivityOptions = { cancellationType: 'WAIT_CANCELLATION_COMPLETED' };

/** Has another host make one model call. One that breaks off is asked again at once, since it may only have restarted. */
export async function sentCall(visit: Visit): Promise<VisitEnd> {
  // Temporal's own retry would not tell a call that was lost from one that was never begun.
  const { answerCall } = stepOn(visit.host, 'A model call', { ...WAIT_FOR_STOP, retry: { maximumAttempts: 1 } });
  for (let tries = 0; tries < CALL_TRIES; tries++) {
    try {
      await answerCall(visit);
      return 'answered';
    } catch (error) {
      if (isCancellation(error)) throw error;
      if (isUntaken(error)) return tries === 0 ? 'untaken' : 'lost';
    }
  }
  return 'lost';
}

/** Runs one command on the host that has its repository. */
export async function sentCommand(visit: Visit): Promise<void> {
  await stepOn(visit.host, 'A command', WAIT_FOR_STOP).runCommand(visit);
}
