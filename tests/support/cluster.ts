import { existsSync, mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { TestWorkflowEnvironment } from '@temporalio/testing';
import { execa } from 'execa';
import { afterAll, beforeAll, inject } from 'vitest';
import { makeRepository, makeScratch, PILOT } from '../../scripts/scratch.ts';
import { isRunning, waitUntil } from '../../src/system/liveness.ts';
import { recordHistories } from './recording.ts';
import { providerScript } from './script.ts';
import { CONFIG, read, write } from './world.ts';

/** One external Temporal for a test file. Each call of the result makes a set of hosts with a store and a key of their own. */
export function useClusters() {
  const tools = inject('tools');
  let temporal: TestWorkflowEnvironment;
  beforeAll(async () => {
    const executable = { type: 'existing-path', path: tools.E3D_PILOT_TEMPORAL_BIN };
    temporal = await TestWorkflowEnvironment.createLocal({ server: { executable, ip: '127.0.0.1' } });
  });
  afterAll(async () => {
    await recordHistories(() => temporal.address);
    await temporal.teardown();
  });

  // Tests that run at once need their own `expect`.
  return ({ expect, onTestFinished, onTestFailed }) => {
    const { dir } = makeScratch('cluster', tools);
    const [store, shared] = [join(dir, 'store'), join(dir, 'shared')];
    for (const folder of [store, shared]) mkdirSync(folder);
    const commands = new AbortController();
    const hosts = [];
    onTestFailed(() => console.error(hosts.map((host) => host.output).join('\n')));
    onTestFinished(async () => {
      // Providers that wait at a gate give up once this has gone.
      rmSync(shared, { recursive: true });
      commands.abort();
      await Promise.all(hosts.map((host) => host.kill()));
      for (const folder of [dir, ...hosts.map((host) => host.dir)])
        rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
    });

    /** A machine with its own HOME and PATH. Its providers log their calls as "<provider>@<host> <stage> ...". */
    function host(name, providers = {}, settings = {}) {
      const scratch = makeScratch(name, tools);
      for (const [provider, stages] of Object.entries(providers))
        write(join(scratch.bin, `e3d-provider-${provider}`), providerScript(`${provider}@${name}`, stages), 0o755);
      const start = (args, { env = {}, ...options } = {}) =>
        execa(process.execPath, [PILOT, ...args], {
          cwd: scratch.dir,
          env: { ...scratch.env, ...cluster.env, E3D_PILOT_HOST: name, ...settings, ...env },
          ...{ extendEnv: false, reject: false, stdin: 'ignore', cancelSignal: commands.signal, ...options },
        });
      const self = {
        dir: scratch.dir,
        home: join(scratch.env.HOME, '.e3d-pilot'),
        pilot: start,
        /** All that its foreground workers have printed. */
        output: '',
        logs: () =>
          self.output
            .split('\n')
            .slice(0, -1)
            .map((line) => JSON.parse(line)),

        async json(args, options?) {
          const { stdout, stderr, exitCode } = await start([...args, '--json'], options);
          expect(exitCode, stderr).toBe(0);
          return JSON.parse(stdout);
        },

        repo(folder, config = {}) {
          const path = makeRepository(scratch, join(scratch.dir, folder), { 'app.txt': 'one\n' });
          write(join(path, '.e3d-pilot/config.json'), JSON.stringify({ ...CONFIG, ...config }));
          return path;
        },

        /** Starts `e3d-pilot worker`, and waits until it serves. */
        async worker(...args) {
          const starts = () => self.logs().filter(({ message }) => message === 'serving');
          const before = starts().length;
          const running = start(['worker', '--listen', '0', ...args], { all: true });
          running.all.on('data', (chunk) => {
            self.output += chunk;
          });
          await expect.poll(() => starts().length).toBe(before + 1);
          const { url } = starts().at(-1);
          return { running, get: (path) => fetch(`${url}${path}`) };
        },

        /** kill -9 of its worker, whichever way that was started. */
        async kill() {
          const { worker_pid } = await self.json(['engine', 'status'], { cancelSignal: undefined });
          if (worker_pid) process.kill(worker_pid, 'SIGKILL');
          await waitUntil(() => !isRunning(worker_pid), 10_000);
        },
      };
      hosts.push(self);
      return self;
    }

    const log = join(shared, 'calls.log');
    const cluster = {
      dir,
      store,
      host,
      client: temporal.client,
      env: {
        TEMPORAL_ADDRESS: temporal.address,
        E3D_PILOT_SIGNING_KEY_FILE: write(join(dir, 'key'), `${dir} is a key for this test only`),
        E3D_PILOT_STORE: store,
        E3D_DEBATE_PROVIDER_RETRY_DELAY: '0',
        AWS_EC2_METADATA_DISABLED: 'true',
        SHARED: shared,
      },
      open: (gate) => write(join(shared, `gate-${gate}`), ''),
      calls: (kind = 'start') =>
        (existsSync(log) ? read(log).split('\n') : []).flatMap((line) =>
          line.startsWith(kind) ? [line.slice(kind.length + 1)] : [],
        ),
      started: (...calls) => expect.poll(() => cluster.calls()).toEqual(expect.arrayContaining(calls)),
    };
    return cluster;
  };
}
