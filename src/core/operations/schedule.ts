import type { TurnState } from '../fleet/batch.ts';

/** All that a schedule's workflow is told. What is to be done, and whether it is due, is read from the home folder. */
export interface Alarm {
  schedule: string;
}

export interface ScheduledRun {
  /** Also the id of its job. */
  id: string;
  cause: 'time' | 'trigger';
  began_at: string;
  ended_at?: string;
  state: TurnState | 'running';
  note?: string;
}

/** The id of a Temporal Schedule. Homes may share a namespace, and no job's id has a dot. */
export const alarmId = (name: string, taskQueue: string): string => `schedule.${name}.${taskQueue.slice(-12)}`;

/** Temporal names each workflow of a schedule by adding the time to its id. This takes that off, and leaves other ids alone. */
export const withoutFiringTime = (workflowId: string): string =>
  workflowId.replace(/^(schedule\.[\w-]+\.\w+)-\d{4}-[\d-]+T[\d:]+Z$/, '$1');
