import { type ActivityOptions, proxyActivities } from '@temporalio/workflow';
import type { Activities } from '../activities/index.ts';

export const STEP_OPTIONS: ActivityOptions = {
  // Each step keeps its own deadline. Here only a dead worker has to be noticed, and heartbeats do that.
  startToCloseTimeout: '8 days',
  heartbeatTimeout: '6s',
  // These attempts are for crashes. Failed model calls have a smaller limit, which the activity counts itself.
  retry: { initialInterval: '100ms', maximumInterval: '2s', maximumAttempts: 50 },
  // No need to wait for a heartbeat to carry a cancellation: closing a job stops its steps, and waits for them.
  cancellationType: 'TRY_CANCEL',
};

/** The activities, labelled with `summary` in the Temporal UI. */
export function step(summary: string): Activities {
  return proxyActivities<Activities>({ ...STEP_OPTIONS, summary });
}
