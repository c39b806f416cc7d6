import { rmSync } from 'node:fs';
import { join } from 'node:path';
import type { BatchAction } from '../core/fleet/batch.ts';
import { type Cadence, nextTime } from '../core/operations/cadence.ts';
import type { ScheduledRun } from '../core/operations/schedule.ts';
import type { Env } from '../core/setting.ts';
import { idStamp, timestamp } from '../core/text.ts';
import type { Place } from '../jobs/places.ts';
import { randomHex } from '../system/digest.ts';
import { ensureFolder, namesIn, readJsonIfPresent, writeWhole } from '../system/files.ts';
import { withLock } from '../system/lock.ts';

/** `schedules/<name>.json`. This is the schedule; the one in Temporal only rings when it is time to look here. */
export interface Schedule {
  name: string;
  action: BatchAction;
  place: Place;
  focus?: string;
  parallel?: number;
  cadence: Cadence;
  engine: string;
  created_at: string;
  paused: boolean;
  /** Its times up to this moment have been run or let go. */
  served_until: number;
  /** A person has asked for a run now, under this id. */
  asked?: string;
  /** The latest, newest first. */
  runs: ScheduledRun[];
}

export const SCHEDULE_NAME = /^[a-z0-9][a-z0-9_-]{0,59}$/;
const KEPT_RUNS = 20;

export const openRun = ({ runs: [last] }: Schedule): ScheduledRun | undefined =>
  last?.state === 'running' ? last : undefined;

/** It is in the past when a run is owed. However many times were missed, that is one run. */
export const dueAt = ({ paused, cadence, served_until }: Schedule): number =>
  paused ? Infinity : nextTime(cadence, served_until);

export const newRunId = (name: string): string => `${name}-${idStamp()}-${randomHex(6)}`;

/** The run that is under way, or else a new one if the clock or a person calls for it. */
export function withRunClaimed(schedule: Schedule, now: number): Schedule {
  const { name, asked, runs } = schedule;
  if (openRun(schedule) || (!asked && dueAt(schedule) > now)) return schedule;
  const run: ScheduledRun = {
    id: asked ?? newRunId(name),
    cause: asked ? 'trigger' : 'time',
    began_at: timestamp(new Date(now)),
    state: 'running',
  };
  return { ...schedule, asked: undefined, runs: [run, ...runs].slice(0, KEPT_RUNS) };
}

/** Times that came while the run was under way are let go. */
export function withRunEnded(
  schedule: Schedule,
  ended: Pick<ScheduledRun, 'id' | 'state' | 'note'>,
  at: number,
): Schedule {
  const run = openRun(schedule);
  if (run?.id !== ended.id) return schedule;
  const runs = [{ ...run, ...ended, ended_at: timestamp(new Date(at)) }, ...schedule.runs.slice(1)];
  return { ...schedule, served_until: at, runs };
}

/** A home folder's schedules. */
export class Schedules {
  readonly #folder: string;

  constructor(home: string) {
    this.#folder = join(home, 'schedules');
  }

  #file(name: string, kind: 'json' | 'env'): string {
    return join(this.#folder, `${name}.${kind}`);
  }

  find(name: string): Schedule | undefined {
    return SCHEDULE_NAME.test(name) ? readJsonIfPresent(this.#file(name, 'json')) : undefined;
  }

  all(): Schedule[] {
    return namesIn(this.#folder)
      .sort()
      .flatMap((file) => (file.endsWith('.json') && this.find(file.slice(0, -5))) || []);
  }

  /** The variables, keys among them, of the shell that added it. */
  envOf(name: string): Env | undefined {
    return readJsonIfPresent(this.#file(name, 'env'));
  }

  /** Call inside `change`. */
  keepEnv(name: string, env: Env): void {
    writeWhole(this.#file(name, 'env'), JSON.stringify(env), { mode: 0o600, flush: true });
  }

  /** Commands and the worker take turns. Returning nothing removes the schedule and its keys. */
  change<After extends Schedule | undefined>(name: string, edit: (now: Schedule | undefined) => After): Promise<After> {
    ensureFolder(this.#folder);
    return withLock(join(this.#folder, 'lock'), () => {
      const before = this.find(name);
      const after = edit(before);
      if (after && after !== before) writeWhole(this.#file(name, 'json'), JSON.stringify(after), { flush: true });
      if (before && !after)
        for (const kind of ['env', 'json'] as const) rmSync(this.#file(name, kind), { force: true });
      return after;
    });
  }
}
