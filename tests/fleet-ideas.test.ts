import { basename, join } from 'node:path';
import { expect, test } from 'vitest';
import { newEvent } from '../src/ledger/identity.ts';
import { fleetOf, IDEATING } from './support/fleet.ts';
import { SMALL } from './support/ideas.ts';
import { firstTime, gate, say, verdict } from './support/script.ts';
import { expectRefusal, read, useWorld, write } from './support/world.ts';

const world = useWorld();
const statuses = ({ result }) => [result.status, ...result.targets.map(({ status }) => status)];
const times = (call) => world.calls().filter((line) => line.startsWith(call)).length;

function twoRepositories() {
  const repos = [world.repo({ config: SMALL }), world.repo({ config: SMALL })];
  const paths = repos.map(({ path }) => path);
  const fleet = fleetOf(world, paths);
  const propose = async () =>
    (await fleet.ideas(['propose', 'Share prices', '--repos', paths.map((path) => basename(path)).join()])).result
      .idea_id;
  return { ...fleet, repos, propose };
}

/** Adds a commit to a branch without touching the checkout. */
function push(repo, branch) {
  const commit = repo.git('commit-tree', `${branch}^{tree}`, '-p', branch, '-m', 'More');
  repo.git('update-ref', `refs/heads/${branch}`, commit);
  return commit;
}

test('an idea goes through both gates, target by target, and a partial merge can be finished', async () => {
  const { ideas, repos, propose, file, run } = twoRepositories();
  const [api, web] = repos;
  const verify = (command) =>
    write(join(web.path, '.e3d-pilot/config.json'), JSON.stringify({ ...SMALL, verify: [command] }));
  verify('false');
  const id = await propose();
  expectRefusal(await ideas(['implement', id]), `Approve it first with "e3d-pilot fleet ideas ${file} approve ${id}"`);
  const pinned = api.git('rev-parse', 'HEAD');
  await ideas(['approve', id]);
  push(api, 'main');

  const failed = await ideas(['implement', id]);
  expect(statuses(failed)).toEqual(['implementation_failed', 'succeeded', 'failed']);
  expect(failed.result.targets[0]).toMatchObject({ role: 'primary', actual_start_sha: pinned });
  expect(world.prompt('a draft')).toMatch(/part 2 of 2.*in the other repositories.*\+changed/s);
  verify('true');
  const repaired = await ideas(['repair-run', id, '--from-stage', 'review']);
  expect(statuses(repaired)).toEqual(['implemented', 'succeeded', 'succeeded']);

  const { waiting, cost } = await world.json(['status', '--fleet', file]);
  expect(waiting.map(({ idea_id }) => idea_id)).toEqual([id]);

  await ideas(['request-changes', id, '--reason', 'Add a line.', '--targets', basename(web.path)]);
  // A review that has to be asked for again finds the day's cap used up.
  world.provider('b', { review: firstTime('b', say('Hm.'), verdict('approved')) });
  const capped = async () => (await ideas(['implement-approved'], { env })).result;
  const env = { E3D_PILOT_DAILY_CALLS: String(cost.today.calls + 2) };
  expect(await capped()).toMatchObject([{ state: 'paused', result: { waiting: { for: 'budget' } } }]);
  expect(await capped()).toMatchObject([{ state: 'skipped', reason: expect.stringContaining("the day's cap") }]);
  const batch = await run(['implement-approved', file]);
  expect(batch.result.results[0]).toMatchObject({ kind: 'fleet', ideas: [{ idea_id: id, state: 'succeeded' }] });
  expect([times('a draft'), times('a execute')]).toEqual([2, 3]);
  expectRefusal(await ideas(['merge', id]), /it is implemented/);
  expectRefusal(await run(['prs', file, '--merge', basename(api.path)]), /is a part of/);

  await ideas(['approve-merge', id]);
  const moved = push(web, web.branches()[0]);
  expect(statuses(await ideas(['merge', id]))).toEqual(['merge_failed', 'not_merged', 'failed']);
  expect(read(api.path, 'app.txt')).toBe('one\n');
  expectRefusal(await ideas(['approve-merge', id, '--head-sha', 'abcdef0']), /head of none/);
  await ideas(['approve-merge', id, '--head-sha', moved]);
  write(join(web.path, 'app.txt'), 'work of my own\n');
  expect(statuses(await ideas(['merge', id]))).toEqual(['partially_merged', 'merged', 'failed']);
  expect((await ideas(['sync'])).result).toMatchObject([{ status: 'partially_merged' }]);
  web.git('checkout', 'app.txt');
  expect((await ideas(['merge-approved'])).result).toMatchObject([
    { state: 'succeeded', result: { status: 'merged' } },
  ]);
  expect(repos.map(({ path }) => read(path, 'app.txt'))).toEqual(['one\nchanged\n', 'one\nchanged\nchanged\n']);

  const [across, readiness, shown] = await Promise.all([
    run(['provenance', 'query', 'cross-repo', file]),
    run(['train', 'readiness', file]),
    ideas(['show', id]),
  ]);
  expect(across.result).toMatchObject([{ idea_id: id, matches: true }]);
  expect(readiness.result.counts).toMatchObject({ proposed: 1, approved: 1, merged: 1, partially_merged: 1 });
  expect(statuses(shown)).toEqual(['merged', 'merged', 'merged']);
}, 180_000);

test('a run waits for a person, and kill -9 buys nothing twice, in an idea or in a batch', async () => {
  const { ideas, propose } = twoRepositories();
  const id = await propose();
  const paused = await ideas(['approve', id, '--implement', '--stop-before', 'execute']);
  expect([paused.exitCode, ...statuses(paused)]).toEqual([0, 'implementing', 'waiting', 'not_started']);
  expect((await ideas(['implement-approved'])).result).toMatchObject([
    { state: 'skipped', reason: expect.stringContaining('waits for you') },
  ]);

  world.provider('a', IDEATING);
  world.provider('b', { review: `${gate('review')}\n${verdict('approved')}` });
  world.provider('c', { review: `${gate('review')}\n${verdict('blocked', 'it is unsafe')}` });
  const providers = { ...SMALL.providers, review: ['c'] };
  const alone = world.repo({ config: { ...SMALL, providers, approval: { implementation_required: false } } });
  const other = fleetOf(world, [alone.path]);
  const [resumed, batch] = [ideas(['resume', id]), other.run([other.file])];
  await world.started('b review', 'c review');
  await world.kill('worker', 'server');
  world.open('review');

  expect(statuses(await resumed)).toEqual(['implementing', 'succeeded', 'waiting']);
  const { result } = await batch;
  expect(result.results[0].ideas).toMatchObject([{ state: 'failed', note: expect.stringContaining('it is unsafe') }]);
  expect(['a discover', 'a draft', 'a execute', 'b review', 'c review'].map(times)).toEqual([1, 3, 2, 1, 1]);
  expect(await world.temporal('show', '-w', `${result.job_id}.1`)).not.toContain('unsafe');
  expect((await ideas(['cancel-paused', id])).result.status).toBe('implementation_failed');
});

test('an idea outlasts a spent day, and a failure stops the later targets unless they are to go on', async () => {
  const { ideas, repos, propose, run, file } = twoRepositories();
  world.provider('a', { draft: 'exit 2' });
  const [id, single] = await Promise.all([propose(), repos[0].propose()]);
  await Promise.all([ideas(['approve', id]), repos[0].ideas(['approve', single])]);
  const env = { E3D_PILOT_DAILY_USD: '1000', E3D_PILOT_UNKNOWN_CALL_USD: '1001' };
  const { result } = await run(['implement-approved', file], { env });
  expect(result.results.flatMap(({ ideas }) => ideas.map(({ note }) => note))).toEqual(
    Array(2).fill(expect.stringContaining('Nothing was started')),
  );
  expectRefusal(await ideas(['implement', id, '--continue-on-target-failure'], { env }), /Nothing was started/);
  expect(await repos[0].status(single)).toBe('approved_for_implementation');

  const [first] = (await ideas(['implement-approved'])).result;
  expect(statuses(first)).toEqual(['implementation_failed', 'failed', 'not_started']);
  const again = await ideas(['implement', id, '--continue-on-target-failure']);
  expect([again.exitCode, ...statuses(again)]).toEqual([1, 'implementation_failed', 'failed', 'failed']);
  expect(times('a draft')).toBe(3);
});

/** A ledger of the original tool: one idea that is approved for its merge, and one that waits to be built. */
function originalFleet() {
  const fleet = twoRepositories();
  const { repos, state } = fleet;
  const targets = repos.map((repo) => {
    repo.git('switch', '-qc', 'e3d-pilot/old');
    write(join(repo.path, 'app.txt'), 'old\n');
    repo.git('commit', '-qm', 'Old work', 'app.txt');
    repo.git('switch', '-q', 'main');
    const pull = {
      publish_backend: 'local',
      pr_url: null,
      pr_number: null,
      branch: 'e3d-pilot/old',
      base_branch: 'main',
    };
    return { ...pull, repo: `/Users/them/${basename(repo.path)}`, head_sha: repo.git('rev-parse', pull.branch) };
  });
  const [id, waiting] = ['idea-00000000000a', 'idea-00000000000b'];
  const candidate = { title: 'Old', repos: targets.map(({ repo }) => repo) };
  const plan = targets.map(({ repo, head_sha }) => ({ path: repo, base_sha: head_sha, base_branch: 'main' }));
  const built = targets.map(({ head_sha, ...pull }) => ({ ...pull, status: 'succeeded', final_pr_head_sha: head_sha }));
  const events = [
    ...[id, waiting].flatMap((idea_id) => [
      { idea_id, event: 'idea_proposed', workspace_kind: 'fleet', candidate },
      { idea_id, event: 'implementation_approved', targets: plan },
    ]),
    { event: 'implementation_started' },
    { event: 'implementation_completed', outcome: { type: 'implementation', status: 'succeeded', targets: built } },
    { event: 'merge_approved', targets },
  ];
  write(
    state('events.jsonl'),
    events.map((event) => `${JSON.stringify(newEvent({ idea_id: id, actor: 'them', ...event }))}\n`).join(''),
  );
  return { ...fleet, id, waiting };
}

test("the original tool's ideas are synced and merged, but never with nobody watching", async () => {
  const { ideas, repos, run, file, id } = originalFleet();
  const unattended = await Promise.all([ideas(['implement-approved']), ideas(['merge-approved'])]);
  for (const { result } of unattended)
    expect(result).toMatchObject([{ state: 'skipped', reason: expect.stringContaining('not signed') }]);
  repos[1].git('merge', '-q', 'e3d-pilot/old');
  expect((await ideas(['sync'])).result).toMatchObject([{ status: 'partially_merged' }]);
  expect((await run(['prs', file])).result).toMatchObject([{ repo: repos[0].path, fleet_idea_id: id }]);
  expect(statuses(await ideas(['merge', id]))).toEqual(['merged', 'merged', 'merged']);
  expect(read(repos[0].path, 'app.txt')).toBe('old\n');

  expect(world.calls()).toEqual([]);
});

test('an idea ends when its last open pull request is closed', async () => {
  const { ideas, repos, run, file, id, waiting } = originalFleet();
  repos[0].git('merge', '-q', 'e3d-pilot/old');
  await ideas(['sync']);
  await run(['prs', file, '--close', basename(repos[1].path)]);
  expect((await ideas(['sync'])).result).toMatchObject([{ status: 'closed' }]);
  expect((await ideas(['show', id])).result.outcomes.slice(-2)).toMatchObject([
    { status: 'partial', targets: [{ status: 'merged' }, { status: 'not_merged' }] },
    { type: 'closed', prior_status: 'partially_merged' },
  ]);
  expect((await world.json(['status', '--fleet', file])).waiting).toMatchObject([{ idea_id: waiting }]);
});

test("the flags of fleet prs pass no gate in a person's place", async () => {
  const { repos, run, file } = twoRepositories();
  const [repo] = repos;
  const name = basename(repo.path);
  const ids = [];
  for (const branch of ['one', 'two']) {
    repo.git('switch', '-qc', branch, 'main');
    repo.git('add', write(join(repo.path, branch), ''));
    repo.git('commit', '-qm', branch);
    repo.git('switch', '-q', 'main');
    ids.push((await repo.json(['ideas', 'adopt', branch])).idea_id);
  }
  expectRefusal(await run(['prs', file, '--merge', name]), `Name one: ${name}#idea-`);
  expect((await run(['prs', file, '--approve', `${name}#${ids[0]}`])).result.status).toBe('implemented');
  expectRefusal(await run(['prs', file, '--merge', `${name}#${ids[0]}`]), /Cannot merge.*approve-merge/);
  const closed = (await run(['prs', file, '--close', `${name}#${ids[1]}`])).result;
  expect([closed.status, repo.git('rev-parse', `refs/e3d-pilot/closed/${closed.head_sha}`)]).toEqual([
    'closed',
    closed.head_sha,
  ]);
  await repo.json(['ideas', 'approve-merge', ids[0]]);
  expect((await run(['prs', file, '--merge', name])).result.status).toBe('merged');
});
