import { fork } from 'node:child_process';
import { once } from 'node:events';
import { UserError } from '../core/errors.ts';
import type { Service } from '../core/hosts/types.ts';
import { engineSettings } from '../core/settings.ts';
import { storeLocation } from '../hosts/open.ts';
import { writeWhole } from '../system/files.ts';
import { builtFile, thisBuild } from '../system/installation.ts';
import { stopDaemon } from './daemon.ts';
import type { Engine, WorkerState } from './engine.ts';
import { DRAIN_MS, THRIFT, taskQueueOf, withEngineLock } from './lifecycle.ts';

export const serviceFile = (engine: Engine): string => engine.file('service.json');

/** Runs the home's one worker with this process's output and environment, and returns its exit status. */
export async function runForeground(engine: Engine, service: Service): Promise<number> {
  const address = engine.external as string;
  const state = { build: thisBuild(), address, taskQueue: taskQueueOf(engine), store: storeLocation(engine.env) };
  const { exited } = await withEngineLock(engine, async () => {
    const { worker } = engine;
    if (worker?.foreground) {
      throw new UserError(
        `Process ${worker.pid} serves ${engine.home} already. Stop it, or give this worker its own ${engineSettings.home.name}.`,
      );
    }
    await stopDaemon(engine, worker?.pid, DRAIN_MS + 5000);
    writeWhole(serviceFile(engine), JSON.stringify(service));
    // A group of its own keeps Ctrl-C from the git commands that it runs. The channel tells it if this process is killed.
    const child = fork(builtFile('worker.js'), [engine.dir, address], {
      cwd: engine.dir,
      env: {
        ...THRIFT,
        ...engine.env,
        [engineSettings.home.name]: engine.home,
        [engineSettings.idleSeconds.name]: '0',
      },
      execArgv: ['--no-warnings'],
      detached: true,
      stdio: ['ignore', 'inherit', 'inherit', 'ipc'],
    });
    const written: WorkerState = { ...state, pid: child.pid as number, foreground: true };
    writeWhole(engine.file('worker.json'), JSON.stringify(written));
    for (const signal of ['SIGTERM', 'SIGINT', 'SIGHUP']) process.on(signal, () => child.kill('SIGTERM'));
    return { exited: once(child, 'exit') };
  });
  const [status, signal] = await exited;
  // It was told to stop before it had anything to drain.
  return status ?? (signal === 'SIGTERM' ? 0 : 1);
}
