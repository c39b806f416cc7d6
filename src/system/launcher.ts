import { type ChildProcess, fork } from 'node:child_process';
import type { Env } from '../core/setting.ts';
import { builtFile } from './installation.ts';

export interface LaunchOrder {
  id: number;
  argv: string[];
  cwd: string;
  env: Env;
}

export interface LaunchReport {
  id: number;
  error?: string;
}

const waiting = new Map<number, (error?: string) => void>();
let launcher: ChildProcess | undefined;
let lastId = 0;

/** Forking costs time in proportion to a process's memory, and blocks it meanwhile. So the worker leaves that to a small helper. */
export function startLauncher(): ChildProcess {
  launcher ??= fork(builtFile('launcher.js'), {
    env: {},
    execArgv: ['--max-semi-space-size=1', '--single-threaded'],
    stdio: ['ignore', 'ignore', 'inherit', 'ipc'],
  })
    .on('message', ({ id, error }: LaunchReport) => waiting.get(id)?.(error))
    .on('error', () => {})
    .once('close', () => {
      launcher = undefined;
      for (const settle of [...waiting.values()]) settle();
    });
  return launcher;
}

/** Starts a detached process. It resolves when that has exited, or can no longer be watched, with the reason if it could not start. */
export function launch(order: Omit<LaunchOrder, 'id'>): Promise<string | undefined> {
  const id = ++lastId;
  const ended = new Promise<string | undefined>((resolve) => waiting.set(id, resolve));
  startLauncher().send({ id, ...order });
  return ended.finally(() => waiting.delete(id));
}
