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
export function hosted({ job, debate, quoted, outbox }: OrderInput): Promise<void> {
  let ruling: Ruling | undefined;
  setHandler(rulingSignal, (given) => {
    if (!isUnsigned(given)) ruling = given;
  });
  const stopDebate = (): Promise<void> => step('Stop the debate').stopDebate({ job });

  /** A step returns false when the order is refused, or has been served before. */
  async function serve(): Promise<void> {
    const admitted = await quickStep('Resolve the panel').resolvePanel({ job });
    if (!admitted) return;
    if (quoted && !(await quickStep('Quote').quote({ job }))) return;
    if (admitted === 'queued' && !(await step('Wait for a free slot').awaitSlot({ job }))) return;
    if (await quickStep('Reserve').reserve({ job })) await step(`Debate ${debate}`).runDebate({ job });
  }

  /** The outbox is this activity's retry policy. */
  const outboxStep = proxyActivities<HostedActivities>({
    summary: 'Deliver from the outbox',
    scheduleToCloseTimeout: outbox.mostSeconds * 1000,
    heartbeatTimeout: '6s',
    retry: { initialInterval: outbox.retrySeconds * 1000, maximumInterval: '15 minutes' },
  });

  async function endHold(): Promise<void> {
    await quickStep('Report usage').reportUsage({ job });
    let state = await quickStep('Finalize, settle or release').deliver({ job });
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
    .cancelRequested.catch(() => CancellationScope.nonCancellable(stopDebate))
    .catch(() => {});
  return CancellationScope.nonCancellable(() => serve().catch(stopDebate).then(endHold));
}
