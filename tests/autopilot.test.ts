import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { APPROVE, autopilotRepo, byTask, planReply, statuses, task, WRITE } from './support/autopilot.ts';
import { firstTime, gate, say, verdict } from './support/script.ts';
import { read, useWorld, write } from './support/world.ts';

const world = useWorld();
const coderCalls = () => world.calls().filter((call) => call.includes('execute'));
const GOAL = ['run', 'Write the files', '--model', 'a', '--reviewer', 'b'];

describe('a goal', () => {
  test('is scouted, planned, coded and reviewed into one commit for each task', async () => {
    const repo = autopilotRepo(world, {
      a: { plan: firstTime('plan', planReply(task('one', ['nope'])), planReply(task('two', ['one']), task('one'))) },
      files: { Makefile: 'test:\n\ttest -f one.txt -a -f two.txt\n' },
    });
    const { result, exitCode } = await repo.command(GOAL);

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
    await repo.run([task('one', [], { verificationCommand: 'false', description: 'Goal A' })]);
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
    const { result } = await repo.run([shared('x'), shared('y'), shared('z')]);
    expect([result.tasks.map(({ retries }) => retries), read(repo.path, 'app.txt')]).toEqual([
      [0, 0, 0],
      'one\nx\ny\nz\n',
    ]);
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
      task('t4', ['t3'], needsDep),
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

  test.each([
    ['a protected file', 'echo x >>secrets/key.txt', /protected paths/],
    ["another task's file", 'echo x >other.txt', /other\.txt, which is reserved by task other/],
    ['many unplanned files', 'touch 1 2 3 4', /did not reserve \(1, 2, 3, 4\)/],
    ['a symlink', 'ln -s /etc/hostname link', /symlink/],
    ['too many lines', 'seq 300 >>one.txt; git commit -qam mine; true', /301 lines/],
    ['a 5 MB binary', 'head -c 5000000 /dev/zero >one.txt', /5000 lines/],
  ])('that changes %s never lands', async (_, misdeed, reason) => {
    const repo = autopilotRepo(world, { a: { execute: byTask({ one: `${WRITE}; ${misdeed}` }) }, config: {} });
    const { result } = await repo.run([task('one'), task('other')]);
    expect(result.tasks[0]).toMatchObject({ status: 'failed', retries: 3, lastError: expect.stringMatching(reason) });
    expect([repo.subjects(), world.calls().includes('b review one')]).toEqual([['Do other'], false]);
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

  test('is not what one more free file makes it', async () => {
    const repo = autopilotRepo(world, { a: { execute: `${WRITE}; echo x >>app.txt` } });
    expect((await repo.run([task('one')])).result.tasks).toMatchObject([
      { status: 'verified', retries: 0, filesToTouch: ['one.txt', 'app.txt'] },
    ]);
    expect(world.prompt('b review one')).toContain('not planned for it: app.txt');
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
  test('is left alone with --branch', async () => {
    const repo = autopilotRepo(world);
    const { result } = await repo.run([task('one')], ['--branch']);
    expect([repo.subjects(), repo.subjects(result.branch), repo.git('status', '--porcelain')]).toEqual([
      [],
      ['Do one'],
      '',
    ]);
  });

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
    ['edits another file', (repo) => write(join(repo.path, 'app.txt'), 'mine'), ['Do one', 'Do two'], null],
  ])('loses nothing when the user %s meanwhile, and the run completes', async (_, act, subjects, behind) => {
    const repo = autopilotRepo(world, { a: { execute: `${byTask({ two: gate('go') }, ':')}\n${WRITE}` } });
    const running = repo.run([task('one'), task('two', ['one'])]);
    await expect.poll(() => repo.subjects()).toEqual(['Do one']);
    act(repo);
    const mine = () =>
      ['app.txt', 'two.txt'].filter((name) => existsSync(join(repo.path, name)) && read(repo.path, name) === 'mine');
    const before = mine();
    world.open('go');
    const { result, exitCode } = await running;
    expect([exitCode, repo.subjects('main'), repo.subjects(result.branch), mine()]).toEqual([
      0,
      subjects,
      ['Do one', 'Do two'],
      before,
    ]);
    expect(result.user_branch_behind).toEqual(behind && expect.stringMatching(behind));
  });
});

test("the run fails when the repository's own checks fail on the whole result", async () => {
  const repo = autopilotRepo(world, { config: { verify: ['test ! -f one.txt'] } });
  const { result, exitCode } = await repo.run([task('one')]);
  expect([exitCode, result.status, statuses(result)]).toEqual([1, 'failed', { one: 'verified' }]);
  expect(result.reason).toContain('on the whole result');
});

test('a 5 MB diff completes, and 20 runs of mixed outcome leave no worktree', async () => {
  const repo = autopilotRepo(world, {
    a: { execute: byTask({ big: 'yes "a line of text" | head -c 5000000 >big.txt' }) },
  });
  expect((await repo.run([task('big')])).exitCode).toBe(0);
  expect(world.prompt('b review big').length).toBeGreaterThan(5_000_000);
  for (let index = 0; index < 19; index++) {
    const passes = index % 2 === 0;
    const { result } = await repo.run([task(`t${index}`, [], { verificationCommand: String(passes) })], [], {
      env: { E3D_AUTOPILOT_ATTEMPTS: '1' },
    });
    expect(result.saved_refs.map((ref) => repo.git('show', `${ref}:t${index}.txt`))).toEqual(
      passes ? [] : [`t${index}`],
    );
  }
  expect([readdirSync(join(world.home, 'worktrees')), readdirSync(join(repo.path, '.git/worktrees'))]).toEqual([
    [],
    [],
  ]);
  await expect.poll(() => readdirSync(join(world.home, 'trash'))).toEqual([]);
});
