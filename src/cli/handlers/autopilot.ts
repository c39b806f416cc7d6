import { type RunOptions, startAutopilot, autopilotStatus as statusOf } from '../../app/autopilot.ts';
import { pauseAutopilot, resumeAutopilot, stopAutopilot } from '../../app/autopilot-control.ts';
import { report } from '../output.ts';
import { renderRun } from '../run-view.ts';
import { type FollowOptions, follow } from './follow.ts';
import type { Handler } from './handler.ts';

export const autopilotRun: Handler<Omit<RunOptions, 'parallel'> & FollowOptions & { parallel?: string }> = async (
  context,
  options,
  [goal],
) => {
  const parallel = options.parallel === undefined ? undefined : Number(options.parallel);
  await follow(context, await startAutopilot(context, { ...options, goal, parallel }), options);
};

export const autopilotResume: Handler<FollowOptions> = async (context, options) =>
  follow(context, await resumeAutopilot(context, options), options);
export const autopilotStatus: Handler = async (context, options) =>
  report(options, await statusOf(context, options), renderRun);
export const autopilotPause: Handler = async (context, options) =>
  report(options, await pauseAutopilot(context, options), renderRun);
export const autopilotStop: Handler = async (context, options) =>
  report(options, await stopAutopilot(context, options), renderRun);
