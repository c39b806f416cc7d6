import type { Delivered, Ruling } from '../src/core/hosted/order.ts';
import type { JobInput } from '../src/core/job.ts';

/** These call the app, so the worker supplies them. Each may be run again at any point. */
export interface HostedActivities {
  /** `queued` when it has to wait for a slot before it reserves. */
  resolvePanel(order: JobInput): Promise<boolean | 'queued'>;
  quote(order: JobInput): Promise<boolean>;
  awaitSlot(order: JobInput): Promise<boolean>;
  reserve(order: JobInput): Promise<boolean>;
  runDebate(order: JobInput): Promise<void>;
  stopDebate(order: JobInput): Promise<void>;
  reportUsage(order: JobInput): Promise<void>;
  deliver(order: JobInput): Promise<Delivered>;
  /** Fails, so that it is retried, where `deliver` returns `pending`. */
  redeliver(order: JobInput): Promise<Delivered>;
  markDead(order: JobInput): Promise<Delivered>;
  applyRuling(ruling: JobInput & Ruling): Promise<Delivered>;
}
