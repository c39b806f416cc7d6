import { existsSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import autopilotExtension from '../dist/pi-extension.js';
import { parsePlan } from '../src/core/plans/plan.ts';
import { suggestRouting } from '../src/core/plans/routing.ts';
import { byUrgency, startable } from '../src/core/task-graph.ts';
import { autopilotRepo, planReply, task, WRITE } from './support/autopilot.ts';
import { expectRefusal, read, useWorld, write } from './support/world.ts';

const world = useWorld();
const reserving = (path) => [task('one', [], { filesToTouch: [path] })];

describe('a plan', () => {
  test.each([
    [[task('one', [], { priority: 1 })], /unknown key "tasks\.0\.priority"/],
    [[task('one', [], { status: 'done' })], /unknown state "done"/],
    [[task('one', [], { verificationCommand: undefined })], /"tasks\.0\.verificationCommand" is missing/],
    [[task('one', ['ghost'])], /task "one" depends on the unknown task "ghost"/],
    [[task('free'), task('x', ['y']), task('y', ['x']), task('z', ['y'])], /cycle: x -> y -> x/],
    [[task('one'), task('ONE')], /duplicate id/],
    [[task('../x')], /"tasks\.0\.id"/],
    [[task('one', [], { allowedTools: ['Bash'] })], /"tasks\.0\.allowedTools\.0".*"bash"/],
    [[task('one', [], { allowedTools: ['read'] })], /no tool that can change a file/],
    [[task('one', [], { verificationCommand: 'make\0' })], /verificationCommand": .*NUL/],
    [[], /no tasks/],
    [reserving('secrets'), /"secrets", which is a directory/],
    [reserving('src/*.ts'), /is a glob/],
    [reserving('../x'), /outside the repository/],
    [reserving('/etc/x'), /outside the repository/],
    [reserving('.git/config'), /inside \.git/],
    [reserving('.pi/x'), /inside \.pi/],
    [reserving('a/node_modules/x'), /inside node_modules/],
    [reserving('link/key.txt'), /symlink/],
    [reserving('.e3d-pilot/config.json'), /is protected/],
  ])('is refused by name (%#)', (tasks, message) => {
    const shape = { files: 2, folders: ['secrets'], links: ['link'] };
    const context = { shape, protectedPaths: ['.e3d-pilot*'], verified: [], spent: [] };
    expect(() => parsePlan({ tasks }, 'plan.json', context)).toThrow(message);
  });

  test('is checked against the repository before anything starts', async () => {
    const repo = autopilotRepo(world);
    symlinkSync('secrets', join(repo.path, 'link'));
    repo.git('add', 'link');
    repo.git('commit', '--message', 'Link');
    expectRefusal(
      await repo.run([task('one', ['ghost'], { filesToTouch: ['secrets', 'link/key.txt', '.e3d-pilot/config.json'] })]),
      /unknown task "ghost".*is a directory.*symlink.*is protected/,
    );
    expect(world.calls()).toEqual([]);
    expectRefusal(await repo.command(['status']), /has no autopilot run/);
  });

  test('cannot claim that a task is verified, or pick a provider that the user did not', async () => {
    const repo = autopilotRepo(world);
    const plan = write(
      world.fresh('plan'),
      `\ufeff${JSON.stringify({ tasks: [task('one', [], { status: 'verified', model: 'c', title: 'Café' })] }, null, 2).replaceAll('\n', '\r\n')}`,
    );
    await repo.command(['run', '--plan', plan, '--model', 'a']);
    expect([world.calls(), repo.subjects()]).toEqual([['a execute one', 'a review one'], ['Café']]);
  });
});

test('the scheduler runs every task of any graph, after its dependencies and never beside a rival for its file', () => {
  const graphs = fc.array(fc.tuple(fc.array(fc.nat(), { maxLength: 3 }), fc.nat(5), fc.nat()), {
    minLength: 1,
    maxLength: 30,
  });
  fc.assert(
    fc.property(graphs, (rows) => {
      const nodes = rows.map(([after, file], index) => ({
        id: `t${index}`,
        tier: 'fast',
        status: 'pending',
        files: [`f${file}`],
        dependencies: index ? after.map((other) => `t${other % index}`) : [],
      }));
      const tasks = new Map(byUrgency(nodes).map((node) => [node.id, node]));
      const running = () => nodes.filter(({ status }) => status === 'running');
      for (const [, , pick] of rows) {
        for (const node of startable(tasks, 3 - running().length)) {
          expect(node.dependencies.filter((id) => tasks.get(id).status !== 'verified')).toEqual([]);
          expect(running().flatMap(({ files }) => files)).not.toContain(node.files[0]);
          node.status = 'running';
        }
        running()[pick % running().length].status = 'verified';
      }
      expect(nodes.every(({ status }) => status === 'verified')).toBe(true);
    }),
    { seed: 1 },
  );
});

describe('routing', () => {
  test('is suggested from names, with another vendor to review and to fall back on', () => {
    const offer = (spec, family) => ({ spec, source: spec.split(':')[0], family });
    const tiers = suggestRouting([
      offer('x:opus', 'one'),
      offer('x:sonnet', 'one'),
      offer('x:haiku', 'one'),
      offer('y:gemini', 'two'),
    ]);
    expect(Object.values(tiers).map(({ primary }) => primary)).toEqual([
      'x:haiku',
      'x:haiku',
      'x:sonnet',
      'x:opus',
      'y:gemini',
    ]);
    expect(tiers.deep.fallbacks).toEqual(['y:gemini']);
  });

  test('is chosen and stated when none is set', async () => {
    const repo = autopilotRepo(world);
    const { stderr } = await repo.command(['run', '--plan', repo.planFile([task('one')])]);
    expect(stderr).toMatch(/Models, from the available providers: .*standard a, then b, c;.*reviewer b/);
    expect(world.calls()).toEqual(['a execute one', 'b review one']);
  });

  test('is shown without being saved, then saved by flags', async () => {
    const repo = autopilotRepo(world, { a: { execute: `echo "$E3D_PILOT_MODEL $E3D_PILOT_THINKING" >one.txt` } });
    const file = join(repo.path, '.e3d-pilot/models.json');
    expect(await repo.json(['autopilot', 'models'])).toMatchObject({ available: ['a', 'b', 'c'], path: null });
    expectRefusal(await repo.command(['models', '--deep', 'zed']), /Unknown provider "zed"/);
    expect(existsSync(file)).toBe(false);
    await repo.json(['autopilot', 'models', '--fast', 'a:small@low,c']);
    expect(JSON.parse(read(file)).tiers.fast).toEqual({ primary: 'a:small', thinkingLevel: 'low', fallbacks: ['c'] });
    await repo.command([
      'run',
      '--plan',
      repo.planFile([task('one', [], { complexityTier: 'fast', thinkingLevel: 'max' })]),
    ]);
    expect(read(repo.path, 'one.txt')).toBe('small low\n');
  });

  test("is read from the original autopilot's file", async () => {
    world.provider('pi', { execute: `${WRITE}; echo "$E3D_PILOT_MODEL" >one.txt` });
    const repo = autopilotRepo(world);
    const tiers = Object.fromEntries(
      ['scout', 'fast', 'standard', 'deep', 'reviewer'].map((tier) => [
        tier,
        { primary: `vendor/${tier}`, fallbacks: [] },
      ]),
    );
    write(
      join(repo.path, '.pi/autopilot/models.json'),
      JSON.stringify({ version: 1, discoveredAt: '2026-01-01T00:00:00.000Z', available: [], tiers }),
    );
    await repo.command(['run', '--plan', repo.planFile([task('one')])]);
    expect(read(repo.path, 'one.txt')).toBe('vendor/standard\n');
  });
});

test("the Pi extension maps Pi's commands onto ours", async () => {
  const repo = autopilotRepo(world, { a: { plan: planReply(task('one')) } });
  const [commands, notices] = [{}, []];
  autopilotExtension({
    registerCommand: (name, { handler }) => Object.assign(commands, { [name]: handler }),
    exec: async (program, args, { cwd }) => {
      const result = await execa(program, args, { cwd, env: world.env, extendEnv: false, reject: false });
      return { ...result, code: result.exitCode };
    },
  });
  const use = (name, args = '', select?) =>
    commands[name](args, { cwd: repo.path, ui: { notify: (text) => notices.push(text), select } });
  const file = join(repo.path, '.e3d-pilot/models.json');

  await use('autopilot-models', '', async (title, [first]) => (title.includes('deep') ? undefined : first));
  expect(existsSync(file)).toBe(false);
  await use('autopilot-models', '', async (title, [first]) => (title === 'Model for the reviewer tier' ? 'c' : first));
  await use('autopilot', '--write one file');
  await expect
    .poll(() => use('autopilot-status').then(() => notices.at(-1)))
    .toMatch(/is completed\nGoal +--write one file/);
  expect(world.calls()).toContain('c review one');
  expect(Object.keys(commands)).toHaveLength(6);
});
