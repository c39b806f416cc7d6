import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { PROJECT } from '../scripts/scratch.ts';
import { namesIn } from '../src/system/files.ts';
import { readHistories, replayErrors, typeOf } from './releases/histories.ts';
import { packState, unpackState } from './releases/stored.ts';
import { planReply, task } from './support/autopilot.ts';
import { candidate, ideation, research } from './support/discovery.ts';
import { negotiation } from './support/script.ts';
import { useWorld } from './support/world.ts';

const world = useWorld();
const RELEASES = join(PROJECT, 'tests/fixtures/releases');
const releases = process.env.RECORD_RELEASE ? [] : namesIn(RELEASES);

const castModels = () =>
  world.provider('a', {
    discover: research('a'),
    ideate: ideation('candidate-1', candidate(1, 'Merged')),
    scout: 'echo "All is in app.txt."',
    plan: planReply(task('one')),
    execute: 'echo changed >>"$E3D_PILOT_TASK.txt"',
  });

test.runIf(process.env.RECORD_RELEASE)('records what a user of this release has stored', async () => {
  castModels();
  const repo = world.repo({ config: { max_repair_rounds: 0 } });
  const { idea_id } = await repo.json(['run', '--stage', 'all']);
  for (const verb of [['approve', '--implement'], ['approve-merge'], ['merge']])
    await repo.json(['ideas', ...verb, idea_id]);
  await repo.json(['ideas', 'approve', await repo.propose('Approved')]);
  await repo.json(['ideas', 'approve', await repo.propose('Paused'), '--implement', '--stop-before', 'review']);
  world.provider('b', { negotiate: negotiation('revise') });
  await repo.ideas(['approve', await repo.propose('Deadlocked'), '--implement'], {
    env: { NEGOTIATE_MAX_ROUNDS: '1' },
  });
  await repo.json(['autopilot', 'models', '--save']);
  await repo.json(['autopilot', 'run', 'A goal', '--model', 'a', '--reviewer', 'b', '--plan-only', '--branch']);
  await repo.json(['schedule', 'add', 'sync', '--every', '1d', '--name', 'daily', '--paused']);
  expect((await world.json(['debate', 'Q?', '--providers', 'a,b'])).final_answer).toBe('Use SQLite.');
  await world.json(['engine', 'stop']);
  mkdirSync(process.env.RECORD_RELEASE, { recursive: true });
  await packState(world, repo.path, join(process.env.RECORD_RELEASE, 'stored.tar.gz'));
});

describe.each(releases)('what release %s stored', (release) => {
  test('opens, and its waiting runs go on with nothing bought again', async () => {
    await world.pilot(['engine', 'stop']);
    castModels();
    const cwd = await unpackState(world, join(RELEASES, release, 'stored.tar.gz'));
    const json = (...args) => world.json(args, { cwd });
    const ids = Object.fromEntries((await json('ideas', 'list')).map(({ title, idea_id }) => [title, idea_id]));
    expect((await world.pilot(['ideas', 'verify'], { cwd })).exitCode).toBe(0);
    expect(await json('ideas', 'show', ids.Approved)).toMatchObject({ approval_signed: true });
    expect(JSON.stringify(await json('why', 'phase-1.txt:1'))).toContain(ids.Merged);
    expect(await json('schedule', 'list')).toMatchObject([{ name: 'daily' }]);
    const debate = (await json('jobs', 'list')).find(({ kind }) => kind === 'debate');
    expect((await json('jobs', 'attach', debate.id)).final_answer).toBe('Use SQLite.');
    expect(JSON.stringify(await json('usage', '--job', debate.id))).toContain('synthesis');

    expect((await json('ideas', 'resume', ids.Paused)).status).toBe('succeeded');
    expect(world.calls().sort()).toEqual(['b review', 'c review']);
    expect((await json('ideas', 'resume', ids.Deadlocked)).status).toBe('succeeded');
    expect((await json('autopilot', 'resume')).status).toBe('completed');
    expect(world.calls().filter((call) => /draft|scout|plan/.test(call))).toEqual(['a draft']);
  });
});

test.runIf(releases.length > 0)("every release's histories replay, and there is one of each workflow", async () => {
  const histories = releases.flatMap((release) => readHistories(join(RELEASES, release, 'histories.json.gz')));
  const errors = await replayErrors(histories);
  expect(errors.flatMap((error, index) => (error ? [`${typeOf(histories[index])}: ${error}`] : []))).toEqual([]);
  expect(errors).toHaveLength(histories.length);
  const workflows = Object.keys(await import('../workflows/index.ts'));
  expect([...new Set(histories.map(typeOf))]).toEqual(expect.arrayContaining(workflows));
});
