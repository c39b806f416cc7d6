import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { Context } from '@temporalio/activity';
import { DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import { SAMPLE_FILES, type SampleInput, type SampleRequest, type Sampler } from '../core/mcp/sampling.ts';
import { isUnsigned } from '../core/unsigned.ts';
import { joinFlight } from '../jobs/flights.ts';
import { readJsonIfPresent, writeWhole } from '../system/files.ts';
import { openSigner } from '../system/signer.ts';
import { signingCodec } from './codec.ts';
import { connectionOptions } from './connection.ts';
import type { Engine } from './engine.ts';

const WATCH_MS = 200;

Runtime.install({
  logger: new DefaultLogger('ERROR'),
  // Left alone, the native side logs to standard output, which carries the protocol.
  telemetryOptions: { logging: { filter: { core: 'ERROR', other: 'ERROR' }, forward: {} } },
  shutdownSignals: [],
});

async function answer(dir: string, sampler: Sampler): Promise<void> {
  const [requestFile, replyFile] = [join(dir, SAMPLE_FILES.request), join(dir, SAMPLE_FILES.reply)];
  const request = readJsonIfPresent<SampleRequest>(requestFile);
  if (!request || existsSync(replyFile)) return;
  const unwanted = new AbortController();
  const watch = setInterval(() => existsSync(requestFile) || unwanted.abort(), WATCH_MS);
  const reply = await sampler(request, unwanted.signal).finally(() => clearInterval(watch));
  if (existsSync(requestFile)) writeWhole(replyFile, JSON.stringify(reply));
}

/** Runs a worker in this process that puts the queue's model calls to the editor, until `done` settles. */
export async function serveSampling(
  engine: Engine,
  queue: string,
  sampler: Sampler,
  done: Promise<unknown>,
): Promise<void> {
  async function askEditor(input: SampleInput): Promise<null> {
    if (isUnsigned(input)) return null;
    const context = Context.current();
    const heartbeat = setInterval(() => context.heartbeat(), 2000);
    await joinFlight(input.dir, undefined, () => answer(input.dir, sampler)).result.finally(() =>
      clearInterval(heartbeat),
    );
    return null;
  }

  const connection = await NativeConnection.connect(connectionOptions(engine, engine.address as string));
  try {
    const worker = await Worker.create({
      connection,
      namespace: engine.namespace,
      taskQueue: queue,
      activities: { askEditor },
      dataConverter: { payloadCodecs: [signingCodec(openSigner(engine.env))] },
      maxHeartbeatThrottleInterval: '1s',
    });
    await worker.runUntil(done);
  } finally {
    await connection.close();
  }
}
