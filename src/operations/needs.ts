import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { currentRun } from '../autopilot/current.ts';
import { isSettled, type Status } from '../core/ideas/lifecycle.ts';
import type { JobSummary } from '../jobs/catalog.ts';
import { Job } from '../jobs/job.ts';
import { knownPlaces, type Place } from '../jobs/places.ts';
import { liveJobs } from '../jobs/registry.ts';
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

/** The jobs whose results a live job or a schedule has yet to collect. */
function awaitedJobs(home: string): Set<string> {
  const offspring = liveJobs(home).flatMap((job) =>
    namesIn(job.path('offspring'))
      .filter((part) => !part.includes('.'))
      .flatMap((part) => namesIn(job.path(`offspring/${part}`))),
  );
  return new Set([...offspring, ...new Schedules(home).all().flatMap((schedule) => openRun(schedule)?.id ?? [])]);
}

/** Returns the test of why a job's folder must stay, whatever its age. In doubt, it stays. */
export function needsIn(home: string): (job: JobSummary) => Promise<string | undefined> {
  const awaited = awaitedJobs(home);
  const unexported = new Set(engineFolders(home).flatMap((folder) => unexportedIn(folder).map(({ job }) => job)));
  const fleets = knownPlaces(home).filter(({ fleet }) => fleet);
  const ledgers = new Map<string, Promise<Map<string, Status>>>();

  async function statusOf(ideaId: string, repo: string | undefined): Promise<Status | undefined> {
    for (const ledger of [...(repo && existsSync(repo) ? [{ repo }] : []), ...fleets].map(ledgerAt)) {
      if (!ledgers.has(ledger.file)) ledgers.set(ledger.file, statusesIn(ledger));
      const status = (await ledgers.get(ledger.file))?.get(ideaId);
      if (status) return status;
    }
    return undefined;
  }

  function autopilotNeed({ id, state }: JobSummary): string | undefined {
    const { gitDir } = workspaceOf(new Job(home, id));
    if (!existsSync(gitDir)) return state === 'succeeded' ? undefined : 'its repository is missing';
    return currentRun({ gitDir })?.id === id ? "it is its repository's latest autopilot run" : undefined;
  }

  return async (job) => {
    const { id, kind, state, repo, idea_id } = job;
    if (!job.finished_at || existsSync(new Job(home, id).accessFile)) return 'it is live';
    if (awaited.has(id)) return 'a live job waits for its result';
    if (unexported.has(id)) return 'its history is not exported yet';
    if (kind === 'autopilot') return autopilotNeed(job);
    if (state === 'paused') return 'it waits for a person';
    if (!idea_id || ['debate', 'dedup', 'merge'].includes(kind)) return undefined;
    const status = await statusOf(idea_id, repo);
    if (!status) return 'its idea is in no ledger that can be read';
    return isSettled(status) ? undefined : 'its idea is still open';
  };
}
