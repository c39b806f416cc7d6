import { cpSync, existsSync, mkdirSync, readdirSync, rmSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { parse as parsePlist } from 'plist';
import { describe, expect, onTestFinished, test } from 'vitest';
import { signObject } from '../src/engine/codec.ts';
import { findProgram } from '../src/system/programs.ts';
import { openSigner } from '../src/system/signer.ts';
import { autopilotRepo, task } from './support/autopilot.ts';
import { quickRepo, SMALL } from './support/ideas.ts';
import { DEFAULT_STAGES, gate, position } from './support/script.ts';
import { expectRefusal, isAlive, read, useWorld, write } from './support/world.ts';

const world = useWorld();
const inHome = (...path) => join(world.home, ...path);
const DEBATE = ['debate', 'Q?', '--providers', 'b,c', '--rounds', '1'];

function aged(path, days) {
  const then = new Date(Date.now() - days * 86_400_000);
  utimesSync(path, then, then);
  return path;
}

function endedAgo(id, days) {
  const file = inHome('jobs', id, 'outcome.json');
  const finished_at = new Date(Date.now() - days * 86_400_000).toISOString();
  write(file, JSON.stringify({ ...JSON.parse(read(file)), finished_at }));
}

describe('gc', () => {
  test('removes what nothing needs, and keeps every record and all that can go on', async () => {
    const piloted = autopilotRepo(world, { a: DEFAULT_STAGES });
    const [good, bad] = [
      quickRepo(world, { config: SMALL }),
      quickRepo(world, { config: { ...SMALL, verify: ['false'] } }),
    ];
    const [merged, failed, waiting, debate, unsentIdea, plan] = await Promise.all([
      good.implement(),
      bad.implement(),
      quickRepo(world, { config: SMALL }).implement({ flags: ['--stop-before', 'execute'] }),
      world.json(DEBATE),
      good.propose('Later'),
      piloted.run([task('one')], ['--plan-only']),
    ]);
    const [mergedRun, failedRun, waitingRun] = [merged, failed, waiting].map(({ result }) => result.run_id);
    good.git('merge', '--quiet', merged.result.branch);
    await good.json(['ideas', 'sync']);
    world.provider('a', { debate: `${gate('go')}\n${position('Yes.')}` });
    const [live, signal] = await Promise.all([
      world.json(['debate', 'Q?', '--providers', 'a,b', '--rounds', '1', '--detach']),
      good.json(['ideas', 'approve', unsentIdea, '--implement', '--print-signal']),
    ]);
    await world.started('a debate 1');
    await expect.poll(() => readdirSync(inHome('engine/unexported'))).toEqual([]);
    const unsent = (await world.json(['jobs', 'list'])).find(({ state }) => state === 'unsent');
    expect(unsent.idea_id).toBe(unsentIdea);
    expect((await world.json(['status'])).failed).toMatchObject([{ job_id: failedRun }]);

    write(inHome('worktrees/of-no-job/coder-1/edit.txt'), 'mine');
    const old = [
      aged(write(inHome('usage/2020-01-01.jsonl'), ''), 401),
      aged(write(inHome('decisions/req-old.json'), '{}'), 33),
      aged(write(inHome('active/gone.json.123.tmp'), 'keys'), 2),
    ];
    const answers = readdirSync(inHome('decisions')).length;
    const records = () =>
      Promise.all([world.json(['stats']), good.json(['why', 'app.txt:2']), read(good.ledger), bad.git('for-each-ref')]);
    const before = await records();
    expect(before[3]).toContain('refs/e3d-pilot/');

    // A crash has left a worktree, in which someone has worked since.
    good.git('worktree', 'add', '--quiet', '--detach', inHome('worktrees', mergedRun, 'coder-1'));
    const wary = await world.json(['gc', '--dry-run', '--keep-days', '0']);
    expect(wary.kept.filter(({ name }) => name === mergedRun).map(({ part }) => part)).toEqual(['worktrees', 'jobs']);
    aged(inHome('jobs', mergedRun, 'outcome.json'), -1);

    const planned = await world.json(['gc', '--dry-run', '--keep-days', '0', '--history']);
    const gone = [inHome('worktrees', mergedRun), inHome('jobs', mergedRun), inHome('jobs', debate.debate_id), ...old];
    expect(planned.removed.filter((path) => !path.includes('/trash/')).sort()).toEqual(gone.sort());
    expect(gone.every(existsSync)).toBe(true);
    expect(Object.fromEntries(planned.kept.map(({ name, reason }) => [name, reason]))).toEqual({
      [live.job_id]: 'it is live',
      [unsent.id]: 'it is live',
      [failedRun]: 'its idea is still open',
      [waitingRun]: 'it waits for a person',
      [plan.result.run_id]: "it is its repository's latest autopilot run",
      'of-no-job': 'it may hold unsaved edits',
      'temporal.db': 'a job is live',
    });

    // `git clean` has taken the repository's copy of the run's history.
    rmSync(join(good.path, '.e3d-pilot/runs', mergedRun, 'history.jsonl'));
    expect((await world.pilot(['gc', '--keep-days', '0'])).stdout).toMatch(
      /Freed .*closed 1 workflow of settled ideas/,
    );
    expect([gone.some(existsSync), good.git('worktree', 'list').includes(mergedRun)]).toEqual([false, false]);
    expect([readdirSync(inHome('decisions')).length, readdirSync(inHome('trash'))]).toEqual([answers - 1, []]);
    expect(await records()).toEqual(before);

    // Answers are deleted in the end, so a signal must not be good for ever.
    const { workflow_id, input } = signal;
    const { signature, ...body } = { ...input, expires_at: Date.now() - 1 };
    const expired = signObject(openSigner(world.env), { workflow: workflow_id }, body);
    await world.temporal('signal', '-w', workflow_id, '--name', 'approve', '--input', JSON.stringify(expired));
    await expect
      .poll(() => world.temporal('query', '-w', workflow_id, '--type', 'status'), { interval: 400 })
      .toContain('has expired');
    expect((await world.json(['jobs', 'cancel', unsent.id])).state).toBe('cancelled');
    world.open('go');
    await world.json(['jobs', 'attach', live.job_id]);
    expect(readdirSync(inHome('active'))).toEqual([]);
  });

  test('runs by itself, within the limits of the user config', async () => {
    const [older, newer] = (await Promise.all([world.json(DEBATE), world.json(DEBATE)])).map(
      ({ debate_id }) => debate_id,
    );
    endedAgo(older, 3);
    const { server_pid } = await world.json(['engine', 'status']);
    world.userConfig({ settings: { E3D_PILOT_KEEP_JOBS: 1, E3D_PILOT_HISTORY_MB: 1 } });
    writeFileSync(inHome('engine/worker.log'), Buffer.alloc(9 * 2 ** 20), { flag: 'a' });
    aged(inHome('last-gc'), 1);

    await expect.poll(() => existsSync(inHome('engine/gc.log')) && read(inHome('engine/gc.log'))).toContain('Freed');
    expect([older, newer].map((id) => existsSync(inHome('jobs', id)))).toEqual([false, true]);
    expect(statSync(inHome('engine/worker.log')).size).toBeLessThan(2 ** 20);
    expect([isAlive(server_pid), await world.temporal('count')]).toEqual([false, 'Total: 0']);
  });
});

describe('engine install', () => {
  const KEY = 'made-up-token-0043';

  function machine(program, script = '') {
    const HOME = world.fresh('user');
    const home = join(HOME, `my "pilot's" 100%h $HOME \\ <&>`);
    mkdirSync(HOME);
    write(join(world.bin, program), `#!/bin/sh\necho "$*" >>"$SHARED/${program}"\n${script}`, 0o755);
    const options = { env: { HOME, E3D_PILOT_HOME: home, TEMPORAL_API_KEY: KEY, OPENAI_API_KEY: KEY } };
    return { HOME, home, options, told: () => read(world.shared(program)).trim().split('\n') };
  }

  /** The words of a setting, as systemd.syntax(7) and systemd.service(5) read them. */
  const wordsOf = (unit, name) =>
    Array.from(new RegExp(`^${name}=(.*)`, 'm').exec(unit)[1].matchAll(/"(?:[^"\\]|\\.)*"/g), ([word]) =>
      JSON.parse(word).replace(name === 'ExecStart' ? /([%$])(.)/g : /(%)(.)/g, (_, sign, next) =>
        next === sign ? sign : '',
      ),
    );

  test("the unit's command resumes a schedule after a reboot, and revives the worker", async () => {
    const { HOME, home, options, told } = machine('systemctl');
    onTestFinished(() => world.pilot(['engine', 'stop'], options));
    const { file } = await world.json(['engine', 'install', '--manager', 'systemd'], options);
    const [unit, name] = [read(file), file.split('/').at(-1)];
    expect(file).toBe(join(HOME, '.config/systemd/user', name));
    expect(told()).toEqual(['--user daemon-reload', `--user enable ${name}`, `--user restart ${name}`]);
    expect([unit.includes(KEY), wordsOf(unit, 'Environment')]).toEqual([false, [`E3D_PILOT_HOME=${home}`]]);
    expect(statSync(join(home, 'engine.service.json')).mode & 0o777).toBe(0o600);
    const analyze = findProgram('systemd-analyze', process.env);
    if (analyze) {
      const { all } = await execa(analyze, ['verify', file], { env: { HOME }, extendEnv: false, all: true });
      expect(all).not.toContain(name);
    }

    // What a reboot leaves: a schedule's files, and an engine that was stopped.
    await world.repo().json(['schedule', 'add', 'sync', '--every', '1s', '--name', 'often', '--paused']);
    cpSync(inHome('schedules'), join(home, 'schedules'), { recursive: true });
    const schedule = JSON.parse(read(home, 'schedules/often.json'));
    write(join(home, 'schedules/often.json'), JSON.stringify({ ...schedule, paused: false }));
    mkdirSync(join(home, 'engine'), { recursive: true });
    await world.json(['engine', 'stop'], options);
    const stoppedAt = Date.now();
    const [program, ...args] = wordsOf(unit, 'ExecStart');
    const service = execa(program, args, { env: { HOME, E3D_PILOT_HOME: home }, extendEnv: false, reject: false });
    onTestFinished(() => void service.kill());
    await expect.poll(() => JSON.parse(read(home, 'schedules/often.json')).served_until).toBeGreaterThan(stoppedAt);

    const status = () => world.json(['engine', 'status'], options);
    const { worker_pid } = await status();
    process.kill(worker_pid, 'SIGKILL');
    await expect.poll(() => JSON.parse(read(home, 'engine/ready.json')).pid).not.toBe(worker_pid);
    service.kill('SIGTERM');
    expect((await service).exitCode).toBe(0);
    expect(await status()).toMatchObject({ server_pid: null, worker_pid: null });

    await world.json(['engine', 'uninstall'], options);
    expect([told().at(-1), existsSync(file), existsSync(join(home, 'engine.service.json'))]).toEqual([
      `--user disable --now ${name}`,
      false,
      false,
    ]);
  });

  test('a launchd agent keeps odd paths as they are, and a refusal leaves nothing behind', async () => {
    const { HOME, home, options, told } = machine(
      'launchctl',
      '[ ! -e "$SHARED/refuse" ] || { echo No GUI >&2; exit 5; }',
    );
    const install = ['engine', 'install', '--manager', 'launchd'];
    const { file } = await world.json(install, options);
    const agent = parsePlist(read(file));
    expect(agent).toMatchObject({ RunAtLoad: true, KeepAlive: true, EnvironmentVariables: { E3D_PILOT_HOME: home } });
    expect(agent.ProgramArguments.slice(2)).toEqual([
      'engine',
      'watch',
      '--settings',
      join(home, 'engine.service.json'),
    ]);
    expect([read(file).includes(KEY), told().at(-1)]).toEqual([false, `bootstrap gui/${process.getuid()} ${file}`]);

    write(world.shared('refuse'), '');
    expectRefusal(await world.pilot(install, options), /Nothing is installed.*No GUI.*from cron/);
    expect(readdirSync(join(HOME, 'Library/LaunchAgents'))).toEqual([]);
  });
});
