import { existsSync, mkdirSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { describe, expect, test } from 'vitest';
import { PILOT } from '../scripts/scratch.ts';
import { draft, firstTime, gate, inRound, negotiation, phase, position } from './support/script.ts';
import { read, useWorld } from './support/world.ts';

const world = useWorld();

/** Each call in the providers' own log began once and ended once, so none was repeated or ran beside its twin. */
function expectEachCallOnce(total) {
  expect(world.calls().sort()).toEqual([...new Set(world.calls('end'))].sort());
  expect(world.calls()).toHaveLength(total);
}

/** Waits until a new worker has taken up the call that is still running, as the job's progress shows. */
async function adopted(call) {
  const [{ id }] = await world.json(['jobs', 'list']);
  await expect
    .poll(() => read(world.home, 'jobs', id, 'progress.jsonl').split(`"type":"started","key":"${call}"`).length)
    .toBeGreaterThan(2);
}

function holdDebate() {
  world.provider('b', { debate: `${inRound(2, gate('go'))}\n${position('Use SQLite.')}` });
  return async () => {
    await world.started('b debate 2');
    await expect.poll(() => world.calls('end')).toHaveLength(5);
  };
}

function holdExecution() {
  world.provider('a', {
    draft: draft(phase(1, 'one.txt'), phase(2, 'two.txt')),
    execute: `if [ $E3D_PILOT_TASK = phase-1 ]; then echo 1 >one.txt; else echo before >>two.txt; ${gate('go')}; echo after >>two.txt; fi`,
  });
  return () => world.started('a execute phase-2');
}

const DEBATE = ['debate', 'Q?', '--providers', 'a,b,c'];

describe.each([[['worker']], [['server', 'worker']]])('after kill -9 of %j, with a client attached', (parts) => {
  test('a debate ends by itself', async () => {
    const held = holdDebate();
    const running = world.json(DEBATE);
    await held();
    // A real call lasts long enough to heartbeat, and the next attempt is handed that heartbeat.
    const [{ id }] = await world.json(['jobs', 'list']);
    await expect
      .poll(() => world.temporal('describe', '--workflow-id', id, '--output', 'json'), { interval: 500 })
      .toContain('heartbeatDetails');
    await world.kill(...parts);
    await adopted('round-2-seat-2');
    world.open('go');
    expect(await running).toMatchObject({ consensus: 'full', seats_answered: 3, usage: { model_calls: 7 } });
    expectEachCallOnce(7);
  });

  test('an implementation ends by itself, with the same agent', async () => {
    const held = holdExecution();
    const repo = world.repo();
    const running = repo.implement();
    await held();
    await world.kill(...parts);
    await adopted('task-phase-2.1');
    world.open('go');
    const { result } = await running;
    expect(repo.git('show', `${result.branch}:two.txt`)).toBe('before\nafter');
    expect(result.commit_shas).toHaveLength(2);
    expectEachCallOnce(7);
  });
});

describe('with no client', () => {
  test('a call that ends while everything is down is not bought again', async () => {
    const held = holdDebate();
    const client = world.pilot(DEBATE);
    await held();
    client.kill('SIGKILL');
    await world.kill('server', 'worker');
    world.open('go');
    await expect.poll(() => world.calls('end')).toHaveLength(6);
    await expect.poll(async () => (await world.json(['jobs', 'list']))[0].state).toBe('succeeded');
    expectEachCallOnce(7);
  });

  test('the worker restarts a dead server, in mid-negotiation', async () => {
    world.provider('b', { negotiate: `${gate('go')}\n${negotiation('approved')}` });
    const repo = world.repo();
    await repo.json(['ideas', 'approve', await repo.propose(), '--implement', '--detach']);
    await world.started('b negotiate');
    await world.kill('server');
    world.open('go');
    await expect.poll(() => repo.events().at(-1).event).toBe('implementation_completed');
    expectEachCallOnce(6);
  });

  test('one run outlives a kill in negotiate, and the loss of the engine in a repair', async () => {
    world.provider('b', { negotiate: `${gate('agree')}\n${negotiation('approved')}` });
    world.provider('a', {
      execute: `[ $E3D_PILOT_TASK = phase-1 ] || ${gate('mend')}; echo $E3D_PILOT_TASK >>app.txt`,
    });
    const repo = world.repo({ config: { verify: ['grep repair app.txt'] } });
    const { job_id } = await repo.json(['ideas', 'approve', await repo.propose(), '--implement', '--detach']);
    await world.started('b negotiate');
    await world.kill('worker');
    await adopted('negotiate-1-b');
    world.open('agree');
    await world.started('a execute repair-1');
    await world.kill('server', 'worker');
    rmSync(join(world.home, 'engine'), { recursive: true });
    await adopted('task-repair-1.1');
    world.open('mend');
    expect((await world.json(['jobs', 'attach', job_id])).commit_shas).toHaveLength(2);
    expectEachCallOnce(7);
  });
});

describe('stopping', () => {
  test('Ctrl-C cancels a debate, and keeps its finished rounds', async () => {
    const held = holdDebate();
    const client = world.pilot(DEBATE);
    await held();
    client.kill('SIGINT');
    expect((await client).exitCode).toBe(130);
    const [{ id, state }] = await world.json(['jobs', 'list']);
    expect(state).toBe('cancelled');
    expect(read(world.home, 'jobs', id, 'transcript.md')).toContain('## Round 1 -- b');
    expect(world.calls()).not.toContain('a synthesis');
  });

  test('Ctrl-C detaches from an implementation', async () => {
    const held = holdExecution();
    const repo = world.repo();
    const client = repo.pilot(['ideas', 'approve', await repo.propose(), '--implement']);
    await new Promise((resolve) => client.stderr.on('data', (text) => String(text).includes('job: ') && resolve()));
    await held();
    client.kill('SIGINT');
    const id = /e3d-pilot jobs attach ([\w-]+)/.exec((await client).stderr)[1];
    world.open('go');
    expect((await world.json(['jobs', 'attach', id])).status).toBe('succeeded');
  });

  test.each(['auto', 'off'])(
    'cancelling ends every descendant and no bystander, and saves the edits (sandbox %s)',
    async (sandbox) => {
      const stubborn = `trap "" TERM; while echo x >>"$SHARED/$1"; do sleep 0.05; done`;
      world.provider('a', {
        execute: `echo unfinished >>app.txt; setsid sh -c '${stubborn}' stubborn child &\n${gate('never')}`,
      });
      const bystander = execa('sh', ['-c', stubborn, 'stubborn', 'bystander'], {
        env: world.env,
        extendEnv: false,
        reject: false,
      });
      const repo = world.repo();
      const env = sandbox === 'off' ? { E3D_PILOT_SANDBOX: 'off' } : {};
      const { job_id } = await repo.json(['ideas', 'approve', await repo.propose(), '--implement', '--detach'], {
        env,
      });
      await expect.poll(() => existsSync(world.shared('child'))).toBe(true);

      expect((await world.json(['jobs', 'cancel', job_id])).state).toBe('cancelled');
      const [child, other] = [read(world.shared('child')), read(world.shared('bystander'))];
      await expect.poll(() => read(world.shared('bystander')).length).toBeGreaterThan(other.length + 20);
      bystander.kill('SIGKILL');
      expect(read(world.shared('child'))).toBe(child);
      expect(world.calls().at(-1)).toBe('a execute phase-1');
      const [target] = repo.events().at(-1).outcome.targets;
      expect(repo.git('show', `${target.saved_refs[0]}:app.txt`)).toBe('one\nunfinished');
      expect(readdirSync(join(world.home, 'worktrees'))).toEqual([]);
    },
  );
});

test.skipIf(!world.env.E3D_PILOT_BWRAP_BIN)('a full disk holds a run up, and costs no call', async () => {
  const disk = world.fresh('disk');
  mkdirSync(disk);
  const fill = firstTime('fill', `cat /dev/zero >${disk}/filler; true`, 'true');
  const repo = world.repo({ config: { verify: [fill] } });
  // The home folder is on a small disk that only these commands see.
  const commands = `(${gate('room')}; rm ${disk}/filler) &
    node ${PILOT} ideas approve ${await repo.propose()} --implement --json
    node ${PILOT} engine stop >&2`;
  const mounts = ['--dev-bind', '/', '/', '--size', `${64 * 2 ** 20}`, '--tmpfs', disk];
  const running = execa(world.env.E3D_PILOT_BWRAP_BIN, [...mounts, 'sh', '-c', commands], {
    cwd: repo.path,
    env: { ...world.env, E3D_PILOT_HOME: join(disk, 'home'), E3D_PILOT_SANDBOX: 'off' },
    extendEnv: false,
    stdin: 'ignore',
  });
  let progress = '';
  running.stderr.on('data', (text) => {
    progress += text;
  });
  try {
    await expect.poll(() => progress).toContain('is full');
  } finally {
    world.open('room');
  }
  const { branch } = JSON.parse((await running).stdout);
  expect(repo.git('show', `${branch}:app.txt`)).toBe('one\nchanged');
  expectEachCallOnce(6);
});
