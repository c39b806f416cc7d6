import type { Progress } from '../core/job.ts';
import { readIfPresent } from '../system/files.ts';
import { jsonLines } from '../system/line-reader.ts';
import type { Job } from './job.ts';

/** Every step that the job has reported so far. */
export const progressOf = (job: Job): Progress[] =>
  jsonLines((readIfPresent(job.path('progress.jsonl')) ?? '').split('\n'));
