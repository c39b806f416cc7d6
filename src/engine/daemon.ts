import { spawn } from 'node:child_process';
import { closeSync, copyFileSync, mkdirSync, openSync, statSync, truncateSync } from 'node:fs';
import type { Env } from '../core/setting.ts';
import { oneLine, tail } from '../core/text.ts';
import { readIfPresent } from '../system/files.ts';
import { isRunning, sendSignal, waitUntil } from '../system/liveness.ts';
import type { Engine } from './engine.ts';

export type Part = 'server' | 'worker' | 'gc' | 'upgrade';

const LOG_BYTES = 8 * 2 ** 20;
/** What any process needs. A daemon gets nothing else of the shell that happened to start it, and so none of its keys. */
const BASICS = /^(PATH|HOME|USER|TMPDIR|TZ|LANG|XDG_CACHE_HOME|NODE_EXTRA_CA_CERTS|SSL_CERT_(FILE|DIR))$/;

export const logFile = (engine: Engine, part: Part): string => engine.file(`${part}.log`);

export const basicsOf = (env: Env): Env =>
  Object.fromEntries(Object.entries(env).filter(([name]) => BASICS.test(name)));

/** Copied and not renamed, since its process goes on appending to it. */
export function trimLog(path: string): void {
  if ((statSync(path, { throwIfNoEntry: false })?.size ?? 0) <= LOG_BYTES) return;
  copyFileSync(path, `${path}.old`);
  truncateSync(path);
}

export function lastWords(engine: Engine, part: Part): string {
  return oneLine(tail(readIfPresent(logFile(engine, part))?.trim() ?? '', 300));
}

/** Starts a process that outlives this one. Its arguments must hold the engine's folder, by which it is recognised. */
export function spawnDaemon(engine: Engine, part: Part, [program = '', ...args]: string[], env: Env = {}): number {
  const path = logFile(engine, part);
  mkdirSync(engine.dir, { recursive: true });
  trimLog(path);
  const log = openSync(path, 'a');
  const child = spawn(program, args, {
    cwd: engine.dir,
    env: { ...basicsOf(engine.env), ...env },
    detached: true,
    stdio: ['ignore', log, log],
  });
  child.on('error', () => {}).unref();
  closeSync(log);
  return child.pid ?? 0;
}

export async function stopDaemon(engine: Engine, pid: number | undefined, patienceMs: number): Promise<void> {
  if (!pid) return;
  const gone = (): boolean => !isRunning(pid, engine.dir);
  if (!gone()) sendSignal(pid, 'SIGTERM');
  if (await waitUntil(gone, patienceMs)) return;
  sendSignal(pid, 'SIGKILL');
  await waitUntil(gone, 5000);
}
