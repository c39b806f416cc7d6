import { collectGarbage, type GcOptions } from '../../app/gc.ts';
import { overview } from '../../app/overview.ts';
import {
  addSchedule,
  findSchedule,
  listSchedules,
  pauseSchedule,
  removeSchedule,
  resumeSchedule,
  type ScheduleOptions,
  triggerSchedule,
} from '../../app/schedules.ts';
import { installService, uninstallService, watchEngine } from '../../app/service.ts';
import { renderGc } from '../gc-view.ts';
import { report, say } from '../output.ts';
import { renderSchedule, renderSchedules } from '../schedule-view.ts';
import { renderStatus } from '../status-view.ts';
import { type FollowOptions, follow } from './follow.ts';
import type { Handler } from './handler.ts';

export const status: Handler<{ fleet?: string; all?: boolean }> = async (context, options) =>
  report(options, await overview(context, options), (found) => renderStatus(found, options.all));

export const scheduleAdd: Handler<Omit<ScheduleOptions, 'action'>> = async (context, options, [action = '']) =>
  report(options, await addSchedule(context, { ...options, action }), renderSchedule);

export const scheduleList: Handler = (context, options, [name]) =>
  name === undefined
    ? report(options, listSchedules(context), renderSchedules)
    : report(options, findSchedule(context, name), renderSchedule);

export const schedulePause: Handler = async (context, options, [name = '']) =>
  report(options, await pauseSchedule(context, name), () => `${name} is paused.`);

export const scheduleResume: Handler = async (context, options, [name = '']) =>
  report(options, await resumeSchedule(context, name), (schedule) => renderSchedules([schedule]));

export const scheduleRemove: Handler = async (context, options, [name = '']) =>
  report(options, await removeSchedule(context, name), () => `${name} is removed, with its keys.`);

export const scheduleTrigger: Handler<FollowOptions> = async (context, options, [name = '']) =>
  follow(context, (await triggerSchedule(context, name)).job_id, options);

export const gc: Handler<GcOptions> = async (context, options) => {
  const result = await collectGarbage(context, options);
  report(options, result, renderGc);
  for (const error of result.errors) say(`error: ${error}`);
  if (result.errors.length > 0) process.exitCode = 1;
};

export const engineInstall: Handler<{ manager?: string }> = async (context, options) =>
  report(options, await installService(context, options), ({ file }) => `Installed and started: ${file}`);

export const engineUninstall: Handler = async (context, options) =>
  report(options, await uninstallService(context), ({ file }) =>
    file ? `Removed: ${file}` : 'No service is installed.',
  );

export const engineWatch: Handler<{ settings?: string }> = (context, { settings }) => {
  const ended = new AbortController();
  for (const signal of ['SIGTERM', 'SIGINT']) process.once(signal, () => ended.abort());
  return watchEngine(context, settings, ended.signal);
};
