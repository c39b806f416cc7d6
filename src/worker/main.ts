import { setTimeout as sleep } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { Client } from '@temporalio/client';
import {
  type ActivityInterceptorsFactory,
  DefaultLogger,
  type LogEntry,
  NativeConnection,
  Runtime,
  Worker,
} from '@temporalio/worker';
import { createActivities } from '../../activities/index.ts';
import { rootMessage } from '../core/errors.ts';
import { signingCodec } from '../engine/codec.ts';
import { connectionOptions } from '../engine/connection.ts';
import { stopDaemon } from '../engine/daemon.ts';
import { Engine, type WorkerReady } from '../engine/engine.ts';
import { DRAIN_MS, taskQueueOf } from '../engine/lifecycle.ts';
import { Session } from '../engine/session.ts';
import { openStore } from '../hosts/open.ts';
import { lendExporter } from '../provenance/closing.ts';
import { Exporter } from '../provenance/exporter.ts';
import { writeWhole } from '../system/files.ts';
import { drain } from '../system/in-flight.ts';
import { builtFile } from '../system/installation.ts';
import { startLauncher } from '../system/launcher.ts';
import { waitUntil } from '../system/liveness.ts';
import { openSigner } from '../system/signer.ts';
import { turnActivities } from './fleet.ts';
import { hostedActivities } from './hosted.ts';
import { keepHouse } from './housekeeping.ts';
import { scheduleActivities } from './schedules.ts';

function logLine({ level, message, meta = {} }: LogEntry): void {
  const facts = [
    new Date().toISOString(),
    level,
    message,
    meta.workflowId,
    meta.activityType,
    meta.error && rootMessage(meta.error),
  ];
  console.error(facts.filter(Boolean).join(' '));
}

const reportingTo =
  (exporter: Exporter): ActivityInterceptorsFactory =>
  ({ info: { workflowExecution } }) => ({
    inbound: {
      execute: (input, next) =>
        workflowExecution ? exporter.observe(workflowExecution, input.args[0], () => next(input)) : next(input),
    },
  });

function fail(error: unknown): never {
  console.error(rootMessage(error));
  process.exit(1);
}

async function serve(engine: Engine, address: string): Promise<void> {
  // Only `e3d-pilot worker` leaves a channel open. What it and a store need is not loaded on a machine that works alone.
  const service = process.channel && (await (await import('./service.ts')).openService(engine));
  Runtime.install({ logger: new DefaultLogger('WARN', logLine), shutdownSignals: [], ...service?.runtime });
  // The embedded server boots while this process loads.
  const serverPid = engine.server?.pid;
  if (!(await waitUntil(() => engine.address === address, 70_000, 10))) {
    // The command that was starting it is gone, and nothing else would ever stop it.
    await stopDaemon(engine, serverPid, 0);
    throw new Error('the server did not come up');
  }

  // A home has one worker: a second would not know what the first has under way.
  if (engine.worker?.pid !== process.pid) throw new Error('another worker serves this home folder');

  startLauncher();
  const signer = openSigner(engine.env);
  const taskQueue = taskQueueOf(engine);
  const store = openStore(engine.env);
  const sharing = store && new (await import('./sharing.ts')).Sharing(engine, store, taskQueue);
  const connection = await NativeConnection.connect(connectionOptions(engine, address)).catch((error) => {
    // A command that has started a worker in the background says this itself.
    if (!service) throw error;
    throw new Error(
      `Cannot reach Temporal at ${address} (${rootMessage(error)}). Check TEMPORAL_ADDRESS and its credentials.`,
    );
  });
  const codec = signingCodec(signer);
  const client = new Client({ connection, namespace: engine.namespace });
  const exporter = new Exporter(engine.home, engine.file('unexported'), client, codec);
  lendExporter((job) => exporter.finish(job));
  const [searchable, worker] = await Promise.all([
    new Session(engine, { address, taskQueue, searchable: false }).prepareNamespace(),
    Worker.create({
      connection,
      namespace: engine.namespace,
      taskQueue,
      workflowBundle: { codePath: builtFile('workflows.js') },
      activities: {
        ...createActivities(engine.home, signer),
        ...turnActivities(() => session),
        ...hostedActivities(() => session),
        ...scheduleActivities(() => session),
      },
      dataConverter: { payloadCodecs: [codec] },
      interceptors: { activity: [reportingTo(exporter)] },
      // Activities mostly wait on models, and the governor has its own limits.
      maxConcurrentActivityTaskExecutions: 2000,
      maxEagerActivityReservationsPerWorkflowTask: 16,
      maxCachedWorkflows: 500,
      // A paid debate holds one of each while it waits for the billing service.
      maxConcurrentWorkflowTaskExecutions: 250,
      maxConcurrentLocalActivityExecutions: 250,
      // How soon another worker takes over a dead one's workflows.
      stickyQueueScheduleToStartTimeout: '1s',
      // The default would hold heartbeats back until just before their timeout.
      maxHeartbeatThrottleInterval: '1s',
    }),
  ]);

  // A server that is down comes back at the same address, or else this worker is replaced. So a call only has to wait.
  const here = { address, taskQueue, searchable };
  const session: Session = new Session(engine, here, async () => here);

  const stopping = new AbortController();
  process.on('SIGTERM', () => stopping.abort());
  if (service) process.once('disconnect', () => stopping.abort());
  stopping.signal.addEventListener('abort', async () => {
    service?.beginDrain();
    worker.shutdown();
    await drain(DRAIN_MS);
    // Time to store the last results, and to hand running activities back so that the next worker need not wait for them.
    await sleep(150);
    if (engine.address) await exporter.flush();
    await Promise.all([sharing?.flush(), service?.leave()]);
    process.exit(0);
  });
  const running = worker.run();
  writeWhole(engine.file('ready.json'), JSON.stringify({ pid: process.pid, searchable } satisfies WorkerReady));
  void sharing?.keepUp();
  if (service) await service.start({ connection, codec, session, taskQueue, sharing }, fail);
  else console.log(`${new Date().toISOString()} worker ${process.pid} serves ${taskQueue} at ${address}`);
  await Promise.all([running, keepHouse(engine, new Session(engine, here), exporter, stopping.signal)]);
}

// On a large machine V8 lets garbage grow to four times what is live before it collects.
setFlagsFromString('--heap-growing-percent=30');

// A log that cannot be written, as on a full disk, must not take the worker down.
for (const stream of [process.stdout, process.stderr]) stream.on('error', () => {});

serve(new Engine(process.env), process.argv[3] ?? '').catch(fail);
