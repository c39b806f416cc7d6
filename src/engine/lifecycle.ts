import { UserError } from '../core/errors.ts';
import { operationsSettings } from '../core/operations/settings.ts';
import type { Env, Setting } from '../core/setting.ts';
import { engineSettings } from '../core/settings.ts';
import { storeLocation, storeVariables } from '../hosts/open.ts';
import { writeWhole } from '../system/files.ts';
import { lastingRandom, openHome } from '../system/home.ts';
import { builtFile, isNewer, thisBuild } from '../system/installation.ts';
import { waitUntil } from '../system/liveness.ts';
import { withLock } from '../system/lock.ts';
import { withoutUserConfig } from '../system/profile.ts';
import { obtainTool } from '../system/programs.ts';
import { openSigner } from '../system/signer.ts';
import { lastWords, spawnDaemon, stopDaemon } from './daemon.ts';
import type { Engine, WorkerState } from './engine.ts';
import { startServer } from './server.ts';
import { temporalTool } from './temporal-tool.ts';

/** How long a stopping worker may wait for paid HTTP calls, which no later worker could adopt. */
export const DRAIN_MS = 120_000;

/** In the engine's folder from `engine stop` until a worker next starts, so that the service does not undo that. */
export const STOPPED = 'stopped';

export interface RunningEngine {
  address: string;
  taskQueue: string;
  searchable: boolean;
}

/** Jobs' files are local, and so is their queue. A new key gets a new queue, as it could not verify the old one's histories. */
export function taskQueueOf({ env }: Engine): string {
  const home = lastingRandom(openHome(env), 'home-id');
  return `e3d-pilot-${openSigner(env).sign('fingerprint', { home }).slice(0, 12)}`;
}

export function withEngineLock<Result>(engine: Engine, work: () => Promise<Result>): Promise<Result> {
  return withLock(engine.file('lock'), work, { timeoutMs: DRAIN_MS + 200_000 });
}

function suits(
  engine: Engine,
  worker: WorkerState | undefined,
  address: string | undefined,
  taskQueue: string,
): worker is WorkerState {
  const store = storeLocation(engine.env);
  if (!worker) return false;
  const fits = worker.address === address && worker.taskQueue === taskQueue && (!store || worker.store === store);
  if (!worker.foreground) return fits && !isNewer(thisBuild(), worker.build);
  if (fits) return true;
  throw new UserError(
    `The worker of ${engine.home} (process ${worker.pid}) has another signing key or store than this shell. Use the same, or another ${engineSettings.home.name}.`,
  );
}

/** What a worker is told beyond the basics. It runs `gc`, which finds the user config's limits by itself. */
export function workerVariables({ env, home }: Engine): Env {
  const pick = (group: Record<string, Setting>, from: Env): Env =>
    Object.fromEntries(Object.values(group).map(({ name }) => [name, from[name]]));
  return {
    ...pick(engineSettings, env),
    ...storeVariables(env),
    ...pick(operationsSettings, withoutUserConfig(env)),
    [engineSettings.home.name]: home,
  };
}

/** With an arena for each thread, glibc holds on to much that Temporal's native side has freed. */
export const THRIFT = { MALLOC_ARENA_MAX: '2' };

export function spawnWorker(engine: Engine, address: string, taskQueue: string): void {
  const env = { ...workerVariables(engine), ...THRIFT };
  const pid = spawnDaemon(engine, 'worker', [process.execPath, builtFile('worker.js'), engine.dir, address], env);
  writeWhole(
    engine.file('worker.json'),
    JSON.stringify({
      pid,
      build: thisBuild(),
      address,
      taskQueue,
      store: storeLocation(engine.env),
    } satisfies WorkerState),
  );
}

function healthy(engine: Engine, taskQueue: string): RunningEngine | undefined {
  const { worker, address } = engine;
  const ready = engine.readiness(worker);
  return ready && suits(engine, worker, address, taskQueue)
    ? { address: worker.address, taskQueue, searchable: ready.searchable }
    : undefined;
}

async function repair(engine: Engine, taskQueue: string, program: string | undefined): Promise<RunningEngine> {
  const ensureWorker = async (address: string): Promise<void> => {
    const { worker } = engine;
    const pid = worker?.pid;
    if (suits(engine, worker, address, taskQueue)) return;
    await stopDaemon(engine, pid, DRAIN_MS + 5000);
    spawnWorker(engine, address, taskQueue);
  };
  const { address } = engine;
  if (address) await ensureWorker(address);
  else await startServer(engine, program ?? (await obtainTool(temporalTool, engine.env, () => {})), ensureWorker);

  // A worker whose server has died would wait for it, and nobody else can start one while we hold the lock.
  await waitUntil(() => !engine.address || !engine.worker || engine.readiness(engine.worker) !== undefined, 90_000);
  const running = healthy(engine, taskQueue);
  if (running) return running;
  const fix = engine.external
    ? 'Check TEMPORAL_ADDRESS and its credentials, or unset it.'
    : 'See "e3d-pilot engine logs".';
  throw new UserError(`The worker did not start (${lastWords(engine, 'worker')}). ${fix}`);
}

/** Starts or replaces whichever part is missing, dead or outdated. It costs a few file reads when all is well. */
export async function ensureEngine(engine: Engine, say: (message: string) => void): Promise<RunningEngine> {
  const taskQueue = taskQueueOf(engine);
  // Before looking, so that an engine that is about to stop for idleness sees that it is wanted.
  writeWhole(engine.file('last-used'), '');
  const running = healthy(engine, taskQueue);
  if (running) return running;
  for (const setting of Object.values(engineSettings)) setting.read(engine.env);
  const program = engine.address ? undefined : await obtainTool(temporalTool, engine.env, say);
  const attempt = (): Promise<RunningEngine> =>
    withEngineLock(engine, async () => healthy(engine, taskQueue) ?? repair(engine, taskQueue, program));
  // A part may be killed while it starts. An external server's refusal would only be repeated.
  return engine.external ? attempt() : attempt().catch(attempt);
}

/** Jobs are not cancelled: their agents keep working, and the next start picks everything up. */
export async function stopEngine(engine: Engine, whileStopped?: () => void): Promise<void> {
  if (!engine.worker && !engine.server && !whileStopped) return;
  await withEngineLock(engine, async () => {
    await stopDaemon(engine, engine.worker?.pid, DRAIN_MS + 5000);
    await stopDaemon(engine, engine.server?.pid, 2000);
    whileStopped?.();
  });
}
