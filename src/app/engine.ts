import { UserError } from '../core/errors.ts';
import { count } from '../core/text.ts';
import { logFile } from '../engine/daemon.ts';
import { Engine, type EngineStatus, engineStatus } from '../engine/engine.ts';
import { stopEngine } from '../engine/lifecycle.ts';
import { isAccepted, liveJobs } from '../jobs/registry.ts';
import { readIfPresent } from '../system/files.ts';
import { openHome } from '../system/home.ts';
import type { Context } from './context.ts';

export type { EngineStatus };

export const status = ({ env }: Context): EngineStatus => engineStatus(new Engine(env));

export async function start(context: Context): Promise<EngineStatus> {
  openHome(context.env);
  await context.keepEngineUp();
  return status(context);
}

export async function stop(context: Context): Promise<EngineStatus> {
  const engine = new Engine(context.env);
  const live = liveJobs(engine.home).filter(isAccepted).length;
  if (live > 0) context.say(`${count(live, 'unfinished job')} will go on when the engine next starts.`);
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
