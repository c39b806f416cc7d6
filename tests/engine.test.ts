import { createHash } from 'node:crypto';
import { existsSync, readdirSync, statSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { TestWorkflowEnvironment } from '@temporalio/testing';
import { create as createTar } from 'tar';
import { describe, expect, onTestFinished, test } from 'vitest';
import { readJsonIfPresent } from '../src/system/files.ts';
import { gate, position } from './support/script.ts';
import { everythingIn, expectRefusal, isAlive, read, useWorld, write } from './support/world.ts';

const world = useWorld();

/** Options for commands in a home of their own, whose engine is stopped after the test. */
function otherHome(settings = {}) {
  const env = { E3D_PILOT_HOME: world.fresh('home'), ...settings };
  onTestFinished(() => world.pilot(['engine', 'stop'], { env }));
  return { env };
}

const QUICK = ['debate', 'Q?', '--providers', 'a,b', '--rounds', '1'];

describe('the embedded engine', () => {
  test('starts once for ten racing commands, serves its UI, and stops', async () => {
    const home = otherHome();
    expect(await world.json(['engine', 'status'], home)).toMatchObject({
      running: false,
      address: null,
      server_pid: null,
    });
    const all = await Promise.all(Array.from({ length: 10 }, () => world.json(['engine', 'start'], home)));
    const [status] = all;
    expect(all).toEqual(all.map(() => status));
    expect(statSync(home.env.E3D_PILOT_HOME).mode & 0o777).toBe(0o700);
    expect((await fetch(status.ui_url)).status).toBe(200);
    expect((await world.json(['engine', 'start'])).address).not.toBe(status.address);
    expect((await world.pilot(['engine', 'logs'], home)).stdout).toContain(`worker ${status.worker_pid} serves`);

    expect((await world.json(['engine', 'stop'], home)).running).toBe(false);
    expect([status.server_pid, status.worker_pid].filter(isAlive)).toEqual([]);
  });

  test('replaces an older worker unasked, and only an older one', async () => {
    const before = await world.json(['engine', 'start']);
    const file = join(world.home, 'engine/worker.json');
    const pretend = (version) =>
      write(file, JSON.stringify({ ...JSON.parse(read(file)), build: { version, builtAt: 0 } }));
    pretend('999.0.0');
    expect(await world.json(['engine', 'start'])).toEqual(before);
    pretend('0.0.1');
    await expect.poll(() => JSON.parse(read(file)).pid).not.toBe(before.worker_pid);
    const after = await world.json(['engine', 'start']);
    expect([after.server_pid, isAlive(before.worker_pid), isAlive(after.worker_pid)]).toEqual([
      before.server_pid,
      false,
      true,
    ]);
  });

  test('stops itself when idle, but not under a job', async () => {
    world.provider('a', { debate: `sleep 4\n${position('Yes.')}` });
    const home = otherHome({ E3D_PILOT_IDLE_SECONDS: '2' });
    const { job_id } = await world.json([...QUICK, '--detach'], home);
    await expect
      .poll(() => world.json(['engine', 'status'], home), { interval: 300 })
      .toMatchObject({ server_pid: null, worker_pid: null });
    expect(JSON.parse(read(home.env.E3D_PILOT_HOME, 'jobs', job_id, 'outcome.json')).state).toBe('succeeded');
  });

  test("runs each job with its own shell's settings, and keeps no key afterwards", async () => {
    const [first, second] = ['made-up-token-0001', 'made-up-token-0002'];
    const home = otherHome();
    await world.json(['engine', 'start'], { env: { ...home.env, MY_TOKEN: first, FIRST_ONLY: 'yes' } });
    world.provider('a', {
      debate: `echo "$MY_TOKEN $FIRST_ONLY" >"$SHARED/seen"; ${gate('go')}; echo "It is $MY_TOKEN"\n${position('Yes.')}`,
    });
    world.provider('b', { debate: 'echo "bad key $MY_TOKEN" >&2; exit 1' });
    const running = world.pilot(['debate', `Is ${second} safe?`, '--providers', 'a,b,c', '--rounds', '1'], {
      env: { ...home.env, MY_TOKEN: second },
    });
    await world.started('a debate 1');
    const active = join(home.env.E3D_PILOT_HOME, 'active');
    expect(readdirSync(active).map((name) => statSync(join(active, name)).mode & 0o777)).toEqual([0o600]);
    world.open('go');

    const { stdout, stderr } = await running;
    expect(read(world.shared('seen'))).toBe(`${second} \n`);
    expect(stdout).toContain('It is [redacted]');
    expect((stdout + stderr + everythingIn(home.env.E3D_PILOT_HOME)).includes('made-up-token')).toBe(false);
  });

  test('keeps secrets out of the ledger, the run files and the branch', async () => {
    const env = { DEPLOY_TOKEN: 'made-up-token-0003' };
    const repo = world.repo({ config: { verify: ['echo $DEPLOY_TOKEN; git remote -v; false'] } });
    repo.git('remote', 'add', 'origin', 'https://me:made-up-token-0004@example.invalid/x.git');
    const { result } = await repo.implement({ env });
    expect(result.failure_output).toContain('[redacted]\norigin\thttps://me:[redacted]@example.invalid');
    expect(everythingIn(join(repo.path, '.e3d-pilot'), world.home).includes('made-up-token')).toBe(false);

    world.provider('a', { execute: 'echo $DEPLOY_TOKEN >>app.txt' });
    expect((await world.repo().implement({ env })).stderr).toContain('writes a secret from the environment');
  });
});

describe('an external Temporal', () => {
  test('runs the same workflows, and no server is started', async () => {
    const executable = { type: 'existing-path', path: world.env.E3D_PILOT_TEMPORAL_BIN };
    const temporal = await TestWorkflowEnvironment.createLocal({ server: { executable, namespace: 'team' } });
    onTestFinished(() => temporal.teardown());
    const home = otherHome({ TEMPORAL_ADDRESS: temporal.address, TEMPORAL_NAMESPACE: 'team' });

    const { debate_id } = await world.json(QUICK, home);
    expect((await temporal.client.workflow.getHandle(debate_id).describe()).type).toBe('debate');
    expect((await world.repo().implement(home)).exitCode).toBe(0);
    expect(await world.json(['engine', 'status'], home)).toMatchObject({
      running: true,
      mode: 'external',
      server_pid: null,
    });
    expectRefusal(
      await world.pilot(QUICK, otherHome({ ...home.env, TEMPORAL_NAMESPACE: 'absent' })),
      /absent.*Check TEMPORAL_ADDRESS/,
    );
  });
});

describe('without Temporal or conda', () => {
  async function serveRelease(checksumOf) {
    const folder = world.fresh('release');
    write(join(folder, 'temporal'), `#!/bin/sh\nexec ${world.env.E3D_PILOT_TEMPORAL_BIN} "$@"\n`, 0o755);
    const archive = await createTar({ cwd: folder, gzip: true }, ['temporal']).concat();
    const name = `temporal_cli_1.7.0_${process.platform}_${process.arch === 'x64' ? 'amd64' : process.arch}.tar.gz`;
    const files = { [`/v1.7.0/${name}`]: archive, '/v1.7.0/checksums.txt': `${checksumOf(archive)}  ${name}\n` };
    const server = createServer((request, response) => response.end(files[request.url]));
    await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
    onTestFinished(() => void server.close());
    return otherHome({
      E3D_PILOT_TEMPORAL_BIN: '',
      E3D_PILOT_CACHE_DIR: world.fresh('cache'),
      E3D_PILOT_TEMPORAL_RELEASES: `http://127.0.0.1:${server.address().port}`,
    });
  }

  test('the release is downloaded and used', async () => {
    const home = await serveRelease((archive) => createHash('sha256').update(archive).digest('hex'));
    expect((await world.json(QUICK, home)).final_answer).toBe('Use SQLite.');
  });

  test('a download with the wrong checksum is not', async () => {
    const home = await serveRelease(() => '0'.repeat(64));
    expect((await world.pilot(QUICK, home)).stderr).toContain('does not match its published checksum');
    expect(existsSync(join(home.env.E3D_PILOT_CACHE_DIR, 'temporal-1.7.0/bin/temporal'))).toBe(false);
  });
});

test('a server that dies while the worker is still loading is started again', async () => {
  await world.pilot(['engine', 'stop']);
  const stateOf = (part) => readJsonIfPresent(join(world.home, 'engine', `${part}.json`));
  const old = stateOf('worker')?.pid;
  const starting = world.json(['engine', 'start']);
  await expect.poll(() => stateOf('worker')?.pid ?? old, { interval: 5 }).not.toBe(old);
  const worker = stateOf('worker').pid;
  process.kill(worker, 'SIGSTOP');
  try {
    await expect.poll(() => stateOf('server').ready).toBe(true);
    const first = stateOf('server').pid;
    process.kill(first, 'SIGKILL');
    await expect.poll(() => stateOf('server').pid, { timeout: 20_000 }).not.toBe(first);
  } finally {
    process.kill(worker, 'SIGCONT');
  }
  await starting;
  expect((await world.json(['engine', 'start'])).running).toBe(true);
});

test('settings may name files from ~, and a file with no end is refused', async () => {
  write(join(world.env.HOME, 'short.key'), 'short');
  const signedWith = (key) => world.pilot(QUICK, { env: { E3D_PILOT_SIGNING_KEY_FILE: key } });
  expectRefusal(await signedWith('~/short.key'), `${world.env.HOME}/short.key is under 32 characters`);
  expectRefusal(await signedWith('/dev/zero'), 'larger than 8 MB');
});
