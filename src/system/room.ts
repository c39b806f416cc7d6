import { statfsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { rootMessage } from '../core/errors.ts';

/** Below this, no step starts: its result might have nowhere to go. */
const LEAST_FREE_BYTES = 16 * 2 ** 20;
const RECHECK_MS = 2000;

export function hasRoom(folder: string): boolean {
  const { bavail, bsize, blocks } = statfsSync(folder);
  // Some network file systems report no sizes at all.
  return blocks === 0 || bavail * bsize >= LEAST_FREE_BYTES;
}

export const diskFull = (folder: string): string =>
  `the disk that holds ${folder} is full. Free some space; "e3d-pilot gc" may help.`;

/** Whether Node, or a program such as git, failed for want of space. */
export const isDiskFull = (error: unknown): boolean =>
  /^(?:ENOSPC|EDQUOT)\b|^git .*No space left on device/.test(rootMessage(error));

/** Does the work, and does it again for as long as it fails for want of space. */
export async function despiteFullDisk<Result>(
  work: () => Result | Promise<Result>,
  signal?: AbortSignal,
): Promise<Result> {
  for (;;) {
    try {
      return await work();
    } catch (error) {
      if (!isDiskFull(error)) throw error;
    }
    await sleep(RECHECK_MS, undefined, { signal });
  }
}

export async function untilRoom(folder: string, signal: AbortSignal): Promise<void> {
  while (!hasRoom(folder)) await sleep(RECHECK_MS, undefined, { signal });
}
