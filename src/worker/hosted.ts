import { ApplicationFailure } from '@temporalio/common';
import { durable } from '../../activities/durable.ts';
import type { HostedActivities } from '../../activities/hosted.ts';
import type { Context } from '../app/context.ts';
import type { Delivered, Ruling } from '../core/hosted/order.ts';
import type { JobInput } from '../core/job.ts';
import type { Session } from '../engine/session.ts';
import type { OrderFile } from '../hosted/meter/order-file.ts';
import { groundFlights } from '../jobs/flights.ts';
import { Job } from '../jobs/job.ts';
import { contextFor } from './context.ts';

/** Only a worker that gets an order loads these. */
async function load() {
  const [{ OrderFile }, steps, delivery] = await Promise.all([
    import('../hosted/meter/order-file.ts'),
    import('../app/hosted-steps.ts'),
    import('../hosted/meter/delivery.ts'),
  ]);
  return { OrderFile, ...steps, ...delivery };
}
type Code = Awaited<ReturnType<typeof load>>;

const outboxOf = ({ job }: JobInput): string => `${job} outbox`;

export function hostedActivities(session: () => Session): HostedActivities {
  let loaded: Promise<Code> | undefined;
  const activity = <Result, Input extends JobInput = JobInput>(
    work: (code: Code, file: OrderFile, input: Input, signal: AbortSignal) => Promise<Result>,
    flightOf?: (input: Input) => string,
  ) =>
    durable(async (input: Input, signal: AbortSignal) => {
      loaded ??= load();
      const code = await loaded;
      return work(code, new code.OrderFile(new Job(session().engine.home, input.job)), input, signal);
    }, flightOf);
  const contextOf = (file: OrderFile) => (): Context => contextFor(session(), file.job.access);

  return {
    takeOrder: activity((code, file) => code.takeOrder(file, contextOf(file))),
    awaitSlot: activity(
      (code, file, _, signal) => code.awaitSlot(file, contextOf(file), signal),
      ({ job }) => job,
    ),
    withdrawOrder: activity(async (_, file) => {
      // The workflow cancels the debate itself.
      await Promise.all([file.offspring.stop(async () => {}), groundFlights(file.job.id)]);
    }),
    deliver: activity((code, file) => code.deliver(file)),
    redeliver: activity(async (code, file) => {
      // Even a fault of our own is no reason to stop trying.
      const state = await code.deliver(file).catch((error) => void console.error(error));
      if (state === 'delivered' || state === 'dead') return state;
      throw ApplicationFailure.retryable(file.find('delivery')?.reason ?? 'it could not be sent', 'transient');
    }, outboxOf),
    markDead: activity(async (code, file): Promise<Delivered> => {
      // The last attempt may have outlived its time, and may yet get through.
      await groundFlights(outboxOf({ job: file.job.id }));
      if (file.has('receipt')) return code.deliver(file);
      code.markDead(file);
      return 'dead';
    }),
    applyRuling: activity(async (code, file, { action }: JobInput & Ruling): Promise<Delivered> => {
      if (action === 'retry') code.revive(file);
      else await code.closeOrder(file, { status: 'written_off', charged: null });
      return action === 'retry' ? 'pending' : 'delivered';
    }),
  };
}
