import type { Delivered, Opening, Ruling } from '../src/core/hosted/order.ts';
import type { JobInput } from '../src/core/job.ts';

/** These call the app, so the worker supplies them. Each may be run again at any point. */
export interface HostedActivities {
  /** `queued` when it has to wait for a slot before it reserves. */
  takeOrder(order: JobInput): Promise<Opening | 'queued'>;
  awaitSlot(order: JobInput): Promise<Opening>;
  withdrawOrder(order: JobInput): Promise<void>;
  deliver(order: JobInput): Promise<Delivered>;
  /** Fails, so that it is retried, where `deliver` returns `pending`. */
  redeliver(order: JobInput): Promise<Delivered>;
  markDead(order: JobInput): Promise<Delivered>;
  applyRuling(ruling: JobInput & Ruling): Promise<Delivered>;
}
