import { setCurrentDetails } from '@temporalio/workflow';
import type { FleetJobInput } from '../src/core/fleet/ideas.ts';
import type { Ending } from '../src/core/job.ts';
import { pause, runJob, stop } from './job.ts';
import { step } from './step.ts';

/** Implements a cross-repo idea one target after another, since a later one builds on what an earlier one did. */
export function fleetImplement({ job, targets, keepGoing }: FleetJobInput): Promise<Ending> {
  async function story(): Promise<void> {
    const failed: string[] = [];
    for (const [index, name] of targets.entries()) {
      setCurrentDetails(`Target ${index + 1} of ${targets.length}: ${name}`);
      const status = await step(`Implement in ${name}`).buildTarget({ job, index });
      if (status === 'waiting') pause(`${name} waits for a person`);
      if (status === 'failed') failed.push(name);
      if (status === 'failed' && !keepGoing) break;
    }
    if (failed.length > 0) stop(`it failed in ${failed.join(', ')}`);
  }
  return runJob(story, (ending) => step('Record the outcome').closeFleetImplement({ job, ending }));
}

/** Checks every approved head, and then merges them in order. It stops at the first that fails. */
export function fleetMerge({ job, targets }: FleetJobInput): Promise<Ending> {
  async function story(): Promise<void> {
    await step('Check every pull request').checkTargets({ job });
    for (const [index, name] of targets.entries()) await step(`Merge in ${name}`).mergeTarget({ job, index });
  }
  return runJob(story, (ending) => step('Record the outcome').closeFleetMerge({ job, ending }));
}
