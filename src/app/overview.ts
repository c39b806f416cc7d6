import { existsSync } from 'node:fs';
import { UserError } from '../core/errors.ts';
import type { Progress } from '../core/job.ts';
import { Engine, type EngineStatus, engineStatus } from '../engine/engine.ts';
import { readFleet, requireMember } from '../fleet/file.ts';
import { catalogOf, type JobSummary } from '../jobs/catalog.ts';
import { Job } from '../jobs/job.ts';
import { knownPlaces, type Place, pathOf } from '../jobs/places.ts';
import { progressOf } from '../jobs/progress.ts';
import { isPaused, stateFolder } from '../ledger/layout.ts';
import { ledgerAt } from '../operations/needs.ts';
import { DAY_MS } from '../operations/old-jobs.ts';
import { installationOf } from '../operations/service.ts';
import { dayFile } from '../spend/governor.ts';
import { budgetOf, type Totals, totalsOf } from '../spend/report.ts';
import { Tally } from '../spend/tally.ts';
import type { Context } from './context.ts';
import { type InboxItem, inboxOf } from './inbox.ts';
import { withPlacesOpen } from './places.ts';
import { type RepoOption, repositoryFor } from './repository.ts';
import { listSchedules, placeOf, type ScheduleView } from './schedules.ts';

export interface Failure {
  /** One of the two is set. */
  job_id?: string;
  schedule?: string;
  label: string;
  repo?: string;
  fleet?: string;
  at: string;
  reason: string | null;
}

export interface Overview {
  engine: EngineStatus & { installed: boolean };
  places: (Place & { paused: boolean })[];
  running: (JobSummary & { doing: string | null })[];
  waiting: InboxItem<Place>[];
  /** Jobs that wait for a printed signal. */
  unsent: JobSummary[];
  failed: Failure[];
  cost: { today: Totals; week: Totals; daily_usd_limit: number | null };
  schedules: ScheduleView[];
  unreadable: { place: Place; reason: string }[];
}

const DAYS = 7;

/** A fleet stands for its repositories too. What cannot be read is said, since something may wait there. */
function withMembers({ cwd, env }: Context, places: Place[], unreadable: Overview['unreadable']): Place[] {
  function readable<Found>(place: Place, read: () => Found[]): Found[] {
    try {
      return read();
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      unreadable.push({ place, reason: error.message });
      return [];
    }
  }
  const listed = places.flatMap((place) =>
    readable(place, () => (place.fleet ? readFleet(place.fleet, cwd, env).repos : [])),
  );
  const members = [...new Set(listed)].flatMap((repo) =>
    readable({ repo }, () => {
      requireMember(repo);
      return [{ repo }];
    }),
  );
  const all = new Map([...places, ...members].map((place) => [pathOf(place), place]));
  return [...all.values()].sort((one, other) => pathOf(one).localeCompare(pathOf(other)));
}

async function placesAround(context: Context, home: string): Promise<Place[]> {
  const here = await repositoryFor(context, {}).catch(() => undefined);
  return [...knownPlaces(home), ...(here && existsSync(stateFolder(here.root)) ? [{ repo: here.root }] : [])];
}

/** The latest step that has begun and not ended. */
function doingOf(job: Job): string | null {
  const open = new Map<string, Progress>();
  for (const progress of progressOf(job)) {
    if (progress.type !== 'note') open.delete(progress.key);
    if (progress.type === 'started') open.set(progress.key, progress);
  }
  const last = [...open.values()].at(-1);
  return last ? [last.heading, last.text].filter(Boolean).join(': ') : null;
}

/** A failure is over once the same work has been started again, and a schedule's once it has run again. */
function failuresOf(jobs: JobSummary[], schedules: ScheduleView[]): Failure[] {
  const scheduled = new Set(schedules.flatMap(({ runs }) => runs.map(({ id }) => id)));
  const seen = new Set<string>();
  const ofJobs = jobs.flatMap(({ id, kind, repo, fleet, idea_id, label, state, reason, finished_at }): Failure[] => {
    const work = [kind, repo ?? fleet, idea_id ?? (['discovery', 'autopilot'].includes(kind) ? '' : label)].join('\n');
    const counts = state === 'failed' && !seen.has(work) && !scheduled.has(id);
    seen.add(work);
    return counts && finished_at ? [{ job_id: id, label, repo, fleet, at: finished_at, reason }] : [];
  });
  const ofSchedules = schedules.flatMap(({ name, action, repo, fleet, runs }): Failure[] => {
    const { state, ended_at: at, note = null } = runs.find(({ ended_at }) => ended_at) ?? {};
    return state === 'failed' && at ? [{ schedule: name, label: action, repo, fleet, at, reason: note }] : [];
  });
  const recent = ofJobs.filter(({ at }) => Date.now() - Date.parse(at) < DAYS * DAY_MS);
  return [...ofSchedules, ...recent].sort((one, other) => Date.parse(other.at) - Date.parse(one.at));
}

function costOf({ profile }: Context, home: string, counts: (job: string) => boolean): Overview['cost'] {
  const days = Array.from({ length: DAYS }, (_, back) => {
    const day = new Date(Date.now() - back * DAY_MS).toISOString().slice(0, 10);
    return [...new Tally(dayFile(home, day)).refresh().rows.values()].filter(({ job }) => counts(job));
  });
  return {
    today: totalsOf(days[0] ?? []),
    week: totalsOf(days.flat()),
    daily_usd_limit: budgetOf(home, profile).usd_limit,
  };
}

/** What runs, waits, failed and was spent: everywhere that this home folder has worked, or at one place. It needs no engine. */
export async function overview(context: Context, options: RepoOption): Promise<Overview> {
  const engine = new Engine(context.env);
  const { home } = engine;
  const narrowed = options.repo !== undefined || options.fleet !== undefined;
  const unreadable: Overview['unreadable'] = [];
  const chosen = narrowed ? [await placeOf(context, options)] : await placesAround(context, home);
  const places = withMembers(context, chosen, unreadable);
  const paths = new Set(places.map(pathOf));
  const isShown = (path: string | undefined): boolean => !narrowed || (path !== undefined && paths.has(path));

  const inbox = await inboxOf(await withPlacesOpen(context, places), places);
  const schedules = listSchedules(context).filter(({ repo, fleet }) => isShown(repo ?? fleet));
  const jobs = catalogOf(home).filter(({ repo, fleet }) => isShown(repo ?? fleet));
  const ids = new Set(jobs.map(({ id }) => id));
  return {
    engine: { ...engineStatus(engine), installed: installationOf(engine) !== undefined },
    places: places.map((place) => {
      const { repo, kind } = ledgerAt(place);
      return { ...place, paused: isPaused(repo, kind) };
    }),
    running: jobs.flatMap((job) =>
      job.state === 'running' ? [{ ...job, doing: doingOf(new Job(home, job.id)) }] : [],
    ),
    waiting: inbox.items,
    unsent: jobs.filter(({ state }) => state === 'unsent'),
    failed: failuresOf(jobs, schedules),
    cost: costOf(context, home, (job) => !narrowed || ids.has(job)),
    schedules,
    unreadable: [...unreadable, ...inbox.unreadable],
  };
}
