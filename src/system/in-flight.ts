import { waitUntil } from './liveness.ts';

let pending = 0;
let draining = false;

/**
 * Does paid work that lives in this process, and so would be lost if the worker left before it ended. Once the worker is
 * leaving, the work never starts: the next worker does it.
 */
export function holdOpen<Result>(work: () => Promise<Result>): Promise<Result> {
  if (draining) return new Promise(() => {});
  pending++;
  return work().finally(() => pending--);
}

/** Lets the work in flight end, and starts no more. */
export async function drain(timeoutMs: number): Promise<void> {
  draining = true;
  await waitUntil(() => pending === 0, timeoutMs);
}
