import { renameSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { Job } from '../jobs/job.ts';
import { errorCode, namesIn, writeWhole } from '../system/files.ts';
import { isRunning } from '../system/liveness.ts';

/**
 * A debate whose result has not reached the call that asked for it. A client whose connection broke may never have seen
 * the id, and sends the same request again; that request then takes the debate over, and nothing is bought twice.
 */
export interface Claim {
  home: string;
  /** The digest of the caller and the request. */
  request: string;
  job: string;
}

const KEPT_MS = 3_600_000;
const NOBODY = 0;

const folderOf = (home: string): string => join(home, 'callers', 'unclaimed');
const fileOf = ({ home, request, job }: Claim, waiter = process.pid): string =>
  join(folderOf(home), `${request}.${job}.${waiter}`);

export const beginWaiting = (claim: Claim): void => writeWhole(fileOf(claim), '');

export const settleClaim = (claim: Claim): void => rmSync(fileOf(claim), { force: true });

/** False when another process got there first. */
function handOver(claim: Claim, from: number, to: number): boolean {
  try {
    renameSync(fileOf(claim, from), fileOf(claim, to));
    return true;
  } catch (error) {
    if (errorCode(error) === 'ENOENT') return false;
    throw error;
  }
}

export const stopWaiting = (claim: Claim): void => void handOver(claim, process.pid, NOBODY);

/** Takes over a debate on the same request that nobody waits for, unless it has failed. */
export function takeOver(home: string, wanted: string): Claim | undefined {
  for (const name of namesIn(folderOf(home))) {
    const [request = '', job = '', waiter] = name.split('.');
    const path = join(folderOf(home), name);
    if (Date.now() - (statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0) > KEPT_MS) rmSync(path, { force: true });
    if (request !== wanted || isRunning(Number(waiter))) continue;
    const debate = new Job(home, job);
    const isOfUse = debate.has('job.json') && (debate.outcome()?.state ?? 'succeeded') === 'succeeded';
    if (isOfUse && handOver({ home, request, job }, Number(waiter), process.pid)) return { home, request, job };
  }
  return undefined;
}
