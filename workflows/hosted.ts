import {
  CancellationScope,
  condition,
  defineSignal,
  proxyActivities,
  proxyLocalActivities,
  setCurrentDetails,
  setHandler,
} from '@temporalio/workflow';
import type { HostedActivities } from '../activities/hosted.ts';
import { type OrderInput, RULING, type Ruling } from '../src/core/hosted/order.ts';
import { isUnsigned } from '../src/core/unsigned.ts';
import { debate } from './debate.ts';
import { step } from './step.ts';

const rulingSignal = defineSignal<[Ruling]>(RULING);

/** A customer waits for each of these, and none takes longer than a few requests. */
const quickStep = (summary: string): HostedActivities =>
  proxyLocalActivities<HostedActivities>({
    summary,
    startToCloseTimeout: '1 hour',
    retry: { initialInterval: '100ms', maximumAttempts: 10 },
  });

/** One paid debate. However it goes, the workflow does not end while the service may still hold credits for it. */
export function hosted({ job, outbox }: OrderInput): Promise<void> {
  let ruling: Ruling | undefined;
  setHandler(rulingSignal, (given) => {
    if (!isUnsigned(given)) ruling = given;
  });

  /** The debate runs in this workflow: one of its own would cost the engine a start, an activity and two tasks more. */
  async function serve(): Promise<void> {
    const opening = await CancellationScope.nonCancellable(async () => {
      const first = await quickStep('Resolve the panel, quote and reserve').takeOrder({ job });
      return first === 'queued' ? step('Wait for a free slot, and reserve').awaitSlot({ job }) : first;
    });
    if (opening) await debate(opening);
  }

  /** The outbox is this activity's retry policy. */
  const outboxStep = proxyActivities<HostedActivities>({
    summary: 'Deliver from the outbox',
    scheduleToCloseTimeout: outbox.mostSeconds * 1000,
    heartbeatTimeout: '6s',
    retry: { initialInterval: outbox.retrySeconds * 1000, maximumInterval: '15 minutes' },
  });

  async function endHold(): Promise<void> {
    let state = await quickStep('Report usage, and finalize, settle or release').deliver({ job });
    while (state !== 'delivered') {
      if (state === 'pending') {
        setCurrentDetails('Its settlement waits in the outbox');
        state = await outboxStep.redeliver({ job }).catch(() => step('Give up').markDead({ job }));
        continue;
      }
      setCurrentDetails('Its settlement is dead. See `e3d-mcp --outbox-status`');
      await condition(() => ruling !== undefined);
      state = await step("Apply the operator's ruling").applyRuling({ job, ...(ruling as Ruling) });
      ruling = undefined;
    }
  }

  // Cancelling an order stops its debate, and never its settlement.
  CancellationScope.current()
    .cancelRequested.catch(() => CancellationScope.nonCancellable(() => step('Withdraw').withdrawOrder({ job })))
    .catch(() => {});
  const settle = (): Promise<void> => CancellationScope.nonCancellable(endHold);
  return serve().then(settle, settle);
}
