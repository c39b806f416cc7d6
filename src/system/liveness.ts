import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

function commandLine(pid: number): string {
  if (process.platform !== 'linux') {
    return spawnSync('ps', ['-ww', '-o', 'args=', '-p', String(pid)], { encoding: 'utf8' }).stdout ?? '';
  }
  try {
    // A process that is replacing its program shows an empty command line for a moment, as a zombie does for good.
    for (let tries = 0; tries < 2000; tries++) {
      const line = readFileSync(`/proc/${pid}/cmdline`, 'utf8');
      if (line || /\) [ZX] /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'))) return line;
    }
  } catch {
    // It is gone.
  }
  return '';
}

/** Ids are reused, above all after a reboot, so a process is ours only if its arguments hold `marker`. */
export function isRunning(pid: number | undefined, marker = ''): boolean {
  const line = pid ? commandLine(pid).trim() : '';
  return line !== '' && line.includes(marker);
}

/** A negative id names a process group. One that has already ended is not an error. */
export function sendSignal(pid: number, signal: NodeJS.Signals): void {
  try {
    process.kill(pid, signal);
  } catch {}
}

/** Returns whether `done` came true in time. */
export async function waitUntil(
  done: () => boolean | Promise<boolean>,
  timeoutMs: number,
  everyMs = 20,
): Promise<boolean> {
  const deadline = performance.now() + timeoutMs;
  while (!(await done())) {
    if (performance.now() > deadline) return false;
    await sleep(everyMs);
  }
  return true;
}
