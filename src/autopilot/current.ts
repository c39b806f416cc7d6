import { join } from 'node:path';
import type { Repository } from '../git/repository.ts';
import { Job } from '../jobs/job.ts';
import { isAccepted } from '../jobs/registry.ts';
import { readJsonIfPresent, writeWhole } from '../system/files.ts';
import { withLock } from '../system/lock.ts';

// In git's own folder, so that the rule of one run holds across all of a repository's checkouts and all home folders.
const pointer = ({ gitDir }: Pick<Repository, 'gitDir'>): string => join(gitDir, 'e3d-pilot-autopilot.json');

/** The repository's latest run. */
export function currentRun(repository: Pick<Repository, 'gitDir'>): Job | undefined {
  const { home, id } = readJsonIfPresent<{ home: string; id: string }>(pointer(repository)) ?? {};
  const job = home && id ? new Job(home, id) : undefined;
  return job && isAccepted(job) ? job : undefined;
}

export function setCurrentRun(repository: Repository, { home, id }: Job): void {
  writeWhole(pointer(repository), JSON.stringify({ home, id }));
}

export function withRunLock<Result>(repository: Repository, work: () => Promise<Result>): Promise<Result> {
  return withLock(`${pointer(repository)}.lock`, work, { timeoutMs: 120_000 });
}
