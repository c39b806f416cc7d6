import { positiveWhole, setting } from '../setting.ts';

export const operationsSettings = {
  keepDays: setting(
    'E3D_PILOT_KEEP_DAYS',
    positiveWhole.default(90),
    "Days that a finished job's prompts, replies and result are kept, unless it is still needed.",
  ),
  keepJobs: setting(
    'E3D_PILOT_KEEP_JOBS',
    positiveWhole.default(5000),
    'Most finished jobs that are kept, not counting those still needed. The oldest go first.',
  ),
  keepMb: setting('E3D_PILOT_KEEP_MB', positiveWhole.default(2000), 'Most megabytes that those jobs may take.'),
  usageDays: setting('E3D_PILOT_KEEP_USAGE_DAYS', positiveWhole.default(400), "Days that each day's spend is kept."),
  historyMb: setting(
    'E3D_PILOT_HISTORY_MB',
    positiveWhole.default(1000),
    "Megabytes past which the embedded server's database is begun afresh, at a moment when no job is live.",
  ),
};
