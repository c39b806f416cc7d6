import { statSync } from 'node:fs';
import { join } from 'node:path';
import type { JobOutcome, JobRecord } from '../core/job.ts';
import { errorCode, namesIn, readIfPresent, writeWhole } from '../system/files.ts';
import { Job } from './job.ts';
import { awaitsSignal, isAccepted } from './registry.ts';

export interface JobSummary extends Omit<JobRecord, 'schema' | 'summary'> {
  /** `unsent`: it starts when the signal that `--print-signal` printed is sent. */
  state: JobOutcome['state'] | 'running' | 'unsent';
  reason: string | null;
  finished_at: string | null;
}

export function summarise(job: Job): JobSummary {
  const { schema, summary, ...record } = job.record;
  const outcome = job.outcome();
  return {
    ...record,
    state: outcome?.state ?? (isAccepted(job) ? 'running' : 'unsent'),
    reason: outcome?.reason ?? null,
    finished_at: outcome?.finished_at ?? null,
  };
}

/** Finished jobs by id, each with a stamp of the outcome that it was made from. */
type Index = Map<string, { stamp: string; summary: JobSummary }>;

function readIndex(file: string): Index {
  try {
    return new Map(JSON.parse(readIfPresent(file) ?? '[]'));
  } catch {
    return new Map();
  }
}

function saveIndex(file: string, index: Index): void {
  try {
    writeWhole(file, JSON.stringify([...index]));
  } catch {
    // The disk is full, which is when `gc` needs the list most.
  }
}

/** Newest first. An outcome can hold a whole debate, so each is read once and then found in an index. */
export function catalogOf(home: string): JobSummary[] {
  const file = join(home, 'jobs-index.json');
  const before = readIndex(file);
  const after: Index = new Map();
  const all = namesIn(join(home, 'jobs')).flatMap((id) => {
    const job = new Job(home, id);
    try {
      const outcome = statSync(job.path('outcome.json'), { throwIfNoEntry: false });
      if (!outcome) return isAccepted(job) || awaitsSignal(job) ? [summarise(job)] : [];
      const [known, stamp] = [before.get(id), `${outcome.ino} ${outcome.mtimeMs}`];
      const entry = known?.stamp === stamp ? known : { stamp, summary: summarise(job) };
      after.set(id, entry);
      return [entry.summary];
    } catch (error) {
      // It was removed just now, or is a stray file.
      if (errorCode(error) === 'ENOENT' || errorCode(error) === 'ENOTDIR') return [];
      throw error;
    }
  });
  if (after.size !== before.size || [...after].some(([id, entry]) => before.get(id) !== entry)) saveIndex(file, after);
  return all.sort((one, other) => Date.parse(other.created_at) - Date.parse(one.created_at));
}
