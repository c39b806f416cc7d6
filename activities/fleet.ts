import type { TurnInput, TurnResult } from '../src/core/fleet/batch.ts';
import type { Ending, JobInput } from '../src/core/job.ts';
import { closeBatch, noteTurns, placesLeft, type Step } from '../src/fleet/batch.ts';
import { closeFleetMerge } from '../src/fleet/close.ts';
import { watchOperations } from '../src/fleet/operations.ts';
import { surveyFleet } from '../src/fleet/portfolio.ts';
import { Job } from '../src/jobs/job.ts';
import { durable, jobStep } from './durable.ts';

export type TargetInput = JobInput & { index: number };

/** These call the app, so the worker supplies them. */
export interface TurnActivities {
  takeTurn(turn: TurnInput): Promise<TurnResult>;
  stopTurn(turn: TurnInput): Promise<void>;
}

/** The same for a fleet's own ideas, which stay on this host. */
export interface TargetActivities {
  buildTarget(target: TargetInput): Promise<string>;
  checkTargets(input: JobInput): Promise<void>;
  mergeTarget(target: TargetInput): Promise<void>;
  closeFleetImplement(closing: JobInput & { ending: Ending }): Promise<Ending>;
}

export function fleetActivities(home: string) {
  const step = jobStep(home);
  return {
    surveyFleet: step(surveyFleet),
    watchOperations: step((job, _: JobInput, signal) => watchOperations(job, signal)),

    placesLeft: step(placesLeft),
    noteTurns: step((job, news: JobInput & Step) => noteTurns(job, news)),
    closeFleetMerge: durable(({ job, ending }: JobInput & { ending: Ending }) =>
      closeFleetMerge(new Job(home, job), ending),
    ),
    closeBatch: durable(({ job, ending }: JobInput & { ending: Ending }) => closeBatch(new Job(home, job), ending)),
  };
}
