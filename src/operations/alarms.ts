import { ScheduleAlreadyRunning, ScheduleNotFoundError, type ScheduleSpec } from '@temporalio/client';
import { type Cadence, intervalMs, plainCronLines } from '../core/operations/cadence.ts';
import { type Alarm, alarmId } from '../core/operations/schedule.ts';
import type { Session } from '../engine/session.ts';
import type { Schedule } from './schedule.ts';

function specOf(cadence: Cadence): ScheduleSpec {
  if ('cron' in cadence) return { cronExpressions: plainCronLines(cadence.cron), timezone: cadence.time_zone };
  const every = intervalMs(cadence.every);
  return { intervals: [{ every, offset: cadence.anchor % every }] };
}

/** Makes the Temporal Schedule say what the home folder says, whatever it said before. */
export async function setAlarm(session: Session, { name, action, cadence, paused }: Schedule): Promise<void> {
  const { taskQueue } = session;
  const scheduleId = alarmId(name, taskQueue);
  const settings = {
    spec: specOf(cadence),
    action: {
      type: 'startWorkflow' as const,
      workflowType: 'scheduled',
      workflowId: scheduleId,
      taskQueue,
      args: [{ schedule: name } satisfies Alarm],
      staticSummary: `Schedule ${name}: ${action}`,
    },
    // Temporal would make up for every missed time. The worker asks for one run in their place.
    policies: { overlap: 'SKIP' as const, catchupWindow: 10_000 },
    state: { paused, note: 'Change this with "e3d-pilot schedule". Edits made here are undone.' },
  };
  await session.call(async (client) => {
    try {
      await client.schedule.create({ scheduleId, ...settings });
    } catch (error) {
      if (!(error instanceof ScheduleAlreadyRunning)) throw error;
      await client.schedule.getHandle(scheduleId).update(() => settings);
    }
  });
}

/** Rings now, unless its last workflow is still running. */
export async function ringAlarm(session: Session, schedule: Schedule): Promise<void> {
  await setAlarm(session, schedule);
  await session.call((client) => client.schedule.getHandle(alarmId(schedule.name, session.taskQueue)).trigger('SKIP'));
}

export async function clearAlarm(session: Session, name: string): Promise<void> {
  await session
    .call((client) => client.schedule.getHandle(alarmId(name, session.taskQueue)).delete())
    .catch((error) => {
      if (!(error instanceof ScheduleNotFoundError)) throw error;
    });
}
