import { mkdirSync, symlinkSync } from 'node:fs';
import { basename, join } from 'node:path';
import { expect, test } from 'vitest';
import { fleetOf, IDEATING } from './support/fleet.ts';
import { gate, verdict } from './support/script.ts';
import { expectRefusal, useWorld, write } from './support/world.ts';

const world = useWorld();
const UNATTENDED = { config: { approval: { implementation_required: false } } };
const statesIn = ({ results }) => results.map(({ state }) => state);

test('a fleet goes on after failures, skips what is paused, and runs each repository once', async () => {
  world.provider('a', IDEATING);
  const [plain, paused, bare] = [world.repo(), world.repo(), world.repo({ config: null })];
  write(join(paused.path, '.e3d-pilot/paused'), '');
  mkdirSync(join(plain.path, 'inner'));
  symlinkSync(plain.path, join(world.env.HOME, 'link'));
  const repos = ['../nowhere', `../${basename(plain.path)}/`, '~/link', paused.path, bare.path, `${plain.path}/inner`];
  const fleet = fleetOf(world, `\ufeff${JSON.stringify({ repos }, null, 2).replaceAll('\n', '\r\n')}`);

  const { result, exitCode } = await fleet.run([fleet.file, '--parallel', '2']);
  expect(exitCode).toBe(1);
  expect(result.results.map(({ state, note }) => `${state}: ${note}`)).toEqual([
    expect.stringMatching(/^failed: .*nowhere does not exist/),
    expect.stringMatching(/^succeeded: 1 new idea; idea-\w+ awaits approval/),
    'skipped: it is paused',
    expect.stringMatching(/^failed: .*e3d-pilot init/),
    expect.stringMatching(/^failed: .*inner is not the top folder/),
  ]);
  expect(result).toMatchObject({ totals: { total: 5, succeeded: 1, failed: 3, skipped: 1 }, usage: { calls: 2 } });
  expect(world.calls()).toEqual(['a discover', 'a ideate']);
  expect((await world.pilot(['jobs', 'attach', result.job_id])).stdout).toContain('1 succeeded, 3 failed, 1 skipped');

  const [{ idea_id }] = await plain.json(['ideas', 'list']);
  await plain.json(['ideas', 'approve', idea_id]);
  write(join(world.env.HOME, 'e3d-fleet.json'), JSON.stringify(['link']));
  const built = await world.json(['fleet', 'implement-approved']);
  expect(built.results[0].ideas).toMatchObject([{ idea_id, state: 'succeeded', note: plain.branches()[0] }]);
  expect((await world.json(['fleet', 'sync'])).results[0].note).toBe('1 pull request checked');
});

test('a fleet file that cannot be used is refused by name', async () => {
  const cases = [
    ['[]', /lists no repository/],
    ['["a",]', /not valid JSON/],
    ['[{"path": "a"}]', /"repos.0": expected a path/],
    ['{"repos": ["a"], "traning": {}}', /unknown key "traning"/],
  ];
  const refuses = async ([text, message]) =>
    expectRefusal(await world.pilot(['fleet', fleetOf(world, text).file]), message);
  await Promise.all(cases.map(refuses));
  expectRefusal(await world.pilot(['fleet', fleetOf(world, ['a']).file, '--parallel', '0']), /--parallel is invalid/);
});

test('kill -9 buys no second run, even of one that fails', async () => {
  world.provider('a', { ...IDEATING, ideate: `${gate('ideate')}\n${IDEATING.ideate}` });
  world.provider('b', { review: `${gate('review')}\n${verdict('blocked', 'it is unsafe')}` });
  const repo = world.repo({ config: { ...UNATTENDED.config, max_repair_rounds: 0 } });
  const fleet = fleetOf(world, [repo.path]);
  const running = fleet.run([fleet.file]);
  await world.started('a ideate');
  await world.kill('worker', 'server');
  world.open('ideate');
  await world.started('b review');
  await world.kill('worker');
  world.open('review');

  const { result, exitCode } = await running;
  expect(exitCode).toBe(1);
  expect(result.results[0].ideas).toMatchObject([{ state: 'failed', note: expect.stringContaining('it is unsafe') }]);
  expect(world.calls()).toEqual([...new Set(world.calls())]);
  expect(await world.temporal('show', '-w', `${result.job_id}.1`, '-o', 'json')).not.toContain('unsafe');
});

test('cancelling a fleet stops what runs and starts no more', async () => {
  world.provider('a', { ...IDEATING, discover: gate('never') });
  const fleet = fleetOf(world, [world.repo().path, world.repo().path]);
  const { job_id } = await world.json(['fleet', fleet.file, '--parallel', '1', '--detach']);
  await world.started('a discover');
  expect((await world.json(['jobs', 'cancel', job_id])).state).toBe('cancelled');
  expect((await world.json(['jobs', 'list'])).filter(({ state }) => state === 'running')).toEqual([]);
  const { stdout } = await world.pilot(['jobs', 'attach', job_id, '--json']);
  expect(statesIn(JSON.parse(stdout))).toEqual(['cancelled', 'cancelled']);
  expect(world.calls()).toEqual(['a discover']);
});
