import type { JobOutcome } from '../core/job.ts';
import type { JobSummary } from '../jobs/catalog.ts';
import type { Key } from './store.ts';

/** A host's unfinished and latest jobs. */
export interface JobList {
  host: string;
  queue: string;
  at: number;
  jobs: JobSummary[];
}

/** A job that has ended, kept for longer than it is listed. */
export interface SharedResult {
  host: string;
  queue: string;
  summary: JobSummary;
  outcome: JobOutcome;
}

export const listKey = (queue: string): Key => `jobs/${queue}`;
export const resultKey = (id: string): Key => `results/${id}`;
