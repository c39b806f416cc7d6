import pLimit, { type LimitFunction } from 'p-limit';
import type { Profile } from '../core/profile.ts';
import { spendSettings } from '../core/settings.ts';
import type { Provider } from '../providers/provider.ts';

const queues = new Map<string, LimitFunction>();

/** Runs `work` in one of the provider's slots, first come, first served. All of a home's jobs share one worker, and so these slots. */
export function inSlot<Result>(
  provider: Provider,
  profile: Profile,
  signal: AbortSignal,
  work: () => Promise<Result>,
): Promise<Result> {
  const limit =
    profile.concurrency[provider.name] ?? provider.concurrency ?? spendSettings.concurrency.read(profile.env);
  const queue = queues.get(provider.name) ?? pLimit(limit);
  queues.set(provider.name, queue);
  if (queue.concurrency !== limit) queue.concurrency = limit;
  return new Promise((resolve, reject) => {
    // A cancelled call leaves the queue at once, without waiting for its turn.
    const leave = (): void => reject(signal.reason);
    signal.addEventListener('abort', leave, { once: true });
    queue(() => {
      signal.removeEventListener('abort', leave);
      signal.throwIfAborted();
      return work();
    }).then(resolve, reject);
  });
}
