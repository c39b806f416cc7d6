import type { Alarm, ScheduledRun } from '../src/core/operations/schedule.ts';

/** These call the app, so the worker supplies them. */
export interface ScheduleActivities {
  claimRun(alarm: Alarm): Promise<{ run?: string }>;
  finishRun(claim: Alarm & { run: string }): Promise<Pick<ScheduledRun, 'state'>>;
}
