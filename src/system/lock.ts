import { mkdirSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { uptime } from 'node:os';
import { join } from 'node:path';
import { UserError } from '../core/errors.ts';
import { errorCode, readIfPresent } from './files.ts';
import { isRunning, waitUntil } from './liveness.ts';

/** Whether the file was last written before this machine started, so that any process id in it is void. */
export function predatesBoot(path: string): boolean {
  const modified = statSync(path, { throwIfNoEntry: false })?.mtimeMs;
  return modified !== undefined && modified < Date.now() - uptime() * 1000 - 60_000;
}

function isAbandoned(lock: string): boolean {
  const pid = readIfPresent(join(lock, 'pid'));
  return (
    pid !== undefined && (!isRunning(Number(pid)) || predatesBoot(lock)) && pid === readIfPresent(join(lock, 'pid'))
  );
}

function release(lock: string): void {
  // Moved aside first: a waiter may take the name the moment that the folder is empty.
  const spent = `${lock}.${process.pid}`;
  renameSync(lock, spent);
  rmSync(spent, { recursive: true });
}

function claim(lock: string): boolean {
  // Renaming a filled folder into place is atomic, so a lock never exists without its owner's id.
  const draft = `${lock}.${process.pid}`;
  mkdirSync(draft, { recursive: true });
  writeFileSync(join(draft, 'pid'), `${process.pid}\n`);
  try {
    renameSync(draft, lock);
    return true;
  } catch (error) {
    rmSync(draft, { recursive: true });
    if (errorCode(error) === 'ENOTEMPTY' || errorCode(error) === 'EEXIST') return false;
    throw error;
  }
}

function acquire(lock: string): boolean {
  if (claim(lock)) return true;
  // Taking over needs a lock of its own, or a second waiter could remove the lock that the first has just taken.
  const takeover = `${lock}.takeover`;
  if (!isAbandoned(lock) || !acquire(takeover)) return false;
  if (isAbandoned(lock)) release(lock);
  release(takeover);
  return claim(lock);
}

/**
 * Runs `work` while holding a lock across processes. The lock is a folder that holds `pid`, which is the original tool's
 * format, and is taken over at once when its owner is dead.
 */
export async function withLock<Result>(
  lock: string,
  work: () => Result | Promise<Result>,
  options: { timeoutMs?: number; signal?: AbortSignal } = {},
): Promise<Result> {
  const acquired = (): boolean => {
    options.signal?.throwIfAborted();
    return acquire(lock);
  };
  if (!(await waitUntil(acquired, options.timeoutMs ?? 30_000, 10))) {
    const owner = readIfPresent(join(lock, 'pid'))?.trim();
    throw new UserError(
      `${lock} is held by process ${owner}. Wait for it to finish, or remove that folder if it is stuck.`,
    );
  }
  try {
    return await work();
  } finally {
    release(lock);
  }
}
