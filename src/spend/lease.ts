import { setTimeout as sleep } from 'node:timers/promises';
import { withLock } from '../system/lock.ts';

const LEASE_MS = 50;

const leases = new Map<string, Promise<{ held: boolean }>>();

function takeLease(lock: string): Promise<{ held: boolean }> {
  const taken = new Promise<{ held: boolean }>((resolve, reject) => {
    const hold = async (): Promise<void> => {
      const lease = { held: true };
      resolve(lease);
      await sleep(LEASE_MS);
      lease.held = false;
      leases.delete(lock);
    };
    withLock(lock, hold).catch((error) => {
      leases.delete(lock);
      reject(error);
    });
  });
  leases.set(lock, taken);
  return taken;
}

/**
 * Runs synchronous `work` under a lock across processes. Taking the lock costs far more than the work, so it is kept
 * for a moment, and all that comes meanwhile shares it.
 */
export async function underLease<Result>(lock: string, work: () => Result): Promise<Result> {
  for (;;) if ((await (leases.get(lock) ?? takeLease(lock))).held) return work();
}
