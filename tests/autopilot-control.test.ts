import { existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { describe, expect, test } from 'vitest';
import { callerContexts } from '../src/app/caller.ts';
import { previewResume, resumeShownRun } from '../src/app/caller-autopilot.ts';
import { APPROVE, autopilotRepo, byTask, planReply, statuses, task, WRITE } from './support/autopilot.ts';
import { firstTime, gate } from './support/script.ts';
import { expectRefusal, read, useWorld, write } from './support/world.ts';

const world = useWorld();
const HELD = `${byTask({ one: gate('go') }, ':')}\n${WRITE}`;
const CHAIN = [task('one'), task('two', ['one'])];
const settles = (repo, status) => expect.poll(async () => (await repo.status()).status, { interval: 300 }).toBe(status);

describe('pause', () => {
  test('lets the attempt under way land, starts no other, and holds through a restart', async () => {
    const repo = autopilotRepo(world, { a: { execute: HELD } });
    const running = repo.run(CHAIN);
    await world.started('a execute one');
    expect((await repo.command(['pause'])).result.pause_requested).toBe(true);
    await world.kill('server', 'worker');
    world.open('go');
    const { result, exitCode } = await running;
    expect([exitCode, result.status, statuses(result)]).toEqual([1, 'paused', { one: 'verified', two: 'pending' }]);
    expectRefusal(await repo.run([task('new')]), /is paused, and a repository has one run at a time/);

    expect((await repo.command(['resume'])).exitCode).toBe(0);
    expect(world.calls()).toEqual(['a execute one', 'b review one', 'a execute two', 'b review two']);
  });

  test("can be taken back before it takes effect, and cannot be forged through the engine's port, nor can stop", async () => {
    const repo = autopilotRepo(world, { a: { execute: HELD } });
    const { job_id } = (await repo.run(CHAIN, ['--detach'])).result;
    await world.started('a execute one');
    await repo.command(['pause']);
    await repo.command(['resume', '--detach']);
    for (const signal of ['pause', 'stop']) {
      const input = JSON.stringify({ signal, serial: 9e15 });
      await world.temporal('signal', '--workflow-id', job_id, '--name', signal, '--input', input);
    }
    world.open('go');
    expect((await world.json(['jobs', 'attach', job_id])).status).toBe('completed');
  });

  test("that takes effect just as a server resumes the run leaves that under the server's deadline", async () => {
    const repo = autopilotRepo(world, { a: { execute: 'exit 75' } });
    const slowToClose = `#!/bin/sh
case "$*" in *for-each-ref*refs/e3d-pilot/*) touch "$SHARED/closing"; ${gate('closed')};; esac; exec ${world.bin}/git "$@"`;
    write(world.shared('bin/git'), slowToClose, 0o755);
    const env = { PATH: `${world.shared('bin')}:${world.env.PATH}` };
    const { job_id } = (await repo.run([task('one')], ['--branch', '--detach'], { env })).result;
    await expect.poll(() => existsSync(world.shared('closing'))).toBe(true);

    world.provider('a', { execute: HELD });
    const context = callerContexts(world.env, repo.path, () => {})({ principal: 'local', remote: false });
    const resuming = resumeShownRun(context, { repo: repo.path, actor: 'me' }, await previewResume(context, repo.path));
    await expect.poll(() => existsSync(join(repo.path, '.git/e3d-pilot-autopilot.json.lock'))).toBe(true);
    world.open('closed');
    await resuming;
    expect(JSON.parse(read(world.home, `active/${job_id}.json`)).profile.caller.deadline).toBeGreaterThan(0);
    await repo.command(['stop']);
  });
});

describe('stop', () => {
  test('saves edits under a ref, and resume repeats no finished call', async () => {
    const repo = autopilotRepo(world, {
      a: {
        execute: byTask({
          coding: firstTime('a', `echo half >coding.txt; touch "$SHARED/edited"; ${gate('never')}`, WRITE),
        }),
      },
      b: { review: `${byTask({ reviewing: gate('go') }, ':')}\n${APPROVE}` },
    });
    await repo.run([task('coding'), task('reviewing'), task('done')], ['--detach']);
    await world.started('b review reviewing');
    await expect.poll(() => [repo.subjects(), existsSync(world.shared('edited'))]).toEqual([['Do done'], true]);
    const { result } = await repo.command(['stop']);
    expect([result.status, statuses(result)]).toEqual([
      'stopped',
      { coding: 'pending', reviewing: 'pending', done: 'verified' },
    ]);
    expect(repo.git('show', `${result.saved_refs[0]}:coding.txt`)).toBe('half');
    expect((await repo.pilot(['autopilot', 'status'])).stdout).toContain(result.saved_refs[0]);

    world.open('go');
    const resumed = await repo.command(['resume']);
    expect([resumed.exitCode, resumed.result.tasks.map(({ retries }) => retries)]).toEqual([0, [0, 0, 0]]);
    expect(
      world
        .calls()
        .filter((call) => call.includes('execute'))
        .sort(),
    ).toEqual(['coding', 'coding', 'done', 'reviewing'].map((id) => `a execute ${id}`));
    expect(repo.subjects().sort()).toEqual(['Do coding', 'Do done', 'Do reviewing']);
  });

  test('frees the repository from a paused run', async () => {
    const repo = autopilotRepo(world, { a: { execute: 'exit 75' } });
    expect((await repo.run(CHAIN)).result.status).toBe('paused_quota');
    expect((await repo.command(['stop'])).result.status).toBe('stopped');
    world.provider('a', { execute: WRITE });
    expect((await repo.run([task('new')])).exitCode).toBe(0);
  });
});

describe('a spent quota', () => {
  test('moves to the fallback, then pauses the run, and uses no retry', async () => {
    const repo = autopilotRepo(world, { a: { execute: 'exit 75' } });
    world.provider('c', { execute: byTask({ two: firstTime('c', 'exit 75', WRITE) }) });
    const { result } = await repo.command(['run', '--plan', repo.planFile(CHAIN), '--model', 'a,c', '--reviewer', 'b']);
    expect([result.status, statuses(result)]).toEqual(['paused_quota', { one: 'verified', two: 'paused_quota' }]);
    expect((await repo.command(['resume'])).result).toMatchObject({
      status: 'completed',
      tasks: [{ retries: 0 }, { retries: 0 }],
    });
    expect((await repo.pilot(['why', 'one.txt:1'])).stdout).toMatch(/Coded by c.*\n.*Part of it may be by a,/);
  });

  test('is waited out with --auto-wait, by the supervisor and the reviewer too', async () => {
    const outOnce = (mark, then) => firstTime(mark, 'echo "try again in 1s" >&2; exit 75', then);
    const repo = autopilotRepo(world, {
      a: { plan: outOnce('plan', planReply(task('one'))), execute: outOnce('code', WRITE) },
      b: { review: outOnce('review', APPROVE) },
    });
    const { result } = await repo.command(['run', 'Go', '--model', 'a', '--reviewer', 'b', '--auto-wait']);
    expect(result).toMatchObject({ status: 'completed', tasks: [{ retries: 0 }], usage: { calls: 4 } });
  });

  test('that is being waited for can be got round with another model', async () => {
    const repo = autopilotRepo(world, { a: { execute: 'exit 75' } });
    world.provider('c', { execute: WRITE });
    await repo.run([task('one')], ['--auto-wait', '--detach']);
    await settles(repo, 'paused_quota');
    expect((await repo.command(['resume', '--model', 'c'])).exitCode).toBe(0);
  });

  test('is shown while a scout waits for it, and the wait can be stopped', async () => {
    const repo = autopilotRepo(world, { a: { scout: 'exit 75' } });
    await repo.command(['run', 'Go', '--model', 'a', '--auto-wait', '--detach']);
    await settles(repo, 'paused_quota');
    expect((await repo.status()).quota_resets_at).toMatch(/^\d{4}-/);
    expect((await repo.command(['stop'])).result.status).toBe('stopped');
  });
});

describe('a breaker', () => {
  test('stops a silent agent, whose record keeps a call that a cap refused before the resume', async () => {
    const repo = autopilotRepo(world, { a: { execute: gate('never') } });
    await repo.run([task('one')], [], { env: { E3D_PILOT_RUN_TOKENS: '1', E3D_AUTOPILOT_ATTEMPTS: '1' } });
    const { result } = await repo.command(['resume'], {
      env: { E3D_PILOT_SILENCE_TIMEOUT: '1', E3D_AUTOPILOT_ATTEMPTS: '1' },
    });
    expect(result.tasks[0].lastError).toContain('printed nothing for 1 s');
    const { models } = await repo.json(['stats', '--repo', '.']);
    expect(models).toMatchObject([{ provider: 'a', failed_attempts: { count: 2, of: 2 } }]);
  });

  test('stops a run at its spawn ceiling, which resuming does not reset', async () => {
    const repo = autopilotRepo(world);
    const options = { env: { E3D_AUTOPILOT_MAX_SPAWNS: '2' } };
    expect((await repo.run(CHAIN, [], options)).result.reason).toContain('ceiling of 2 agent calls');
    expect(statuses((await repo.command(['resume'], options)).result)).toEqual({ one: 'verified', two: 'pending' });
    expect(world.calls()).toHaveLength(2);
  });

  test.each([
    [
      'signer',
      (repo, hang) => [repo.git('config', 'commit.gpgSign', 'true'), repo.git('config', 'gpg.program', hang)],
      /no answer in 2 s/,
    ],
    [
      'hook',
      (repo, hang) => write(join(repo.path, '.git/hooks/commit-msg'), read(hang), 0o755),
      /commit-msg hook was stopped: it ran past/,
    ],
  ])('ends a %s that hangs, and the work is kept', async (_, install, reason) => {
    const repo = autopilotRepo(world);
    install(repo, write(world.shared('hang'), `#!/bin/sh\n${gate('go')}`, 0o755));
    const { result } = await repo.run([task('one')], [], {
      env: { E3D_PILOT_COMMAND_TIMEOUT: '2', E3D_AUTOPILOT_ATTEMPTS: '1' },
    });
    world.open('go');
    expect([result.status, result.reason, repo.subjects()]).toEqual(['failed', expect.stringMatching(reason), []]);
    expect(repo.git('show', `${result.saved_refs[0]}:one.txt`)).toBe('one');
  });
});

test('a run that a failing signer stopped goes on once that is mended, with no new call to its coder', async () => {
  const repo = autopilotRepo(world);
  repo.git('config', 'commit.gpgSign', 'true');
  repo.git('config', 'gpg.program', 'false');
  expect((await repo.run([task('one')])).result.reason).toContain('failed to sign');
  repo.git('config', 'commit.gpgSign', 'false');
  expect((await repo.command(['resume'])).exitCode).toBe(0);
  expect([world.calls(), read(repo.path, 'one.txt')]).toEqual([['a execute one', 'b review one'], 'one\n']);
});

describe('a crash', () => {
  const TASKS = [task('one'), task('two'), task('three'), task('last', ['one', 'two'])];

  async function midRun() {
    const repo = autopilotRepo(world, {
      a: { execute: byTask({ one: `echo before >>one.txt; ${gate('go')}; echo after >>one.txt` }) },
    });
    const running = repo.run(TASKS);
    await expect.poll(() => repo.subjects()).toHaveLength(2);
    return async () => {
      world.open('go');
      expect((await running).exitCode).toBe(0);
      expect([read(repo.path, 'one.txt'), repo.subjects().length, world.calls().length]).toEqual([
        'before\nafter\n',
        4,
        8,
      ]);
    };
  }

  test('with edits uncommitted and tasks finished out of order costs no call, and nor does a second worker', async () => {
    const finish = await midRun();
    const { address, worker_pid } = await world.json(['engine', 'status']);
    const worker = join(import.meta.dirname, '../dist/worker.js');
    await execa(process.execPath, [worker, join(world.home, 'engine'), address], {
      env: world.env,
      extendEnv: false,
      reject: false,
    });
    expect((await world.json(['engine', 'status'])).worker_pid).toBe(worker_pid);
    await world.kill('server', 'worker');
    await finish();
  });

  test("that takes the engine's database costs none either", async () => {
    const finish = await midRun();
    for (const name of ['temporal.db', 'temporal.db-wal', 'temporal.db-shm']) rmSync(join(world.home, 'engine', name));
    await world.kill('server');
    await finish();
  });
});

test('a long run continues as new, and still calls each model once', { timeout: 180_000 }, async () => {
  const repo = autopilotRepo(world);
  // Most only review, which fills a history more cheaply.
  const reviewing = { role: 'reviewer', filesToTouch: [], verificationCommand: 'true' };
  const { result } = await repo.run(
    Array.from({ length: 110 }, (_, index) => task(`t${index}`, [], index % 10 ? reviewing : {})),
  );
  expect([result.status, repo.subjects().length, world.calls().length]).toEqual(['completed', 11, 121]);
  expect(await world.temporal('list', '--query', `WorkflowId STARTS_WITH '${result.run_id}'`)).toContain(
    'ContinuedAsNew',
  );
});
