import { Context } from '@temporalio/activity';
import { ApplicationFailure, CancelledFailure } from '@temporalio/common';
import { RetryLater } from '../src/calls/call-model.ts';
import { rootMessage, UserError } from '../src/core/errors.ts';
import type { Ending, JobInput } from '../src/core/job.ts';
import { mcpSettings } from '../src/core/mcp/settings.ts';
import { oneLine } from '../src/core/text.ts';
import { isUnsigned, UNSIGNED_MESSAGE } from '../src/core/unsigned.ts';
import { isClosing } from '../src/jobs/close.ts';
import { joinFlight } from '../src/jobs/flights.ts';
import { Job } from '../src/jobs/job.ts';
import { canonical } from '../src/system/digest.ts';
import { despiteFullDisk, untilRoom } from '../src/system/room.ts';

export type Closing<Reached> = JobInput & { ending: Ending; record: Reached };

const HEARTBEAT_MS = 2000;
/** An error that we did not foresee may be a passing one, but each retry could repeat paid work. */
const UNFORESEEN_ATTEMPTS = 3;

function toFailure(error: unknown, attempt: number): Error {
  if (error instanceof ApplicationFailure) return error;
  if (error instanceof RetryLater) {
    return ApplicationFailure.create({
      message: error.message,
      type: error.failure.kind,
      nextRetryDelay: error.delayMs,
    });
  }
  if (!(error instanceof UserError)) console.error(error);
  const nonRetryable = error instanceof UserError || attempt >= UNFORESEEN_ATTEMPTS;
  return ApplicationFailure.create({ message: oneLine(rootMessage(error), 800), type: 'fatal', nonRetryable });
}

/** Makes an activity of `work`: it heartbeats, passes on cancellation, and gives errors their retry type. */
export function durable<Input, Result>(
  work: (input: Input, signal: AbortSignal) => Promise<Result>,
  jobOf?: (input: Input) => string,
) {
  return async (input: Input): Promise<Result> => {
    if (isUnsigned(input)) throw ApplicationFailure.nonRetryable(UNSIGNED_MESSAGE, 'unsigned');
    const context = Context.current();
    const { activityType, attempt } = context.info;
    const flight = joinFlight(`${activityType} ${canonical({ input })}`, jobOf?.(input), (signal) =>
      despiteFullDisk(() => work(input, signal), signal),
    );
    const heartbeat = setInterval(() => context.info.isLocal || context.heartbeat(), HEARTBEAT_MS);
    // Only a workflow's own cancellation stops the work. After a timeout or a worker's shutdown, the next attempt joins it.
    const interrupted = context.cancelled.catch(async (cancellation: CancelledFailure) => {
      if (context.cancellationDetails?.cancelRequested !== true) {
        throw ApplicationFailure.create({
          message: `Handed back: ${cancellation.message}`,
          type: 'transient',
          nextRetryDelay: 1,
        });
      }
      flight.abort.abort();
      return flight.result;
    });
    try {
      // An absent result would look like an unsigned one.
      return ((await Promise.race([flight.result, interrupted])) ?? null) as Result;
    } catch (error) {
      throw flight.abort.signal.aborted ? new CancelledFailure('CANCELLED') : toFailure(error, attempt);
    } finally {
      clearInterval(heartbeat);
    }
  };
}

/** A job that a server started has a deadline, which holds whether or not that server still runs. */
async function withinDeadline<Result>(
  job: Job,
  cancelled: AbortSignal,
  work: (signal: AbortSignal) => Result | Promise<Result>,
): Promise<Result> {
  const deadline = job.access.profile.caller?.deadline;
  if (deadline === undefined) return work(cancelled);
  const late = new UserError(`the job ran out of time. Raise ${mcpSettings.jobTimeout.name}`);
  if (Date.now() >= deadline) throw late;
  const expired = AbortSignal.timeout(Math.ceil(deadline - Date.now()));
  try {
    return await work(AbortSignal.any([cancelled, expired]));
  } catch (error) {
    throw expired.aborted ? late : error;
  }
}

/** The same for a step of a job, which is refused once the job has begun to close. */
export function jobStep(home: string) {
  return <Input extends JobInput, Result>(
    work: (job: Job, input: Input, signal: AbortSignal) => Result | Promise<Result>,
  ) =>
    durable<Input, Result>(
      async (input, signal) => {
        const job = new Job(home, input.job);
        await untilRoom(home, signal);
        if (isClosing(job)) throw new UserError('the job has ended');
        try {
          return await withinDeadline(job, signal, (signal) => work(job, input, signal));
        } catch (error) {
          // The message enters workflow history.
          if (error instanceof UserError) error.message = job.redact(error.message);
          throw error;
        }
      },
      (input) => input.job,
    );
}
