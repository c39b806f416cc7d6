import { existsSync, renameSync, rmSync, statSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { rootMessage } from '../core/errors.ts';
import { engineSettings } from '../core/settings.ts';
import { stopDaemon } from '../engine/daemon.ts';
import type { Engine } from '../engine/engine.ts';
import { STOPPED, spawnWorker, taskQueueOf, withEngineLock } from '../engine/lifecycle.ts';
import { startServer } from '../engine/server.ts';
import type { Session } from '../engine/session.ts';
import type { Exporter } from '../provenance/exporter.ts';
import { scheduleKeeper } from './schedules.ts';
import { yieldToNewerPackage } from './succession.ts';
import { sweepJobs } from './sweep.ts';
import { tidy } from './tidy.ts';

const TICK_MS = 1000;
const log = (error: unknown): void => console.error(`${new Date().toISOString()} ${rootMessage(error)}`);

/** Returns false when this worker has been succeeded, because the server came back on another port. */
function reviveServer(engine: Engine, stopping: AbortSignal): Promise<boolean> {
  return withEngineLock(engine, async () => {
    const { lastServer, worker } = engine;
    if (stopping.aborted || engine.address || !lastServer) return true;
    await startServer(engine, lastServer.program);
    if (!engine.address || engine.address === worker?.address) return true;
    spawnWorker(engine, engine.address, taskQueueOf(engine));
    return false;
  });
}

/** Returns false when the engine has been stopped. */
function stopIfUnused(engine: Engine, isUnused: () => boolean): Promise<boolean> {
  return withEngineLock(engine, async () => {
    // Commands mark their use and then look for readiness; this does the reverse, so one of the two sees the other.
    const ready = engine.file('ready.json');
    renameSync(ready, `${ready}.aside`);
    if (!isUnused()) {
      renameSync(`${ready}.aside`, ready);
      return true;
    }
    await stopDaemon(engine, engine.server?.pid, 2000);
    rmSync(engine.file('worker.json'));
    return false;
  });
}

/** The worker's own duties: restart a dead server, tend jobs and schedules, export, tidy, and stop the engine once nothing needs it. */
export async function keepHouse(
  engine: Engine,
  session: Session,
  exporter: Exporter,
  stopping: AbortSignal,
): Promise<void> {
  const idleMs = engineSettings.idleSeconds.read(engine.env) * 1000;
  let serverPid = engine.server?.pid;
  let busyAt = Date.now();
  const keepSchedules = scheduleKeeper(session, log);
  rmSync(engine.file(STOPPED), { force: true });
  const isUnused = (): boolean => {
    const usedAt = statSync(engine.file('last-used'), { throwIfNoEntry: false })?.mtimeMs ?? 0;
    return idleMs > 0 && Date.now() - Math.max(busyAt, usedAt) > idleMs;
  };
  const tick = async (): Promise<boolean> => {
    if (engine.worker?.pid !== process.pid) {
      // The home folder was deleted, or another worker has taken this one's place.
      if (!existsSync(engine.file('server.json'))) await stopDaemon(engine, serverPid, 0);
      return false;
    }
    await tidy(engine).catch(log);
    yieldToNewerPackage(engine);
    if (!engine.address && !(await reviveServer(engine, stopping))) return false;
    serverPid = engine.server?.pid ?? serverPid;
    if ((await sweepJobs(session, log)) + (await keepSchedules()) > 0) busyAt = Date.now();
    void exporter.tick();
    return !isUnused() || stopIfUnused(engine, isUnused);
  };
  while (!stopping.aborted) {
    if ((await tick().catch(log)) === false) process.exit(0);
    await sleep(TICK_MS);
  }
}
