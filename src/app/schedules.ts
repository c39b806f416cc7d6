import { FOCUSES } from '../core/discovery/types.ts';
import { rootMessage, UserError } from '../core/errors.ts';
import { BATCH_ACTIONS, type BatchAction, lastName } from '../core/fleet/batch.ts';
import { fleetSettings } from '../core/fleet/settings.ts';
import { cadenceOf } from '../core/operations/cadence.ts';
import type { ScheduledRun } from '../core/operations/schedule.ts';
import { spendSettings } from '../core/settings.ts';
import { oneLine, timestamp } from '../core/text.ts';
import { validate } from '../core/validate.ts';
import { Engine } from '../engine/engine.ts';
import type { Session } from '../engine/session.ts';
import { readFleet } from '../fleet/file.ts';
import { Job } from '../jobs/job.ts';
import { type Place, pathOf, rememberPlace } from '../jobs/places.ts';
import { isAccepted } from '../jobs/registry.ts';
import { dueAt, newRunId, openRun, SCHEDULE_NAME, type Schedule, Schedules } from '../operations/schedule.ts';
import { homePath, openHome } from '../system/home.ts';
import { waitUntil } from '../system/liveness.ts';
import { withoutUserConfig } from '../system/profile.ts';
import { chooseSandbox } from '../system/sandbox.ts';
import { loadConfig } from './config.ts';
import type { Context } from './context.ts';
import { runningSession, sayIfUnwatched } from './engine.ts';
import { groundFor } from './ground.ts';
import { accessOf, checkCanStart } from './new-job.ts';
import { oneOf, type RepoOption, repositoryFor } from './repository.ts';

export interface ScheduleOptions extends RepoOption {
  action: string;
  every?: string;
  cron?: string;
  tz?: string;
  name?: string;
  focus?: string;
  parallel?: string | number;
  paused?: boolean;
  replace?: boolean;
}

export interface ScheduleView
  extends Pick<Schedule, 'name' | 'action' | 'focus' | 'parallel' | 'paused' | 'created_at'> {
  repo?: string;
  fleet?: string;
  every?: string;
  cron?: string;
  time_zone?: string;
  /** Null while it is paused or running. In the past when a run is owed. */
  next_at: string | null;
  runs: ScheduledRun[];
}

const MOST_SCHEDULES = 200;
const START_MS = 90_000;

const schedulesOf = ({ env }: Context): Schedules => new Schedules(homePath(env));
const alarms = () => import('../operations/alarms.ts');

function viewOf(schedule: Schedule): ScheduleView {
  const { name, action, place, focus, parallel, cadence, paused, created_at, runs } = schedule;
  const when = 'every' in cadence ? { every: cadence.every } : cadence;
  const next_at = paused || openRun(schedule) ? null : timestamp(new Date(dueAt(schedule)));
  return { name, action, ...place, focus, parallel, ...when, paused, next_at, created_at, runs };
}

/** The repository or fleet that the options name. */
export async function placeOf(context: Context, { repo, fleet }: RepoOption): Promise<Place> {
  if (repo !== undefined && fleet !== undefined) throw new UserError('Give --repo or --fleet, not both.');
  if (fleet !== undefined) return { fleet: readFleet(fleet, context.cwd, context.env).file };
  return { repo: (await repositoryFor(context, { repo })).root };
}

function nameFor(given: string | undefined, action: BatchAction, place: Place): string {
  const short = lastName(pathOf(place)).replace(/\.json$/, '');
  const made = `${action} ${short}`.toLowerCase().match(/[a-z0-9]+/g) ?? [];
  const name = given ?? made.join('-').slice(0, 60);
  if (SCHEDULE_NAME.test(name)) return name;
  throw new UserError(
    `"${oneLine(name, 70)}" cannot name a schedule. Use up to 60 lowercase letters, digits and dashes.`,
  );
}

/** Finds now, while a person is here, what would make every run fail. */
async function checkCanRun(context: Context, action: BatchAction, { repo, fleet }: Place): Promise<void> {
  checkCanStart(context, 0);
  if (fleet && action === 'discover') await groundFor(context, { fleet });
  if (repo && action !== 'sync' && action !== 'export') loadConfig(repo);
  if (action === 'implement-approved')
    await chooseSandbox({ ...context.env, [spendSettings.scheduled.name]: '1' }, context.say);
}

export async function addSchedule(context: Context, options: ScheduleOptions): Promise<ScheduleView> {
  const action = oneOf('action', options.action, BATCH_ACTIONS);
  const focus = options.focus === undefined ? undefined : oneOf('--focus', options.focus, FOCUSES);
  if (focus && !['run', 'discover'].includes(action)) throw new UserError('--focus goes with "run" or "discover".');
  const parallel =
    options.parallel === undefined
      ? undefined
      : validate(fleetSettings.parallel.schema, options.parallel, '--parallel');
  cadenceOf(options, Date.now());
  const place = await placeOf(context, options);
  const name = nameFor(options.name, action, place);
  const schedules = schedulesOf(context);
  const requireRoom = (old: Schedule | undefined): void => {
    if (old && !options.replace)
      throw new UserError(`There is a schedule "${name}" already. Pass --replace, or choose another --name.`);
    if (!old && schedules.all().length >= MOST_SCHEDULES)
      throw new UserError(
        `There are ${MOST_SCHEDULES} schedules already. Put repositories in a fleet, and schedule that.`,
      );
  };
  requireRoom(schedules.find(name));
  await checkCanRun(context, action, place);

  const session = await context.session();
  const now = Date.now();
  const fresh: Schedule = {
    ...{ name, action, place, focus, parallel, cadence: cadenceOf(options, now), engine: session.engine.name },
    ...{ created_at: timestamp(), paused: options.paused === true, served_until: now, runs: [] },
  };
  const schedule = await schedules.change(name, (old) => {
    requireRoom(old);
    schedules.keepEnv(name, withoutUserConfig(accessOf(context).profile.env));
    return { ...fresh, runs: old?.runs ?? [] };
  });
  await (await alarms()).setAlarm(session, schedule).catch(async (error) => {
    if (!options.replace) await schedules.change(name, () => undefined);
    throw new UserError(
      `Temporal did not take the schedule (${rootMessage(error)}). Plain cron can run the same command.`,
    );
  });
  rememberPlace(openHome(context.env), place);
  sayIfUnwatched(context);
  return viewOf(schedule);
}

/** It needs no engine. */
export const listSchedules = (context: Context): ScheduleView[] => schedulesOf(context).all().map(viewOf);

function requireSchedule(found: Schedule | undefined, name: string): Schedule {
  if (found) return found;
  throw new UserError(`There is no schedule "${oneLine(name, 70)}". See "e3d-pilot schedule list".`);
}

export const findSchedule = (context: Context, name: string): ScheduleView =>
  viewOf(requireSchedule(schedulesOf(context).find(name), name));

function edit(context: Context, name: string, change: (now: Schedule) => Schedule): Promise<Schedule> {
  const schedules = schedulesOf(context);
  requireSchedule(schedules.find(name), name);
  return schedules.change(name, (now) => change(requireSchedule(now, name)));
}

/** The engine that the schedule runs on, started if need be. */
function sessionFor(context: Context, name: string): Promise<Session> {
  if (requireSchedule(schedulesOf(context).find(name), name).engine === new Engine(context.env).name)
    return context.session();
  throw new UserError(
    `Schedule ${name} runs on another Temporal. Set TEMPORAL_ADDRESS and TEMPORAL_NAMESPACE as they were when it was added.`,
  );
}

/** Stopping a schedule takes only its file. So it starts no engine, and does not fail with one. */
async function tellIfRunning(context: Context, schedule: Schedule, tell: (session: Session) => Promise<void>) {
  const run = openRun(schedule);
  if (run) context.say(`Its job ${run.id} goes on. Stop that with "e3d-pilot jobs cancel ${run.id}".`);
  const session = await runningSession(context);
  if (session?.engine.name === schedule.engine) await tell(session).catch(() => {});
}

export async function pauseSchedule(context: Context, name: string): Promise<ScheduleView> {
  const schedule = await edit(context, name, (now) => ({ ...now, paused: true, asked: undefined }));
  await tellIfRunning(context, schedule, async (session) => (await alarms()).setAlarm(session, schedule));
  return viewOf(schedule);
}

/** Times that passed during the pause are let go. */
export async function resumeSchedule(context: Context, name: string): Promise<ScheduleView> {
  const session = await sessionFor(context, name);
  const schedule = await edit(context, name, (now) =>
    now.paused ? { ...now, paused: false, served_until: Date.now() } : now,
  );
  await (await alarms()).setAlarm(session, schedule);
  return viewOf(schedule);
}

export async function removeSchedule(context: Context, name: string): Promise<ScheduleView> {
  const schedules = schedulesOf(context);
  const schedule = requireSchedule(schedules.find(name), name);
  await schedules.change(name, () => undefined);
  await tellIfRunning(context, schedule, async (session) => (await alarms()).clearAlarm(session, name));
  return { ...viewOf(schedule), next_at: null };
}

/** Runs it now, even if it is paused, with the schedule's own settings. Returns once the job has started, or the one under way. */
export async function triggerSchedule(context: Context, name: string): Promise<{ job_id: string }> {
  const session = await sessionFor(context, name);
  const home = homePath(context.env);
  const isBusy = (now: Schedule): boolean => {
    const run = openRun(now);
    return run !== undefined && !new Job(home, run.id).outcome();
  };
  const schedule = await edit(context, name, (now) =>
    isBusy(now) || now.asked ? now : { ...now, asked: newRunId(name) },
  );
  const job = new Job(home, schedule.asked ?? openRun(schedule)?.id ?? '');
  if (schedule.asked) await (await alarms()).ringAlarm(session, schedule);
  else context.say(`${name} is running already.`);

  const ended = (): ScheduledRun | undefined =>
    requireSchedule(schedulesOf(context).find(name), name).runs.find(({ id, ended_at }) => id === job.id && ended_at);
  await waitUntil(async () => isAccepted(job) || ended() !== undefined || !(await context.keepEngineUp()), START_MS);
  if (isAccepted(job)) return { job_id: job.id };
  throw new UserError(ended()?.note ?? `${name} has not started yet. See "e3d-pilot engine logs".`);
}
