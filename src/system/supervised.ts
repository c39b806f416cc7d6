import { existsSync, mkdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pidtree } from 'pidtree';
import { LIMITS } from '../core/limits.ts';
import type { Env } from '../core/setting.ts';
import { readIfPresent } from './files.ts';
import { launch as launchDetached } from './launcher.ts';
import { isRunning, sendSignal, waitUntil } from './liveness.ts';
import { predatesBoot } from './lock.ts';
import { isDiskFull } from './room.ts';

export interface Launch {
  /** Holds the process's input, output and state. One folder never has two processes. */
  dir: string;
  argv: string[];
  cwd: string;
  env: Env;
  input?: string;
  timeoutMs: number;
  /** How long it may print nothing on standard output. */
  silenceMs?: number;
  signal: AbortSignal;
  /** Sends standard error to standard output, in order. */
  mergeOutput?: boolean;
  /** Called a few times a second with the file that holds standard output. Returning a reason ends the process. */
  watch?: (stdoutPath: string) => string | undefined;
}

export interface Finished {
  /** `lost`: it vanished without a result, as in a reboot. `stopped`: we ended it, for `reason`. */
  end: 'exited' | 'timeout' | 'stopped' | 'lost';
  reason?: string;
  exitCode: number | null;
  stdout: string;
  stderr: string;
  seconds: number;
}

// A shell, not Node, so that each call costs a millisecond. It claims the folder with an exclusive create, keeps a
// deadline of its own for when no worker is watching, and takes its process group with it when it goes.
const SUPERVISOR = `dir=$1 limit=$2 errors=$3; shift 3
set -C; echo $$ >"$dir/pid" || exit 0; set +C
trap : TERM
(trap '' TERM; command -p sleep "$limit"; echo timeout >"$dir/stopped"; kill -TERM 0; command -p sleep 2; kill -KILL 0) &
"$@" <"$dir/input" >>"$dir/stdout" 2>>"$dir/$errors"
echo $? >"$dir/exit"
kill -KILL 0`;

const POLL_MS = 100;
const GRACE_MS = 2000;

export const inputFile = (dir: string): string => join(dir, 'input');
const pidOf = (dir: string): number => Number(readIfPresent(join(dir, 'pid')));
const statOf = (dir: string, name: string) => statSync(join(dir, name), { throwIfNoEntry: false });

/** Ends the process in `dir` and all its descendants, whatever group or session they moved to. */
export async function stopProcess(dir: string, reason: string): Promise<void> {
  const pid = pidOf(dir);
  if (!pid || existsSync(join(dir, 'exit')) || predatesBoot(join(dir, 'pid'))) return;
  if (isRunning(pid, dir)) {
    try {
      writeFileSync(join(dir, 'stopped'), reason);
    } catch (error) {
      // It may be what has filled the disk.
      if (!isDiskFull(error)) throw error;
    }
    // Listed before any signal is sent: once a parent is gone, its children can no longer be traced.
    const descendants = (root: number): Promise<number[]> => pidtree(root).catch(() => []);
    const family = await descendants(pid);
    for (const member of family) sendSignal(member, 'SIGTERM');
    await waitUntil(() => !family.some((member) => isRunning(member)), GRACE_MS);
    const survivors = [pid, ...family].filter((member) => isRunning(member));
    const newborn = await Promise.all(survivors.slice(0, 20).map(descendants));
    for (const member of [...survivors, ...newborn.flat()]) sendSignal(member, 'SIGKILL');
  } else if (isRunning(pid)) return;
  sendSignal(-pid, 'SIGKILL');
}

function start({ dir, argv, cwd, env, input = '', timeoutMs, mergeOutput }: Launch) {
  mkdirSync(dir, { recursive: true });
  writeFileSync(inputFile(dir), input);
  const backstop = String(Math.ceil(timeoutMs / 1000) + 5);
  const args = ['-c', SUPERVISOR, 'e3d-supervisor', dir, backstop, mergeOutput ? 'stdout' : 'stderr', ...argv];
  return launchDetached({ argv: ['/bin/sh', ...args], cwd, env: { ...env, PWD: cwd } });
}

function overflowed(dir: string): boolean {
  return (statOf(dir, 'stdout')?.size ?? 0) + (statOf(dir, 'stderr')?.size ?? 0) > LIMITS.outputBytes;
}

const TOO_MUCH = `it printed more than ${LIMITS.outputBytes / 2 ** 20} MB`;

function reasonToStop({ dir, signal, timeoutMs, silenceMs, watch }: Launch): string | undefined {
  const since = (name: string): number => Date.now() - (statOf(dir, name)?.mtimeMs ?? Date.now());
  if (signal.aborted) return 'cancelled';
  if (since('pid') > timeoutMs) return 'timeout';
  if (silenceMs && since('stdout') > silenceMs) return `it printed nothing for ${silenceMs / 1000} s`;
  return overflowed(dir) ? TOO_MUCH : watch?.(join(dir, 'stdout'));
}

function collect(dir: string): Finished {
  const began = statOf(dir, 'pid')?.mtimeMs ?? Date.now();
  const seconds = ((statOf(dir, 'exit')?.mtimeMs ?? Date.now()) - began) / 1000;
  if (overflowed(dir)) return { end: 'stopped', reason: TOO_MUCH, exitCode: null, stdout: '', stderr: '', seconds };
  const exit = readIfPresent(join(dir, 'exit'));
  const reason = readIfPresent(join(dir, 'stopped'))?.trim();
  const read = (name: string): string => (statOf(dir, name)?.size ? readFileSync(join(dir, name), 'utf8') : '');
  const stopped = reason === 'timeout' ? 'timeout' : 'stopped';
  const end = reason ? stopped : exit ? 'exited' : 'lost';
  return { end, reason, exitCode: exit ? Number(exit) : null, stdout: read('stdout'), stderr: read('stderr'), seconds };
}

/**
 * Runs a program detached from this process. Called again with the same folder, even by a later worker, it adopts the
 * live process or returns the finished one's result.
 */
export async function runSupervised(launch: Launch): Promise<Finished> {
  const { dir, signal } = launch;
  signal.throwIfAborted();
  let wake = (): void => {};
  let failure: string | undefined;
  let childAlive = !existsSync(join(dir, 'pid'));
  if (childAlive) {
    void start(launch).then((error) => {
      [childAlive, failure] = [false, error];
      wake();
    });
  } else await waitUntil(() => pidOf(dir) > 0, 1000);

  while (!statOf(dir, 'exit')?.size && (childAlive || isRunning(pidOf(dir), dir))) {
    const reason = reasonToStop(launch);
    if (reason) await stopProcess(dir, reason);
    await new Promise<void>((resolve) => {
      const timer = setTimeout(resolve, reason ? 0 : POLL_MS);
      wake = () => {
        clearTimeout(timer);
        resolve();
      };
    });
  }
  if (failure) throw new Error(`Cannot start a process in ${launch.cwd}: ${failure}`);
  // If only the supervisor was killed, what it started must not run on beside a retry.
  await stopProcess(dir, 'lost');
  signal.throwIfAborted();
  return collect(dir);
}
