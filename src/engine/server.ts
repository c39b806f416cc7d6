import { existsSync, rmSync } from 'node:fs';
import { connect } from 'node:net';
import getPort from 'get-port';
import { UserError } from '../core/errors.ts';
import { SEARCH_ATTRIBUTES } from '../core/job.ts';
import { writeWhole } from '../system/files.ts';
import { isRunning, waitUntil } from '../system/liveness.ts';
import { lastWords, spawnDaemon, stopDaemon } from './daemon.ts';
import type { Engine, ServerState } from './engine.ts';

const HOST = '127.0.0.1';
const START_MS = 60_000;

// Together these cut the cost of one activity from about 100 ms to about 10 ms.
const TUNING = [
  'history.transferProcessorMaxPollRPS=2000',
  'matching.numTaskqueueReadPartitions=1',
  'matching.numTaskqueueWritePartitions=1',
  'system.enableActivityEagerExecution=true',
];

function accepts(port: number): Promise<boolean> {
  return new Promise((resolve) => {
    const socket = connect(port, HOST);
    socket.once('error', () => resolve(false)).once('connect', () => resolve(socket.destroy() !== undefined));
  });
}

export function databaseFiles(engine: Engine): [string, ...string[]] {
  const database = engine.file('temporal.db');
  return [database, `${database}-wal`, `${database}-shm`];
}

/** Only while the server is stopped. */
export function deleteDatabase(engine: Engine): void {
  for (const file of databaseFiles(engine)) rmSync(file, { force: true });
}

function launch(engine: Engine, program: string, port: number, uiPort: number): number {
  const [[database], unfinished] = [databaseFiles(engine), engine.file('creating')];
  // A first start that was cut short leaves a database with half a schema and no work in it.
  if (existsSync(unfinished) || !existsSync(database)) {
    writeWhole(unfinished, '');
    deleteDatabase(engine);
  }
  return spawnDaemon(engine, 'server', [
    ...[program, 'server', 'start-dev', '--disable-config-file', '--db-filename', database],
    ...['--ip', HOST, '--port', String(port), '--ui-port', String(uiPort)],
    // A power cut may undo its last moments, which the jobs' own files and the ledger make good.
    ...['--sqlite-pragma', 'journal_mode=wal', '--sqlite-pragma', 'synchronous=normal'],
    // The files shrink again as Temporal forgets closed workflows.
    ...['--sqlite-pragma', 'auto_vacuum=full', '--sqlite-pragma', `journal_size_limit=${16 * 2 ** 20}`],
    ...TUNING.flatMap((value) => ['--dynamic-config-value', value]),
    ...Object.values(SEARCH_ATTRIBUTES).flatMap((name) => ['--search-attribute', `${name}=Keyword`]),
  ]);
}

/**
 * Starts the embedded server, on its last ports if they are free so that workers and clients reconnect by themselves.
 * `onLaunch` lets the worker boot meanwhile. Call with the engine's lock held.
 */
export async function startServer(
  engine: Engine,
  program: string,
  onLaunch?: (address: string) => Promise<void>,
): Promise<void> {
  await stopDaemon(engine, engine.server?.pid, 0);
  const last = engine.lastServer;
  for (let attempt = 1; attempt <= 3; attempt++) {
    // Another home can take a port between our choosing it and the server's binding it, so a failure gets new ones.
    const keep = attempt === 1 ? last : undefined;
    const [port, uiPort] = [
      await getPort({ host: HOST, port: keep?.port }),
      await getPort({ host: HOST, port: keep?.uiPort }),
    ];
    const state: ServerState = { pid: launch(engine, program, port, uiPort), program, port, uiPort, ready: false };
    writeWhole(engine.file('server.json'), JSON.stringify(state));
    await onLaunch?.(`${HOST}:${port}`);
    const alive = (): boolean => isRunning(state.pid, engine.dir);
    const answered = await waitUntil(async () => !alive() || ((await accepts(port)) && accepts(uiPort)), START_MS);
    if (answered && alive()) {
      rmSync(engine.file('creating'), { force: true });
      writeWhole(engine.file('server.json'), JSON.stringify({ ...state, ready: true }));
      return;
    }
    await stopDaemon(engine, state.pid, 0);
  }
  await stopDaemon(engine, engine.worker?.pid, 0);
  throw new UserError(
    `The Temporal server did not start (${lastWords(engine, 'server')}). See "e3d-pilot engine logs".`,
  );
}
