import type { Ending, JobInput } from '../src/core/job.ts';
import { runJob } from './job.ts';
import { step } from './step.ts';

/** Merges the very head that a person approved. */
export function merge({ job }: JobInput): Promise<Ending> {
  return runJob(
    () => step('Check the pull request, and merge it').mergePull({ job }),
    (ending) => step('Record the outcome').closeMerge({ job, ending }),
  );
}
