import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { currentRun } from '../autopilot/current.ts';
import { isSettled, type Status } from '../core/ideas/lifecycle.ts';
import { Guest } from '../hosts/guest.ts';
import type { JobSummary } from '../jobs/catalog.ts';
import { Job } from '../jobs/job.ts';
import { type Place, pathOf, placeOfJob } from '../jobs/places.ts';
import { workspaceOf } from '../jobs/workspace.ts';
import { Ledger } from '../ledger/ledger.ts';
import { namesIn, readJsonIfPresent } from '../system/files.ts';
import { openRun, Schedules } from './schedule.ts';

export const ledgerAt = ({ repo, fleet }: Place): Ledger =>
  repo === undefined ? new Ledger(dirname(fleet), 'fleet') : new Ledger(repo);

/** The folder of every engine that this home has used. */
export const engineFolders = (home: string): string[] =>
  namesIn(home).flatMap((name) => (/^engine(-[0-9a-f]{8})?$/.test(name) ? [join(home, name)] : []));

/** The workflows of that engine whose history the exporter has yet to read, with their jobs. */
export function unexportedIn(engineFolder: string): { job?: string }[] {
  const folder = join(engineFolder, 'unexported');
  return namesIn(folder).flatMap((name) => (name.endsWith('.json') && readJsonIfPresent(join(folder, name))) || []);
}

/** Each idea's status. A ledger that cannot be read has none, and so lets nothing go. */
export async function statusesIn(ledger: Ledger): Promise<Map<string, Status>> {
  const ideas = await ledger.read().then(
    (view) => view.summaries(),
    () => [],
  );
  return new Map(ideas.flatMap(({ idea_id, status, conflict }) => (conflict ? [] : [[idea_id, status]])));
}

/** The jobs whose results have yet to be collected: by a job that can go on, by another host, or by a schedule. */
function awaitedJobs(home: string, catalog: JobSummary[]): Set<string> {
  const parents = [
    ...catalog.filter(({ state }) => state === 'running' || state === 'paused').map(({ id }) => new Job(home, id)),
    ...namesIn(join(home, 'guests')).map((id) => new Guest(home, id)),
  ];
  const offspring = parents.flatMap((job) =>
    namesIn(job.path('offspring'))
      .filter((part) => !part.includes('.'))
      .flatMap((part) => namesIn(job.path(`offspring/${part}`))),
  );
  return new Set([...offspring, ...new Schedules(home).all().flatMap((schedule) => openRun(schedule)?.id ?? [])]);
}

/** Returns the test of why a job's folder must stay, whatever its age. In doubt, it stays. */
export function needsIn(home: string, catalog: JobSummary[]): (job: JobSummary) => Promise<string | undefined> {
  const awaited = awaitedJobs(home, catalog);
  const unexported = new Set(engineFolders(home).flatMap((folder) => unexportedIn(folder).map(({ job }) => job)));
  const ledgers = new Map<string, Promise<Map<string, Status>>>();

  async function statusOf(job: JobSummary): Promise<Status | undefined> {
    const place = placeOfJob(job);
    if (!place || !existsSync(pathOf(place))) return undefined;
    const ledger = ledgerAt(place);
    if (!ledgers.has(ledger.file)) ledgers.set(ledger.file, statusesIn(ledger));
    return (await ledgers.get(ledger.file))?.get(job.idea_id ?? '');
  }

  function autopilotNeed({ id, state }: JobSummary): string | undefined {
    const { gitDir } = workspaceOf(new Job(home, id));
    if (!existsSync(gitDir)) return state === 'succeeded' ? undefined : 'its repository is missing';
    return currentRun({ gitDir })?.id === id ? "it is its repository's latest autopilot run" : undefined;
  }

  return async (job) => {
    const { id, kind, state } = job;
    if (!job.finished_at || existsSync(new Job(home, id).accessFile)) return 'it is live';
    if (awaited.has(id)) return 'another job waits for its result';
    if (unexported.has(id)) return 'its history is not exported yet';
    if (kind === 'autopilot') return autopilotNeed(job);
    if (state === 'paused') return 'it waits for a person';
    if (kind !== 'implement' && kind !== 'fleetImplement') return undefined;
    const status = await statusOf(job);
    if (!status) return 'its idea is in no ledger that can be read';
    return isSettled(status) ? undefined : 'its idea is still open';
  };
}
