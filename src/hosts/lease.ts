import { setTimeout as sleep } from 'node:timers/promises';
import { callKey, leaseKey } from './calls.ts';
import { BEAT_MS } from './presence.ts';
import type { Store } from './store.ts';

export interface Lease {
  /** The call's id. */
  id: string;
  lastsMs: number;
  /** When its sender could last know that this host was at work on it. */
  renewedAt: number;
  onRenewed(at: number): void;
}

/**
 * Keeps telling a call's sender that this host is at work on it. `work` is told to stop once the call is withdrawn, or the
 * lease has run out. The sender waits longer than that, so no other host begins the call while it runs here.
 */
export async function underLease<Result>(
  store: Store,
  { id, lastsMs, renewedAt, onRenewed }: Lease,
  work: (lapsed: AbortSignal) => Promise<Result>,
): Promise<Result> {
  const [lapse, over] = [new AbortController(), new AbortController()];
  const expiryAfter = (at: number) => setTimeout(() => lapse.abort(), Math.max(0, at + lastsMs - Date.now()));
  let expiry = expiryAfter(renewedAt);
  async function renew(): Promise<void> {
    const at = Date.now();
    if (!(await store.get(callKey(id)))) return lapse.abort();
    await store.put(leaseKey(id), { at });
    if (over.signal.aborted) return;
    clearTimeout(expiry);
    expiry = expiryAfter(at);
    onRenewed(at);
  }
  async function keepUp(): Promise<void> {
    for (let wait = renewedAt + BEAT_MS - Date.now(); !lapse.signal.aborted; wait = BEAT_MS) {
      await sleep(Math.max(0, wait), undefined, { signal: over.signal });
      await renew().catch(() => {});
    }
  }
  const keeping = keepUp().catch(() => {});
  try {
    return await work(lapse.signal);
  } finally {
    over.abort();
    clearTimeout(expiry);
    await keeping;
    await store.discard(leaseKey(id));
  }
}
