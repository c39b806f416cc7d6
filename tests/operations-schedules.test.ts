import { existsSync, readdirSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { afterEach, expect, test } from 'vitest';
import { cadenceOf, nextTime } from '../src/core/operations/cadence.ts';
import { candidate, ideation, research } from './support/discovery.ts';
import { SMALL } from './support/ideas.ts';
import { DEFAULT_STAGES, gate } from './support/script.ts';
import { everythingIn, expectRefusal, read, useWorld, write } from './support/world.ts';

const world = useWorld();
const folder = join(world.home, 'schedules');
const stored = (name) => JSON.parse(read(folder, `${name}.json`));
const states = (name) => stored(name).runs.map(({ state }) => state);

/** As if the machine had been asleep for that many days. */
function sleepFor(name, days) {
  const schedule = stored(name);
  write(join(folder, `${name}.json`), JSON.stringify({ ...schedule, served_until: Date.now() - days * 86_400_000 }));
}

/** `temporal schedule ...` against this file's own engine. */
async function temporalSchedule(...args) {
  const { port } = JSON.parse(read(world.home, 'engine/server.json'));
  const options = { env: world.env, extendEnv: false, reject: false };
  const run = await execa(
    world.env.E3D_PILOT_TEMPORAL_BIN,
    ['schedule', ...args, '--address', `127.0.0.1:${port}`],
    options,
  );
  return run.stdout;
}

const alarmOf = (name) => `schedule.${name}.${JSON.parse(read(world.home, 'engine/worker.json')).taskQueue.slice(-12)}`;
const describeAlarm = async (name) =>
  JSON.parse((await temporalSchedule('describe', '-s', alarmOf(name), '-o', 'json')) || 'null');

afterEach(() => rmSync(folder, { recursive: true, force: true }));

test('a schedule implements what was approved, once and through a crash, with the keys of the shell that added it', async () => {
  const key = 'made-up-token-0042';
  const peek = `echo "$MY_TOKEN $E3D_PILOT_SCHEDULED $(cat ${folder}/*.env 2>/dev/null | wc -c)" >"$SHARED/seen"`;
  world.provider('a', { execute: `${peek}; ${gate('go')}; ${DEFAULT_STAGES.execute}` });
  const repo = world.repo({ config: SMALL });
  const [approved, proposed] = await Promise.all([repo.propose('Approved'), repo.propose('Only proposed')]);
  await repo.json(['ideas', 'approve', approved]);
  const add = ['schedule', 'add', 'implement-approved', '--every', '1s', '--name', 'build'];
  expect(await repo.json(add, { env: { MY_TOKEN: key } })).toMatchObject({ repo: repo.path, every: '1s' });
  expect(statSync(join(folder, 'build.env')).mode & 0o777).toBe(0o600);

  await world.started('a execute phase-1');
  await expect
    .poll(async () => Number((await describeAlarm('build')).info.overlapSkipped), { interval: 1000 })
    .toBeGreaterThan(0);
  const [{ id }] = stored('build').runs;
  expect(await world.json(['schedule', 'trigger', 'build', '--detach'])).toEqual({ job_id: id });
  const during = await world.json(['status']);
  expect(during.running.map(({ kind, doing }) => [kind, doing !== null])).toEqual([
    ['implement', true],
    ['batch', true],
  ]);
  expect((await world.pilot(['schedule', 'pause', 'build'])).stderr).toContain(`${id} goes on`);
  const { schedule, info } = await describeAlarm('build');
  expect(schedule.state.paused).toBe(true);
  await world.temporal('terminate', '-w', info.runningWorkflows[0].workflowId);
  await world.kill('worker');
  world.open('go');
  await world.json(['engine', 'start']);
  await expect.poll(() => stored('build').runs).toMatchObject([{ id, state: 'succeeded' }]);
  expect(world.calls()).toEqual(['a draft', 'a negotiate', 'a execute phase-1', 'b review']);

  if (world.env.E3D_PILOT_BWRAP_BIN) expect(read(world.shared('seen')).replace(/\s+/g, ' ')).toBe(`${key} 1 0 `);
  const { waiting, cost, schedules } = await world.json(['status', '--repo', repo.path]);
  expect(waiting.map(({ need, idea_id }) => [need, idea_id])).toEqual([
    ['approve-merge', approved],
    ['approve', proposed],
  ]);
  expect([cost.today.calls, schedules[0].next_at]).toEqual([world.calls().length, null]);
  expect((await world.pilot(['status'])).stdout).toContain(`e3d-pilot ideas approve ${proposed} --repo ${repo.path}`);

  const again = ['schedule', 'add', 'sync', '--every', '1 Day', '--name', 'build', '--paused'];
  expectRefusal(await repo.pilot(again), /already\. Pass --replace/);
  expect(await repo.json([...again, '--replace'])).toMatchObject({ action: 'sync', every: '1d', runs: [{ id }] });
  await world.json(['schedule', 'trigger', 'build']);
  await expect.poll(() => stored('build').runs[0]).toMatchObject({ cause: 'trigger', state: 'succeeded' });
  // Times that pass during a pause are let go.
  sleepFor('build', 5);
  expect(Date.parse((await world.json(['schedule', 'resume', 'build'])).next_at)).toBeGreaterThan(Date.now());

  await world.json(['schedule', 'remove', 'build']);
  expect([readdirSync(folder), await describeAlarm('build')]).toEqual([[], null]);
  expect(everythingIn(world.home, repo.path).includes(key)).toBe(false);
});

test('a week of sleep costs one run, a lost database loses no schedule, and the port starts nothing', async () => {
  for (const name of ['a', 'b'])
    world.provider(name, { discover: research(name), ideate: ideation(1, candidate(1, 'Streaks')) });
  const config = { providers: { discover: 'a', ideate: ['a'], draft: 'a', negotiate: ['a', 'b'], review: ['b'] } };
  const [active, paused] = [world.repo({ config }), world.repo({ config })];
  write(join(paused.path, '.e3d-pilot/paused'), '');
  const fleet = write(join(world.fresh('fleet'), 'All of it.json'), JSON.stringify([active.path, paused.path]));
  // Half a day from now, on the 13th or a Friday.
  const cron = `30 ${(new Date().getUTCHours() + 21) % 24} 13 * fri`;
  const { name, next_at } = await world.json([
    'schedule',
    'add',
    'run',
    '--fleet',
    fleet,
    '--cron',
    cron,
    '--tz',
    'Asia/Tokyo',
  ]);
  expect(name).toBe('run-all-of-it');
  const times = (await describeAlarm(name)).info.futureActionTimes;
  expect(times).toHaveLength(10);
  expect(times.map(Date.parse)).toEqual([
    Date.parse(next_at),
    ...times.slice(0, -1).map((time) => nextTime(stored(name).cadence, Date.parse(time))),
  ]);

  const alarm = ['-s', alarmOf(name)];
  const past = [
    '--start-time',
    new Date(Date.now() - 8 * 86_400_000).toISOString(),
    '--end-time',
    new Date().toISOString(),
  ];
  const { taskQueue } = JSON.parse(read(world.home, 'engine/worker.json'));
  const forged = ['--type', 'scheduled', '--task-queue', taskQueue, '--input', JSON.stringify({ schedule: name })];
  await Promise.all([
    temporalSchedule('trigger', ...alarm, '--overlap-policy', 'AllowAll'),
    temporalSchedule('backfill', ...alarm, ...past, '--overlap-policy', 'AllowAll'),
    temporalSchedule(
      'create',
      '-s',
      'forged',
      '--interval',
      '1s',
      '--remaining-actions',
      '1',
      '-w',
      `${alarmOf(name)}0`,
      ...forged,
    ),
  ]);
  const endings = async () =>
    JSON.parse(await world.temporal('list', '-q', `WorkflowId STARTS_WITH '${alarmOf(name)}'`, '-o', 'json')).map(
      ({ status }) => status.replace('WORKFLOW_EXECUTION_STATUS_', ''),
    );
  await expect.poll(async () => (await endings()).sort().join(), { interval: 400 }).toMatch(/^(COMPLETED,)+FAILED$/);
  expect([states(name), world.calls()]).toEqual([[], []]);

  expect((await world.pilot(['engine', 'stop'])).stderr).toContain('1 schedule will not run');
  rmSync(join(world.home, 'engine'), { recursive: true });
  sleepFor(name, 30);
  expect((await world.pilot(['status'])).stdout).toMatch(/Engine: STOPPED.*run-all-of-it +due for/s);
  await world.json(['engine', 'start'], { env: { E3D_PILOT_IDLE_SECONDS: '1' } });
  // Nothing but the schedule keeps the engine from stopping meanwhile.
  await expect.poll(() => states(name)).toEqual(['succeeded']);
  expect(world.calls()).toEqual(['a discover', 'a ideate']);
  expect(active.events().map(({ event, actor }) => [event, actor])).toEqual([['idea_proposed', `schedule:${name}`]]);
  expect(existsSync(paused.ledger)).toBe(false);
  expect((await describeAlarm(name)).info.futureActionTimes[0]).toBe(next_at);

  // A cap that is set after the schedule was added holds too.
  world.userConfig({ settings: { E3D_PILOT_DAILY_CALLS: 1 } });
  expectRefusal(await world.pilot(['schedule', 'trigger', name]), /Raise E3D_PILOT_DAILY_CALLS/);
  const { failed, places } = await world.json(['status', '--fleet', fleet]);
  expect(failed).toMatchObject([{ schedule: name, reason: expect.stringContaining('Nothing was started') }]);
  expect(places.filter((place) => place.paused)).toEqual([{ repo: paused.path, paused: true }]);
  expect(world.calls()).toHaveLength(2);
});

test('what could never run is refused, and nothing is kept', async () => {
  const repo = world.repo();
  const cases = [
    [['add', 'merge', '--every', '1h'], /Unknown action "merge"/],
    [['add', 'sync'], /one of --every .* and --cron/],
    [['add', 'sync', '--every', '1h', '--name', '../x'], /cannot name a schedule/],
    [['add', 'implement-approved', '--every', '1h'], /no sandbox/],
    [
      ['add', 'discover', '--every', '1d', '--fleet', write(world.fresh('fleet'), '["a", "b"]')],
      /must name the models/,
    ],
    [['remove', '../config'], /no schedule/],
  ];
  const env = { E3D_PILOT_BWRAP_BIN: join(world.bin, 'false'), E3D_PILOT_SANDBOX: 'auto' };
  await Promise.all(
    cases.map(async ([args, message]) => expectRefusal(await repo.pilot(['schedule', ...args], { env }), message)),
  );
  expect(await world.json(['schedule', 'list'])).toEqual([]);
});

test('a cadence is read as people write it, or refused by its fault', () => {
  const spans = [' 6H', '1h 30min', '2 weeks'].map((every) => cadenceOf({ every }, 0).every);
  expect(spans).toEqual(['6h', '1h30m', '2w']);
  const cases = [
    ...['5', '1M', '1.5h', '1 0m'].map((every) => [{ every }, /not a span/]),
    [{ cron: '0 25 * * *' }, /bad hour/],
    [{ cron: '0 0 31 2 *' }, /never comes/],
    [{ cron: '0 0 L * *' }, /not a line that cron takes/],
    [{ cron: '0 0 * * *', tz: 'Mars/Olympus' }, /not a time zone/],
  ];
  for (const [given, message] of cases) expect(() => cadenceOf(given, 0)).toThrow(message);
});
