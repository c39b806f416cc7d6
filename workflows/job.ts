import { ApplicationFailure, CancellationScope, CancelledFailure, isCancellation } from '@temporalio/workflow';
import { rootMessage } from '../src/core/errors.ts';
import type { Ending } from '../src/core/job.ts';

/** Ends the job as failed, for a reason that is no fault of the program. */
export function stop(reason: string): never {
  throw ApplicationFailure.nonRetryable(reason, 'stopped');
}

/** Ends the workflow with the job ready to be taken up again. `waitsFor` says why. */
export function pause(waitsFor: string): never {
  throw ApplicationFailure.nonRetryable(waitsFor, 'paused');
}

/** Runs a job's story, and closes the job however that ends. */
export async function runJob(story: () => Promise<void>, close: (ending: Ending) => Promise<Ending>): Promise<Ending> {
  let ending: Ending = { state: 'succeeded' };
  try {
    await story();
  } catch (error) {
    const cancelled = isCancellation(error) || CancellationScope.current().consideredCancelled;
    const paused = error instanceof ApplicationFailure && error.type === 'paused';
    ending = cancelled ? { state: 'cancelled' } : { state: paused ? 'paused' : 'failed', reason: rootMessage(error) };
  }
  const closed = await CancellationScope.nonCancellable(() => close(ending));
  // Temporal lets a workflow end as cancelled only if it was asked to cancel, which a `stop` signal is not.
  if (closed.state === 'cancelled' && CancellationScope.current().consideredCancelled)
    throw new CancelledFailure('The job was cancelled');
  if (closed.state === 'failed') stop(ending.reason ?? closed.reason ?? 'The job failed');
  return closed;
}
