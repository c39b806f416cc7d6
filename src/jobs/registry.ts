import { existsSync, mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import type { CallFailure, Ending, JobRecord } from '../core/job.ts';
import { oneLine, timestamp } from '../core/text.ts';
import { errorCode, namesIn, readIfPresent, writeWhole } from '../system/files.ts';
import { isRunning } from '../system/liveness.ts';
import { stopProcess } from '../system/supervised.ts';
import { accessFolder, Job, type JobAccess } from './job.ts';
import { placeOfJob, rememberPlace } from './places.ts';

/** Makes a job's folder. When its id is taken, the job gets that id with the next free `-N`. */
export function createJob(home: string, record: Omit<JobRecord, 'schema' | 'created_at'>, access: JobAccess): Job {
  mkdirSync(join(home, 'jobs'), { recursive: true });
  const place = placeOfJob(record);
  if (place) rememberPlace(home, place);
  for (let number = 1; ; number++) {
    const job = new Job(home, number === 1 ? record.id : `${record.id}-${number}`);
    try {
      mkdirSync(job.path());
    } catch (error) {
      if (errorCode(error) === 'EEXIST') continue;
      throw error;
    }
    job.writeJson('job.json', {
      schema: 1,
      ...record,
      id: job.id,
      created_at: new Date().toISOString(),
    } satisfies JobRecord);
    job.write('maker', String(process.pid));
    writeWhole(job.accessFile, JSON.stringify(access), { mode: 0o600 });
    return job;
  }
}

/** From here on the job is owed to the user: if its workflow is ever missing, the worker starts it. */
export function acceptJob(job: Job): void {
  job.write('accepted', '');
}

export const isAccepted = (job: Job): boolean => job.has('accepted');

/** Whether the job has been prepared, and only a signal to its idea's workflow can start it. */
export const awaitsSignal = (job: Job): boolean => !isAccepted(job) && existsSync(job.accessFile) && job.has('printed');

/** The job is to outlive the command that prepared it, and wait for the signal which that has printed. */
export const markPrinted = (job: Job): void => void job.write('printed', '');

/** Whether the command that was preparing the job has died before it could start it. */
export const isOrphan = (job: Job): boolean =>
  !isAccepted(job) && !job.has('printed') && !isRunning(Number(readIfPresent(job.path('maker'))));

/** Makes an ended job live again, with new keys. Failed calls may then be made anew, unless their reply still counts. */
export function reopenJob(job: Job, access: JobAccess, replyCounts: (call: string) => boolean): void {
  for (const name of namesIn(job.path('calls')).filter((name) => name.endsWith('.json'))) {
    const result = job.readJson<Partial<CallFailure>>(`calls/${name}`);
    if (result.ok !== false || (result.reply && replyCounts(name))) continue;
    // Each attempt has its own line in the usage files, numbered by this list.
    const failures = `calls/${name.replace(/json$/, 'failures.json')}`;
    if (result.reply) job.writeJson(failures, [...(job.find<string[]>(failures) ?? []), 'fatal']);
    rmSync(job.path(`calls/${name}`));
  }
  acceptJob(job);
  for (const ref of ['closing', 'outcome.json']) rmSync(job.path(ref), { force: true });
  writeWhole(job.accessFile, JSON.stringify(access), { mode: 0o600 });
}

/** Removes a job that was prepared and never accepted. */
export function discardJob(job: Job): void {
  rmSync(job.accessFile, { force: true });
  rmSync(job.path(), { recursive: true, force: true });
}

export function acceptedJobs(home: string): Job[] {
  return namesIn(join(home, 'jobs'))
    .map((id) => new Job(home, id))
    .filter(isAccepted);
}

/** Laid out like a home folder. It holds what `stats` needs of jobs that have been removed. */
export const archiveOf = (home: string): string => join(home, 'archive');

export const archivedJobs = (home: string): Job[] => acceptedJobs(archiveOf(home));

/** Jobs that have not ended, those not yet accepted included. */
export function liveJobs(home: string): Job[] {
  return namesIn(accessFolder(home)).flatMap((name) =>
    name.endsWith('.json') ? [new Job(home, name.slice(0, -5))] : [],
  );
}

/** The folder for one of the job's supervised processes. */
export const processDir = (job: Job, name: string): string => job.path(`processes/${name}`);

/** Ends whatever the job still has running, and deletes raw output, which has not been redacted. */
export async function stopProcesses(job: Job): Promise<void> {
  const folder = job.path('processes');
  const stopAll = async (dir: string): Promise<void> => {
    await stopProcess(dir, 'cancelled');
    // A provider's tool loop keeps its commands one level down.
    await Promise.all(
      namesIn(join(dir, 'commands')).map((name) => stopProcess(join(dir, 'commands', name), 'cancelled')),
    );
  };
  await Promise.all(namesIn(folder).map((name) => stopAll(join(folder, name))));
  rmSync(folder, { recursive: true, force: true });
}

/** Records how the job ended, and forgets its keys. */
export function endJob(job: Job, { state, reason }: Ending, result?: unknown): void {
  const outcome = { state, reason: reason && oneLine(job.redact(reason), 2000), finished_at: timestamp(), result };
  job.writeJson('outcome.json', outcome, true);
  rmSync(job.accessFile, { force: true });
}
