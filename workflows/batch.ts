import { CancellationScope, executeChild, isCancellation, setCurrentDetails } from '@temporalio/workflow';
import { rootMessage } from '../src/core/errors.ts';
import {
  type BatchInput,
  bareTurn,
  lastName,
  type Place,
  type TurnInput,
  type TurnResult,
} from '../src/core/fleet/batch.ts';
import { silenceOf } from '../src/core/hosts/types.ts';
import type { Ending } from '../src/core/job.ts';
import { isUntaken, stepOn } from './hosts.ts';
import { signed } from './interceptors.ts';
import { runJob } from './job.ts';
import { step } from './step.ts';

/** One place's part of a batch. If that is cancelled or breaks, nothing that it started runs on. */
export async function turn(input: TurnInput): Promise<TurnResult> {
  const route = input.host === undefined ? undefined : input.routes?.[input.host];
  if (route?.absent) return bareTurn('failed', route.absent);
  const there = (summary: string) => (route ? stepOn(route, summary) : step(summary));
  try {
    return await there(`${input.action}: ${lastName(input.path)}`).takeTurn(input);
  } catch (error) {
    if (route && isUntaken(error)) return bareTurn('failed', silenceOf(route));
    await CancellationScope.nonCancellable(() => there('Stop what it started').stopTurn(input));
    throw error;
  }
}

/** Does one action at many places, some at once, and goes on after failures. */
export function batch({ places, parallel, ...errand }: BatchInput): Promise<Ending> {
  const { job } = errand;

  function turnAt(index: number): Promise<TurnResult> {
    const place = places[index] as Place;
    return executeChild(turn, {
      workflowId: `${job}.${index + 1}`,
      args: [{ ...errand, ...place, index }],
      staticSummary: lastName(place.path),
      parentClosePolicy: 'REQUEST_CANCEL',
    })
      .then(signed)
      .catch((error) => (isCancellation(error) ? bareTurn('cancelled') : bareTurn('failed', rootMessage(error))));
  }

  async function story(): Promise<void> {
    const queue = await step('List what is left').placesLeft({ job });
    let done = places.length - queue.length;
    async function lane(): Promise<void> {
      let ended: { index: number; result: TurnResult } | undefined;
      while (ended || queue.length > 0) {
        const starting = queue.shift();
        await step('Record progress').noteTurns({ job, ended, starting });
        if (starting === undefined) return;
        ended = { index: starting, result: await turnAt(starting) };
        setCurrentDetails(`${++done} of ${places.length} done`);
      }
    }
    // Every lane is waited for, so that a cancelled batch ends only when its turns have.
    const lanes = await Promise.allSettled(Array.from({ length: Math.min(parallel, queue.length) }, lane));
    for (const lane of lanes) if (lane.status === 'rejected') throw lane.reason;
  }

  return runJob(story, (ending) => step('Add up the results').closeBatch({ job, ending }));
}
