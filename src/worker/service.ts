import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import type { PayloadCodec } from '@temporalio/common';
import { DefaultLogger, type NativeConnection, type RuntimeOptions, Worker } from '@temporalio/worker';
import getPort from 'get-port';
import { createContext } from '../app/context.ts';
import { accessOf } from '../app/new-job.ts';
import { guestQueue, type Offer, type Presence, type Service } from '../core/hosts/types.ts';
import { redactor } from '../core/redact.ts';
import type { Engine } from '../engine/engine.ts';
import { serviceFile } from '../engine/foreground.ts';
import { DRAIN_MS } from '../engine/lifecycle.ts';
import type { Session } from '../engine/session.ts';
import { offersOf } from '../hosts/offers.ts';
import { hostName, openStore } from '../hosts/open.ts';
import { BEAT_MS, presenceKey } from '../hosts/presence.ts';
import { leaveStandIn } from '../hosts/stand-in.ts';
import { limitsOf } from '../hosts/terms.ts';
import { inTurn } from '../system/in-turn.ts';
import { thisBuild } from '../system/installation.ts';
import { guestActivities } from './guests.ts';
import { startJsonLog, temporalEntry } from './json-log.ts';
import { serveMonitor } from './monitor.ts';
import type { Sharing } from './sharing.ts';

/** Logins come and go while a worker runs. */
const SURVEY_MS = 60_000;
const PING_MS = 2000;

export interface Joined {
  connection: NativeConnection;
  codec: PayloadCodec;
  session: Session;
  taskQueue: string;
  sharing?: Sharing;
}

/** What `e3d-pilot worker` adds to a home's worker: logs, metrics, a presence in the store, and work for other hosts. */
export async function openService(engine: Engine) {
  const service: Service = JSON.parse(readFileSync(serviceFile(engine), 'utf8'));
  const context = createContext(engine.env, engine.home, console.warn);
  const { env, profile } = context;
  const access = accessOf(context);
  const redact = redactor(access.secrets);
  const name = hostName(env);
  const log = startJsonLog(name, redact);
  const store = openStore(env);
  const { repos } = service;

  let state: Presence['state'] | 'starting' = 'starting';
  let providers: Offer[] = [];
  let joined: Joined | undefined;
  let guests: Worker | undefined;

  async function obstacles(): Promise<string[]> {
    if (!joined || state !== 'serving') return [state];
    const { connection, sharing } = joined;
    const isHeard = await connection
      .withDeadline(Date.now() + PING_MS, () => connection.workflowService.getSystemInfo({}))
      .catch(() => false);
    return [...(isHeard ? [] : ['temporal']), ...(sharing?.trouble ? ['store'] : [])];
  }
  const temporalMetrics = `127.0.0.1:${await getPort({ host: '127.0.0.1' })}`;
  const url = await serveMonitor(service.listen, { home: engine.home, temporalMetrics, obstacles });

  const announce = (): Promise<void> =>
    inTurn('presence', async () => {
      if (!store || !joined || state === 'starting') return;
      const { taskQueue: queue, sharing } = joined;
      const limits = limitsOf(env).filter(({ scope }) => scope === 'day');
      const { version } = thisBuild();
      const presence: Presence = { name, queue, version, state, seenAt: Date.now(), repos, providers, limits };
      await store.put(presenceKey(queue), presence).then(
        () => sharing?.note(),
        (error) => sharing?.note(error),
      );
    });
  const survey = async (): Promise<void> => {
    providers = await offersOf(profile, service.providers);
  };
  async function repeat(everyMs: number, work: () => Promise<void>): Promise<never> {
    for (;;) await sleep(everyMs).then(work).catch(console.error);
  }

  const runtime: RuntimeOptions = {
    logger: new DefaultLogger('WARN', (entry) => temporalEntry(log, entry)),
    telemetryOptions: {
      logging: { filter: { core: 'WARN', other: 'ERROR' }, forward: {} },
      metrics: { prometheus: { bindAddress: temporalMetrics, countersTotalSuffix: true } },
    },
  };

  return {
    runtime,

    /** Returns once other hosts can send work. `failed` is told if that stops for any reason but a drain. */
    async start(given: Joined, failed: (error: unknown) => void): Promise<void> {
      joined = given;
      const { connection, codec, session, taskQueue } = given;
      if (store) {
        await survey();
        const lender = { store, access, providers: service.providers, standIn: leaveStandIn(engine.home) };
        guests = await Worker.create({
          connection,
          namespace: engine.namespace,
          taskQueue: guestQueue(taskQueue),
          activities: guestActivities(session, { ...lender, env, repos, redact }),
          dataConverter: { payloadCodecs: [codec] },
          maxConcurrentActivityTaskExecutions: 2000,
          maxHeartbeatThrottleInterval: '1s',
          // Calls under way are finished, not handed back.
          shutdownGraceTime: DRAIN_MS,
        });
        guests.run().catch(failed);
        void repeat(SURVEY_MS, survey);
        void repeat(BEAT_MS, announce);
      }
      if (state !== 'starting') return;
      state = 'serving';
      await announce();
      const lent = providers.map((offer) => offer.name);
      log('info', 'serving', {
        url,
        pid: process.pid,
        task_queue: taskQueue,
        store: store?.location,
        repos,
        providers: lent,
      });
    },

    beginDrain(): void {
      state = 'draining';
      log('info', state);
      if (guests?.getState() === 'RUNNING') guests.shutdown();
      void announce();
    },

    async leave(): Promise<void> {
      state = 'stopped';
      await announce();
      log('info', state);
    },
  };
}
