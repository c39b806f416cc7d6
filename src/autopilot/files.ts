import type { Job } from '../jobs/job.ts';
import { writeRunFile } from '../jobs/workspace.ts';
import { type RunView, runStatus } from './status.ts';

/** `plan.json` in the run's folder. It can be edited and given to `--plan`. */
export function writePlanFile(job: Job, { goal, tasks }: RunView = runStatus(job)): void {
  if (tasks.length > 0) writeRunFile(job, 'plan.json', `${JSON.stringify({ version: 1, goal, tasks }, null, 2)}\n`);
}
