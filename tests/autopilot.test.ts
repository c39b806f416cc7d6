import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, describe, expect, test } from 'vitest';
import { namesIn } from '../src/system/files.ts';
import { APPROVE, autopilotRepo, byTask, planReply, statuses, task, WRITE } from './support/autopilot.ts';
import { firstTime, gate, say, verdict } from './support/script.ts';
import { read, useWorld, write } from './support/world.ts';

const world = useWorld();
const coderCalls = () => world.calls().filter((call) => call.includes('execute'));
const ONE_TRY = { env: { E3D_AUTOPILOT_ATTEMPTS: '1' } };
const GOAL = ['run', 'Write the files', '--model', 'a', '--reviewer', 'b'];

// These tests make some thirty runs of every outcome in one home folder, and none may leave a worktree behind.
afterEach(() => {
  const repositories = namesIn(world.dir).filter((name) => name.startsWith('repo-'));
  const folders = [
    join(world.home, 'worktrees'),
    ...repositories.map((name) => join(world.dir, name, '.git/worktrees')),
  ];
  expect(folders.flatMap(namesIn)).toEqual([]);
});

describe('a goal', () => {
  test('is scouted, planned, coded and reviewed into one commit for each task', async () => {
    const repo = autopilotRepo(world, {
      a: { plan: firstTime('plan', planReply(task('one', ['nope'])), planReply(task('two', ['one']), task('one'))) },
      files: { Makefile: 'test:\n\ttest -f one.txt -a -f two.txt\n' },
    });
    const goal = write(world.fresh('goal'), '\ufeff\x1b[1mWrite the files\0\r\n\r\nfor the café\r\n');
    const { result, exitCode } = await repo.command(GOAL.with(1, `--goal-file=${goal}`));

    expect(exitCode).toBe(0);
    expect(world.calls()).toEqual([
      'a scout',
      'a plan',
      'a plan',
      'a execute one',
      'b review one',
      'a execute two',
      'b review two',
    ]);
    expect(world.prompt('a plan')).toMatch(/All is in app\.txt[\s\S]*depends on the unknown task "nope"/);
    expect(world.prompt('b review two')).toContain('+++ b/two.txt');
    expect(world.prompt('b review two')).not.toContain('+++ b/one.txt');
    expect(repo.subjects()).toEqual(['Do one', 'Do two']);
    expect(repo.git('log', '-1', '--format=%an %cn %B')).toMatch(
      /^Example Example Do two\n\nE3d-Run: auto-\d+\nE3d-Task: two\n$/,
    );
    expect([
      read(repo.path, 'two.txt'),
      repo.git('status', '--porcelain'),
      repo.git('for-each-ref', 'refs/e3d-pilot'),
    ]).toEqual(['two\n', '', '']);
    expect(result).toMatchObject({
      status: 'completed',
      goal: 'Write the files\n\nfor the café',
      verification: [{ command: 'make test', exit_status: 0 }],
      usage: { calls: 7 },
    });
    expect((await repo.status()).tasks[0]).toEqual({
      ...task('two', ['one']),
      role: 'coder',
      complexityTier: 'standard',
      model: 'a',
      thinkingLevel: null,
      allowedTools: expect.arrayContaining(['bash']),
      status: 'verified',
      retries: 0,
      gitCheckpoint: repo.git('rev-parse', 'HEAD'),
      resultSummary: 'Wrote it.',
      lastError: null,
    });
    expect((await repo.pilot(['autopilot', 'status'])).stdout).toMatch(
      /✓ one +verified +a +1 [\s\S]*Verified 2[\s\S]*main has them/,
    );
  });

  test('can be planned only, and then resumed or run from its plan file', async () => {
    const repo = autopilotRepo(world, { a: { plan: planReply(task('one')) } });
    const { result, exitCode } = await repo.command([...GOAL, '--plan-only']);
    expect([exitCode, result.status, coderCalls()]).toEqual([0, 'planned', []]);
    const other = autopilotRepo(world);
    expect(
      (await other.command(['run', '--plan', join(result.run_dir, 'plan.json'), '--model', 'a'])).result,
    ).toMatchObject({ status: 'completed', goal: 'Write the files' });
    expect((await repo.command(['resume'])).result.status).toBe('completed');
    expect(world.calls().filter((call) => /scout|plan/.test(call))).toHaveLength(2);
  });

  test('fails after three unusable plans, with no coder started', async () => {
    const repo = autopilotRepo(world, { a: { plan: say('I would rather not.') } });
    const { result, exitCode } = await repo.command(GOAL);
    expect([exitCode, result.status]).toEqual([1, 'failed']);
    expect(world.calls()).toEqual(['a scout', 'a plan', 'a plan', 'a plan']);
    world.provider('c', { plan: planReply(task('one')), execute: WRITE });
    expect((await repo.command(['resume', '--model', 'c'])).result).toMatchObject({
      status: 'completed',
      usage: { calls: 7 },
    });
  });

  test('is planned again around a task that failed for good, leaving verified work alone', async () => {
    const again = firstTime('again', planReply(task('good'), task('other')), planReply(task('other', ['good'])));
    const repo = autopilotRepo(world, {
      a: {
        plan: firstTime('plan', planReply(task('good'), task('bad'), task('later', ['bad'])), again),
        execute: byTask({ bad: 'echo Nothing.' }),
      },
    });
    const { result } = await repo.command(GOAL);
    expect(world.prompt('a plan')).toMatch(
      /## bad: failed[\s\S]*changed nothing[\s\S]*task "good" has the id of a task that is already verified/,
    );
    expect(result).toMatchObject({
      status: 'completed',
      replans: 1,
      replaced_tasks: [
        { id: 'bad', status: 'failed' },
        { id: 'later', status: 'pending' },
      ],
    });
    expect(repo.subjects()).toEqual(['Do good', 'Do other']);
  });

  test('that failed leaves nothing in the next', async () => {
    const repo = autopilotRepo(world, { a: { execute: byTask({ one: 'echo leftover >one.txt' }) } });
    await repo.run([task('one', [], { verificationCommand: 'false', description: 'Goal A' })], [], ONE_TRY);
    expect(world.prompt('a execute one')).toContain('Goal A');
    const { result } = await repo.run([task('two')]);
    expect([statuses(result), repo.subjects(), existsSync(join(repo.path, 'one.txt'))]).toEqual([
      { two: 'verified' },
      ['Do two'],
      false,
    ]);
    expect(world.prompt('a execute two')).not.toMatch(/Goal A|leftover/);
  });
});

describe('scheduling', () => {
  test('has no batches, gives reviews no slot, and keeps to --parallel', async () => {
    const repo = autopilotRepo(world, {
      a: { execute: `${byTask({ slow: gate('slow') }, ':')}\n${WRITE}` },
      b: { review: `${gate('review')}\n${APPROVE}` },
    });
    const running = repo.run([task('slow'), task('q1'), task('q2'), task('q3')], ['--parallel', '2']);
    await world.started('b review q1', 'b review q2', 'b review q3');
    const order = world.log().filter((line) => line.includes('execute q'));
    expect(order).toEqual(['q1', 'q2', 'q3'].flatMap((id) => [`start a execute ${id}`, `end a execute ${id}`]));
    world.open('review');
    await expect.poll(() => repo.subjects()).toHaveLength(3);
    world.open('slow');
    expect((await running).exitCode).toBe(0);
  });

  test('starts the longest path first, and never two tasks on one file', async () => {
    const repo = autopilotRepo(world, {
      a: { execute: `${WRITE}; grep -q 'yours to change:.*app' "$1" && echo $E3D_PILOT_TASK >>app.txt; true` },
    });
    const shared = (id) => task(id, [], { filesToTouch: [`${id}.txt`, 'app.txt'] });
    await repo.run([task('leaf'), task('tail', ['head']), task('head')], ['--parallel', '1']);
    expect(coderCalls()[0]).toBe('a execute head');
    const { result } = await repo.run([shared('x'), shared('y')]);
    expect([result.tasks.map(({ retries }) => retries), read(repo.path, 'app.txt')]).toEqual([[0, 0], 'one\nx\ny\n']);
  });

  test('gives read-only roles no commit, and passes their reports on', async () => {
    const repo = autopilotRepo(world);
    const reading = (id, role, after) => task(id, after, { role, filesToTouch: [], verificationCommand: 'true' });
    const { exitCode } = await repo.run([
      reading('look', 'scout', []),
      task('one', ['look']),
      reading('audit', 'reviewer', ['one']),
    ]);
    expect([exitCode, repo.subjects()]).toEqual([0, ['Do one']]);
    expect(world.calls()).toEqual(['a scout look', 'a execute one', 'b review one', 'b review audit']);
    expect(world.prompt('a execute one')).toContain('All is in app.txt.');
  });

  test('reuses warm worktrees, in which npm install works', async () => {
    const manifest = {
      dependencies: { dep: 'file:./vendor/dep' },
      scripts: { preinstall: 'echo x >>"$SHARED/installs"' },
    };
    const repo = autopilotRepo(world, {
      files: {
        'package.json': JSON.stringify(manifest),
        'vendor/dep/package.json': '{"name":"dep","version":"1.0.0"}',
        'vendor/dep/index.js': '',
      },
    });
    const needsDep = { verificationCommand: `node -e "require('dep')"` };
    const { exitCode } = await repo.run([
      task('t1', [], needsDep),
      task('t2', ['t1'], needsDep),
      task('t3', ['t2'], needsDep),
    ]);
    expect(exitCode).toBe(0);
    expect(read(world.shared('installs')).length / 2).toBeLessThanOrEqual(2);
    expect(repo.git('ls-files', 'node_modules')).toBe('');
  });
});

describe('a failed attempt', () => {
  test('is redone clean, on the deep tier, and told why', async () => {
    const repo = autopilotRepo(world, {
      a: { execute: 'echo junk >junk.txt' },
      b: { review: firstTime('b', verdict('blocked', 'too terse'), APPROVE) },
    });
    world.provider('c', {
      execute: `ls >>"$SHARED/saw"; cp "$1" "$SHARED/prompt try $(ls "$SHARED" | grep -c try)"; ${WRITE}`,
    });
    await repo.json(['autopilot', 'models', '--standard', 'a', '--deep', 'c', '--reviewer', 'b']);
    const { result } = await repo.command(['run', '--plan', repo.planFile([task('one')])]);
    expect(coderCalls()).toEqual(['a execute one', 'c execute one', 'c execute one']);
    expect(result.tasks).toMatchObject([{ status: 'verified', retries: 2, model: 'c' }]);
    expect(world.prompt('try 0')).toContain('"test -f one.txt" exited with status 1');
    expect(world.prompt('try 1')).toContain('too terse');
    expect(read(world.shared('saw'))).not.toMatch(/junk|one\.txt/);
  });

  test('three times over blocks only its dependents, and resuming does not reset it', async () => {
    const repo = autopilotRepo(world, { b: { review: byTask({ bad: verdict('blocked', 'wrong') }, APPROVE) } });
    const { result, exitCode } = await repo.run([task('bad'), task('child', ['bad']), task('free')]);
    expect([exitCode, result.status, statuses(result)]).toEqual([
      1,
      'failed',
      { bad: 'failed', child: 'pending', free: 'verified' },
    ]);
    expect(result.tasks.map(({ lastError }) => lastError)).toEqual([
      'b blocked it: wrong',
      'blocked by the failed task bad',
      null,
    ]);
    expect(result.saved_refs).toHaveLength(3);
    const calls = world.calls();
    expect((await repo.command(['resume'])).exitCode).toBe(1);
    expect([world.calls(), repo.subjects()]).toEqual([calls, ['Do free']]);
  });

  test("is not approved on a reviewer's silence, and its code is not bought again", async () => {
    const repo = autopilotRepo(world, { b: { review: 'exit 1' } });
    const { result } = await repo.run([task('one')]);
    expect([statuses(result), coderCalls(), repo.subjects()]).toEqual([{ one: 'failed' }, ['a execute one'], []]);
  });

  test('that breaks a guard is never reviewed or landed, and is kept under a ref', async () => {
    const misdeeds = {
      protected: ['echo x >>secrets/key.txt', /protected paths/],
      rival: ['echo x >other.txt', /other\.txt, which is reserved by task other/],
      late: [`${gate('granted')}; echo x >free.txt`, /free\.txt, which is reserved by task other/],
      unplanned: ['touch 1 2 3 4', /did not reserve \(1, 2, 3, 4\)/],
      symlink: ['ln -s app.txt link', /symlink/],
      long: ['seq 300 >>long.txt; git commit -qam mine; true', /301 lines/],
      binary: ['head -c 5000000 /dev/zero >binary.txt', /5000 lines/],
      secret: [`printf '\\0%s' "$MY_TOKEN" >secret.txt`, /writes a secret/],
      ignored: ['touch app.dat', /ignored\.txt cannot be committed/],
    };
    const snippets = Object.entries(misdeeds).map(([id, [misdeed]]) => [id, `${WRITE}; ${misdeed}`]);
    const repo = autopilotRepo(world, {
      a: { execute: byTask(Object.fromEntries(snippets), `${WRITE}; echo x >free.txt`) },
      b: { review: `touch "$SHARED/gate-granted"; ${gate('go')}\n${APPROVE}` },
      files: { '.gitignore': 'ignored.txt' },
      config: {},
    });
    const ids = Object.keys(misdeeds);
    const env = { ...ONE_TRY.env, MY_TOKEN: 'made-up-token-0005' };
    const running = repo.run(
      [...ids, 'other'].map((id) => task(id)),
      [],
      { env },
    );
    await expect.poll(() => repo.git('for-each-ref', 'refs/e3d-pilot').split('\n'), { interval: 200 }).toHaveLength(10);
    await expect.poll(async () => statuses(await repo.status()).late).toBe('failed');
    world.open('go');
    const { result } = await running;
    expect(result.tasks).toMatchObject([
      ...ids.map((id) => ({ id, status: 'failed', lastError: expect.stringMatching(misdeeds[id][1]) })),
      { status: 'verified', retries: 0, filesToTouch: ['other.txt', 'free.txt'] },
    ]);
    expect([repo.subjects(), world.calls().filter((call) => call.includes('review'))]).toEqual([
      ['Do other'],
      ['b review other'],
    ]);
    expect(world.prompt('b review other')).toContain('not planned for it: free.txt');
    expect(result.saved_refs).toHaveLength(ids.length);
    expect(repo.git('show', `${result.saved_refs.find((ref) => ref.includes('rival'))}:other.txt`)).toBe('x');
  });

  test('is what an ignored file, of this attempt or the last, cannot save it from', async () => {
    const repo = autopilotRepo(world, {
      a: { execute: `${WRITE}; mkdir -p lib; touch lib/helper` },
      files: { '.gitignore': 'lib/' },
    });
    const { result } = await repo.run([task('one', [], { verificationCommand: 'test -f lib/helper' })]);
    expect([statuses(result), repo.subjects()]).toEqual([{ one: 'failed' }, []]);
  });

  test('that broke the setup leaves no broken worktree for the next', async () => {
    const repo = autopilotRepo(world, {
      a: { execute: `${WRITE}\n${firstTime('a', 'echo bad >requirements.txt', ':')}` },
      config: { setup: 'rm -f deps; ! grep -qs bad requirements.txt && touch deps', verify: [] },
    });
    expect((await repo.run([task('one', [], { verificationCommand: 'test -f deps' })])).result.tasks).toMatchObject([
      { status: 'verified', retries: 1 },
    ]);
  });

  test('by a fallback is its own failure, not a quota to wait for', async () => {
    const repo = autopilotRepo(world, { a: { execute: 'exit 75' } });
    world.provider('c', { execute: 'exit 1' });
    const { result } = await repo.command(['run', '--plan', repo.planFile([task('one')]), '--model', 'a,c']);
    expect(result.tasks).toMatchObject([
      { status: 'failed', lastError: expect.stringContaining('its fallback c failed') },
    ]);
  });

  test('can be mended in the plan, and resumed without redoing what landed', async () => {
    const repo = autopilotRepo(world);
    const { result } = await repo.run([task('one'), task('two', ['one'], { verificationCommand: 'tset' })]);
    const plan = join(result.run_dir, 'plan.json');
    write(plan, read(plan).replace('"tset"', '"true"'));
    expect((await repo.command(['run', '--plan', plan, '--model', 'a'])).stderr).toContain(
      'Task "one" has already landed',
    );
    expect((await repo.command(['resume'])).exitCode).toBe(0);
    expect([repo.subjects(), coderCalls().filter((call) => call.endsWith('one'))]).toEqual([
      ['Do one', 'Do two'],
      ['a execute one'],
    ]);
  });

  test('follows a worktree that vanishes, and never runs in the checkout', async () => {
    const repo = autopilotRepo(world, {
      a: { execute: `pwd >>"$SHARED/folders"\n${firstTime('a', 'rm -rf "$PWD"', WRITE)}` },
    });
    const { result } = await repo.run([task('one')], [], { env: { E3D_PILOT_SANDBOX: 'off' } });
    expect(result.tasks).toMatchObject([{ status: 'verified', retries: 1 }]);
    expect(read(world.shared('folders'))).not.toContain(repo.path);
    expect(repo.git('worktree', 'list').split('\n')).toHaveLength(1);
  });
});

describe("the user's checkout", () => {
  test.each([
    [
      'commits',
      (repo) => repo.git('commit', '--allow-empty', '--message', 'Mine'),
      ['Do one', 'Mine'],
      /you have moved it/,
    ],
    ['makes the same file', (repo) => write(join(repo.path, 'two.txt'), 'mine'), ['Do one'], /edits to the same files/],
    ['undoes a checkpoint', (repo) => repo.git('reset', '--hard', 'HEAD~'), [], /you have moved it/],
    ['switches branch', (repo) => repo.git('checkout', '-b', 'side'), ['Do one'], /no longer checked out/],
    [
      'begins a merge',
      (repo) => write(join(repo.path, '.git/MERGE_HEAD'), repo.git('rev-parse', 'HEAD~')),
      ['Do one'],
      /middle of a merge/,
    ],
  ])('loses nothing when the user %s meanwhile, and the run completes', async (_, act, subjects, behind) => {
    const repo = autopilotRepo(world, { a: { execute: `${byTask({ two: gate('go') }, ':')}\n${WRITE}` } });
    const running = repo.run([task('one'), task('two', ['one'])]);
    await expect.poll(() => repo.subjects()).toEqual(['Do one']);
    act(repo);
    const mine = () => existsSync(join(repo.path, 'two.txt')) && read(repo.path, 'two.txt');
    const before = mine();
    world.open('go');
    const { result, exitCode } = await running;
    expect([exitCode, repo.subjects('main'), repo.subjects(result.branch), mine()]).toEqual([
      0,
      subjects,
      ['Do one', 'Do two'],
      before,
    ]);
    expect(result.user_branch_behind).toMatch(behind);
  });
});

test("a 5 MB diff lands, --branch leaves the checkout alone, and the repository's own checks have the last word", async () => {
  const repo = autopilotRepo(world, {
    a: { execute: 'yes "a line of text" | head -c 5000000 >big.txt' },
    config: { verify: ['test ! -f big.txt'], max_diff_lines: undefined },
  });
  const { result, exitCode } = await repo.run([task('big')], ['--branch']);
  expect([exitCode, result.status, statuses(result)]).toEqual([1, 'failed', { big: 'verified' }]);
  expect(result.reason).toContain('on the whole result');
  expect(world.prompt('b review big').length).toBeGreaterThan(5_000_000);
  expect([repo.subjects(), repo.subjects(result.branch), existsSync(join(repo.path, 'big.txt'))]).toEqual([
    [],
    ['Do big'],
    false,
  ]);
  await expect.poll(() => namesIn(join(world.home, 'trash'))).toEqual([]);
});
