import type { Job } from '../jobs/job.ts';
import { workspaceOf } from '../jobs/workspace.ts';

const LANDED = 'landed.json';

export interface Landing {
  task: string;
  commit: string;
  /** False for a task that left the head where it was. */
  changed: boolean;
}

/** The tasks that have landed, in order. This one file is the run's head, so a landing is either whole or absent. */
export const landingsOf = (job: Job): Landing[] => job.find(LANDED) ?? [];

export const headOf = (job: Job): string => landingsOf(job).at(-1)?.commit ?? workspaceOf(job).baseSha;

export function recordLanding(job: Job, landing: Landing): void {
  job.writeJson(LANDED, [...landingsOf(job), landing], true);
}

export const forgetLandings = (job: Job): void => void job.writeJson(LANDED, [], true);

/** Where a job keeps work that is on no branch. */
export const savedRef = (job: Job, name = ''): string => `refs/e3d-pilot/${job.id}/${name}`;

/** The landings that made a commit. */
export const commitsOf = (job: Job): Landing[] => landingsOf(job).filter(({ changed }) => changed);

export const branchOf = (job: Job): string => `e3d-pilot/${job.id}`;
