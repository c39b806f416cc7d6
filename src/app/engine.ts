import { existsSync } from 'node:fs';
import { UserError } from '../core/errors.ts';
import { count } from '../core/text.ts';
import { logFile } from '../engine/daemon.ts';
import { Engine, type EngineStatus, engineStatus } from '../engine/engine.ts';
import { STOPPED, stopEngine } from '../engine/lifecycle.ts';
import type { Session } from '../engine/session.ts';
import type { Job, JobAccess } from '../jobs/job.ts';
import { isAccepted, liveJobs } from '../jobs/registry.ts';
import { Schedules } from '../operations/schedule.ts';
import { installationOf } from '../operations/service.ts';
import { readIfPresent, readJsonIfPresent, writeWhole } from '../system/files.ts';
import { openHome } from '../system/home.ts';
import type { Context } from './context.ts';

export type { EngineStatus };

export const status = ({ env }: Context): EngineStatus => engineStatus(new Engine(env));

/** A connection that starts nothing, if the engine is running. */
export async function runningSession({ env }: Context): Promise<Session | undefined> {
  const engine = new Engine(env);
  const { worker, address } = engine;
  const ready = engine.readiness(worker);
  if (!worker || !ready || !address) return undefined;
  const { Session } = await import('../engine/session.ts');
  return new Session(engine, { address, taskQueue: worker.taskQueue, searchable: ready.searchable });
}

const schedulesOn = ({ home, name }: Engine): number =>
  new Schedules(home).all().filter(({ engine }) => engine === name).length;

export function hasWork(engine: Engine): boolean {
  const isOwn = (job: Job): boolean => readJsonIfPresent<JobAccess>(job.accessFile)?.engine === engine.name;
  return schedulesOn(engine) > 0 || liveJobs(engine.home).filter(isAccepted).some(isOwn);
}

export function sayIfUnwatched({ env, say }: Context): void {
  if (!installationOf(new Engine(env)))
    say('After a reboot, schedules wait until the engine is started. "e3d-pilot engine install" sees to that.');
}

export async function start(context: Context): Promise<EngineStatus> {
  openHome(context.env);
  await context.keepEngineUp();
  return status(context);
}

export async function stop(context: Context): Promise<EngineStatus> {
  const engine = new Engine(context.env);
  const live = liveJobs(engine.home).filter(isAccepted).length;
  if (live > 0) context.say(`${count(live, 'unfinished job')} will go on when the engine next starts.`);
  const schedules = schedulesOn(engine);
  if (schedules > 0) context.say(`${count(schedules, 'schedule')} will not run until the engine next starts.`);
  if (existsSync(engine.dir)) writeWhole(engine.file(STOPPED), '');
  await stopEngine(engine);
  return status(context);
}

export async function uiAddress(context: Context): Promise<string> {
  if (new Engine(context.env).external)
    throw new UserError(
      'An external Temporal has its own UI. Ask its operator for the address, or unset TEMPORAL_ADDRESS.',
    );
  return (await start(context)).ui_url as string;
}

export function logs({ env }: Context, lines: number): { part: string; path: string; lines: string[] }[] {
  const engine = new Engine(env);
  return (engine.external ? (['worker'] as const) : (['server', 'worker'] as const)).map((part) => {
    const path = logFile(engine, part);
    return { part, path, lines: (readIfPresent(path) ?? '').split('\n').filter(Boolean).slice(-lines) };
  });
}
