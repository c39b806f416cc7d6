import { createHash } from 'node:crypto';
import { appendFileSync, readdirSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { autopilotRepo, byTask, task, WRITE } from './support/autopilot.ts';
import { quickRepo, SMALL } from './support/ideas.ts';
import {
  draft,
  firstTime,
  gate,
  inRound,
  negotiation,
  phase,
  position,
  say,
  synthesis,
  verdict,
} from './support/script.ts';
import { expectRefusal, read, useWorld, write } from './support/world.ts';

const world = useWorld();

const historyOf = (repo, run) =>
  read(repo.path, '.e3d-pilot/runs', run, 'history.jsonl')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));

const having = (entries, wanted) => entries.filter(({ type }) => type === wanted);
const originOf = async (repo, target, options?) => (await repo.json(['why', target], options)).origins[0];

function deleteDatabase() {
  const engine = join(world.home, 'engine');
  for (const name of readdirSync(engine).filter((name) => name.startsWith('temporal.db'))) rmSync(join(engine, name));
}

function commit(repo, file, text, message = 'By hand') {
  write(join(repo.path, file), text);
  repo.git('add', file);
  repo.git('commit', '--author', 'Ann <ann@example.com>', '-m', message);
}

/** What someone else has: no runs' histories, no job folders, no kept refs. */
function plainClone(repo, ...flags) {
  const options = { cwd: world.fresh('clone'), env: { E3D_PILOT_HOME: world.fresh('home') } };
  repo.git('clone', '--no-local', '--single-branch', ...flags, repo.path, options.cwd);
  return options;
}

/** The same, once the ledger has been committed. */
function cloneOf(repo, ...flags) {
  repo.git('add', '--all');
  repo.git('commit', '--allow-empty', '-m', 'Ledger');
  return plainClone(repo, ...flags);
}

describe('a line', () => {
  test("keeps a person's commit apart from ours in a squash made elsewhere", async () => {
    const repo = quickRepo(world, { config: SMALL });
    const { id, result } = await repo.implement();
    repo.git('checkout', result.branch);
    appendFileSync(join(repo.path, 'app.txt'), 'mine\n');
    repo.git('commit', '--author', 'Ann <ann@example.com>', '-m', 'A fix', 'app.txt');
    const pushed = repo.git('rev-parse', 'HEAD');
    repo.git('checkout', 'main');
    await repo.json(['ideas', 'request-changes', id, '--reason', 'More', '--implement']);
    repo.git('commit', '--allow-empty', '--date', '2020-01-01T00:00:00Z', '-m', 'Before the idea');
    expect(await originOf(repo, 'HEAD')).toMatchObject({ authorship: 'other', caveat: null });
    repo.git('reset', '--soft', 'HEAD^');
    repo.git('merge', '--squash', result.branch);
    repo.git('commit', '-m', 'Squashed');
    expect(await originOf(repo, 'app.txt:2')).toMatchObject({
      authorship: 'other',
      caveat: expect.stringContaining('sync'),
    });

    repo.git('commit', '--amend', '-m', repo.git('log', '--format=%B', `HEAD^..${result.branch}`));
    const unsynced = await repo.pilot(['why', 'app.txt'], plainClone(repo));
    expect(unsynced.stdout).toMatch(/wrote 0 of.*cannot tell who wrote 3 lines.*is a squash.*ideas sync/s);

    await repo.json(['ideas', 'sync']);
    repo.git('mv', 'app.txt', 'moved "é".txt');
    repo.git('commit', '-m', 'Move');
    appendFileSync(join(repo.path, 'moved "é".txt'), 'draft\n');
    expect((await repo.json(['why', '../moved "é".txt'], { cwd: join(repo.path, 'secrets') })).origins).toMatchObject([
      { lines: [[1, 1]], authorship: 'other' },
      { lines: [[2, 2]], authorship: 'produced', idea_id: id, tasks: [{ task: 'phase-1', provider: 'a' }] },
      { lines: [[3, 3]], authorship: 'observed', idea_id: id, tasks: [], source_commit: { author: 'Ann' } },
      { lines: [[4, 4]], authorship: 'produced', tasks: [{ task: 'revision' }] },
      { lines: [[5, 5]], authorship: 'uncommitted' },
    ]);
    expect(await repo.json(['why', 'moved "é".txt#L3-L99'])).toMatchObject({
      line: 3,
      last_line: 5,
      origins: [{ authorship: 'observed' }, { authorship: 'produced' }, { authorship: 'uncommitted' }],
    });
    const { observed } = await repo.json(['provenance', 'trace', id]);
    expect(observed.map(({ commit }) => commit)).toEqual([pushed, repo.git('rev-parse', 'HEAD^')]);
    expect(await originOf(repo, 'moved "é".txt:3', cloneOf(repo))).toMatchObject({ authorship: 'unknown' });

    rmSync(join(repo.path, '.e3d-pilot/runs', result.run_id, 'history.jsonl'));
    const elsewhere = { env: { E3D_PILOT_HOME: world.fresh('home') } };
    expect((await repo.pilot(['provenance', 'trace', id], elsewhere)).stdout).toMatch(/Cost: .*not counting 1 run/);

    write(join(repo.path, 'new.txt'), 'new\n');
    const refusals = [
      ['secrets/key.txt:9', /has 1 line, so there is no line 9/],
      ['moved "é".txt:4-2', /run backwards/],
      ['new.txt', /not tracked/],
      ['nowhere.txt:3', /neither a file nor a commit/],
      ['secrets', /neither a file nor a commit/],
    ];
    await Promise.all(
      refusals.map(async ([target, message]) => expectRefusal(await repo.pilot(['why', target]), message)),
    );
  });

  test('stays true when its run is coded again, and its lines and its repository move', async () => {
    const line = 'export const aLineLongEnoughForGitToFollow = "wherever it is moved";';
    const add = `case $E3D_PILOT_TASK in repair-1) echo mend >>app.txt;; *) echo '${line}' >>app.txt;; esac`;
    const checked = draft(phase(1, 'app.txt', 'runner:verify=grep -q export app.txt'));
    world.provider('a', { draft: checked, execute: firstTime('a', 'echo wrong >>app.txt', add) });
    world.provider('b', { review: verdict('blocked') });
    const repo = quickRepo(world, {
      config: { ...SMALL, max_repair_rounds: 1 },
      files: { 'app.txt': 'a first line\n'.repeat(20) },
    });
    const { id } = await repo.implement();
    world.provider('b');
    const { branch } = await repo.json(['ideas', 'repair-run', id, '--from-stage', 'execute']);
    repo.git('mv', 'app.txt', 'a $name.txt');
    repo.git('commit', '-m', 'Rename');
    repo.git('cherry-pick', branch);
    expect(await originOf(repo, 'HEAD')).toMatchObject({ authorship: 'produced', tasks: [] });
    repo.git('reset', '--keep', 'HEAD^');
    await repo.json(['ideas', 'approve-merge', id]);
    await repo.json(['ideas', 'merge', id]);

    expect((await originOf(repo, 'HEAD')).tasks).toMatchObject([{ task: 'phase-1', failed_attempts: 1 }]);
    expect((await repo.pilot(['why', 'a $name.txt:19-21'])).stdout).toMatch(
      /wrote 1 of the 3 lines of a \$name.txt:19-21.*\n21 .*a, phase-1.*why 'a \$name.txt:21'/s,
    );
    expect(await originOf(repo, 'a $name.txt:21', cloneOf(repo))).toMatchObject({
      authorship: 'produced',
      tasks: [{ task: 'phase-1' }],
    });
    write(join(repo.path, 'a $name.txt'), 'a first line\n'.repeat(20));
    repo.git('add', 'a $name.txt');
    commit(repo, 'other.txt', `  ${line}\n`);
    expect((await repo.pilot(['why', 'other.txt:1'])).stdout).toMatch(
      /Last changed by Ann, but perhaps only moved.*already in a \$name.txt.*Written by: a, phase-1/s,
    );

    const stats = await repo.json(['stats']);
    const moved = world.fresh('moved');
    renameSync(repo.path, moved);
    expect(await world.json(['stats'], { cwd: moved })).toEqual(stats);
  });
});

describe('the exporter', () => {
  test('covers a stopped autopilot run, a crash and a lost database, and says nothing twice', async () => {
    const repo = autopilotRepo(world, {
      a: {
        execute: byTask({
          one: firstTime('one', 'ln -s app.txt link', WRITE),
          two: `${gate('two')}; ${WRITE}`,
          three: `${gate('three')}; ${WRITE}`,
        }),
      },
    });
    const tasks = [task('one'), task('two', ['one']), task('three', ['two'])];
    await repo.run(tasks, ['--detach']);
    await world.started('a execute two');
    const { run_id } = (await repo.command(['stop'])).result;
    const stopped = historyOf(repo, run_id);
    expect(having(stopped, 'signal')).toMatchObject([{ signal: 'stop' }]);
    expect(having(stopped, 'call').at(-1)).toMatchObject({ task: 'two', outcome: 'interrupted' });
    expect(having(stopped, 'check').slice(0, 3)).toMatchObject([
      { check: 'guard', task: 'one', attempt: 1, passed: false, reason: expect.stringContaining('symlink') },
      { check: 'guard', attempt: 2, passed: true },
      { check: 'verification', passed: true, commands: [{ command: 'test -f one.txt' }] },
    ]);

    world.open('two');
    await repo.command(['resume', '--detach']);
    await world.started('a execute three');
    await world.kill('worker');
    await world.json(['engine', 'start']);
    await expect.poll(() => having(historyOf(repo, run_id), 'check').some(({ task }) => task === 'two')).toBe(true);
    await world.kill('worker', 'server');
    deleteDatabase();
    world.open('three');
    expect((await repo.pilot(['jobs', 'attach', run_id])).exitCode).toBe(0);

    const entries = historyOf(repo, run_id);
    await expect.poll(() => readdirSync(join(world.home, 'engine/unexported'))).toEqual([]);
    const gists = entries.map((entry) => JSON.stringify({ ...entry, at: 0 }));
    expect(new Set(gists).size).toBe(gists.length);
    expect(having(entries, 'ending').map(({ state }) => state)).toEqual(['cancelled', 'succeeded']);
    expect(having(entries, 'execution').filter(({ parent }) => parent === run_id)).toHaveLength(3);
    expect(await repo.json(['why', 'one.txt:1'])).toMatchObject({
      origins: [
        { authorship: 'produced', idea_id: null, tasks: [{ provider: 'a', failed_attempts: 1, reviewers: ['b'] }] },
      ],
      runs: [{ kind: 'autopilot', state: 'succeeded', usage: { calls: world.calls().length } }],
    });
    expect((await repo.pilot(['why', 'one.txt:1'], cloneOf(repo))).stdout).toMatch(
      /Only its message says so.*Task one\n.*coder is not recorded/s,
    );

    repo.git('reset', '--soft', 'HEAD~2');
    write(join(repo.path, 'three.txt'), 'three\nand mine\n');
    repo.git('commit', '--all', '--reuse-message', 'ORIG_HEAD^');
    expect((await repo.json(['why', 'three.txt'])).origins).toMatchObject([
      { lines: [[1, 1]], authorship: 'produced', tasks: [{ task: 'three' }] },
      { lines: [[2, 2]], authorship: 'unknown' },
    ]);
  });

  test('records a cancelled run, and a signal that was refused', async () => {
    world.provider('a', { draft: gate('never') });
    const repo = world.repo();
    const id = await repo.propose();
    const signal = await repo.json(['ideas', 'approve', id, '--print-signal']);
    await world.temporal(
      'signal',
      '--workflow-id',
      signal.workflow_id,
      '--name',
      'approve',
      '--input',
      '{"actor":"x"}',
    );
    const { job_id } = await repo.json(['ideas', 'approve', id, '--implement', '--detach']);
    await world.started('a draft');
    await repo.pilot(['jobs', 'cancel', job_id]);
    expect(await repo.json(['provenance', 'trace', id])).toMatchObject({
      signals: [
        { accepted: false, actor: null },
        { accepted: true, actor: 'you@example.com' },
      ],
      failure: [{ stage: 'draft', nearest_prior_context: { relation: 'decided:implementation_approved' } }],
      runs: [{ state: 'cancelled', calls: [{ outcome: 'interrupted' }] }],
    });
    expect(
      having(historyOf(repo, job_id), 'signal')
        .map((entry) => entry.signal)
        .sort(),
    ).toEqual(['approve', 'cancel']);
  });
});

// Last, since it leaves no engine.
test('an idea is told from a line back to its debate, after a squash, without the engine, and in a clone', async () => {
  const phases = [phase(1, 'app.txt'), phase(2, 'app.txt', 'pilot:touches=two.txt')];
  world.provider('a', {
    draft: firstTime('draft', draft(phase(1, 'app.txt')), draft(...phases)),
    execute: `echo "$E3D_PILOT_TASK" >>app.txt; [ "$E3D_PILOT_TASK" = phase-1 ] || echo two >two.txt`,
    synthesis: synthesis('Do it.', 'majority', 'c fears the cost'),
  });
  const objection = '---OBJECTIONS---\n- severity: blocker\n  what_goes_wrong: Nothing tests it\n';
  world.provider('b', {
    negotiate: firstTime(
      'b',
      say(`${objection}---STATUS---\nstatus: revise\nreason: untested`),
      negotiation('approved'),
    ),
    debate: inRound(1, position('Wait.', 'revise'), `echo "CHANGED: a is right"\n${position('Use SQLite.')}`),
  });
  world.provider('c', { review: firstTime('c', 'exit 1', verdict('approved', 'tidy')) });
  const repo = world.repo({ files: { 'app.txt': 'one\n\n\n\nfive\n' } });
  const id = await repo.propose('Add steps');
  const link = ['--repo', repo.path, '--idea', id, '--out-dir', join(repo.path, '.e3d-pilot/debates')];
  await world.json(['debate', 'Should we?', '--providers', 'a,b,c', '--synthesizer', 'a', ...link]);
  const started = await repo.ideas(['approve', id, '--implement', '--actor', 'bea', '--note', 'Go']);
  const run = started.result.run_id;
  await repo.json(['ideas', 'resume', id, '--actor', 'cy']);
  commit(repo, 'app.txt', 'zero\none\n\n\n\nfive\n');
  await repo.json(['ideas', 'approve-merge', id, '--actor', 'dee']);
  const { merge_sha } = await repo.json(['ideas', 'merge', id]);
  await world.kill('worker', 'server');
  deleteDatabase();
  rmSync(join(world.home, 'jobs'), { recursive: true });
  await repo.json(['ideas', 'outcome', id, '--metric', 'kept=true']);
  await repo.json(['ideas', 'defect', id, 'Off by one', '--found-by', 'ci']);

  const trace = await repo.json(['provenance', 'trace', id]);
  const implementation = trace.runs.find(({ run_id }) => run_id === run);
  expect(trace.usage.calls).toBe(world.calls().length);
  expect(implementation.calls.find(({ call }) => call === 'task-phase-2.1')).toMatchObject({
    provider: 'a',
    outcome: 'answered',
    attempts: 1,
    usage: { calls: 1, unknown_price_calls: 1 },
    prompt_sha256: createHash('sha256').update(world.prompt('a execute phase-2')).digest('hex'),
  });
  expect(implementation.calls.find(({ asked, stage }) => asked === 'c' && stage === 'review')).toMatchObject({
    attempts: 2,
    approved: true,
  });
  expect(implementation.signals).toMatchObject([
    { signal: 'approve', actor: 'bea', accepted: true },
    { signal: 'resume', actor: 'cy', accepted: true },
  ]);
  expect(implementation.checks.filter(({ task }) => task === null)).toMatchObject([
    { check: 'guard', passed: true },
    { check: 'verification', passed: true, commands: [{ command: 'test -f app.txt', exit_status: 0 }] },
  ]);
  expect(having(historyOf(repo, run), 'ending').map(({ state }) => state)).toEqual(['paused', 'succeeded']);
  expect([trace.observed, trace.produced.at(-1).commit]).toEqual([[], merge_sha]);

  const { stdout } = await repo.pilot(['why', 'app.txt:8']);
  for (const fact of [
    /^app\.txt:8 {2}phase-2\n\nWritten by e3d-pilot, with a\./,
    `Commit ${merge_sha.slice(0, 12)}`,
    /Task phase-2: Step 2\n.*Coded by a, at the first attempt.*\n.*The spec says: Do it\./,
    'b, round 1 [blocker]: Nothing tests it',
    'bea approved the implementation: Go',
    'dee approved the merge at',
    'c approved: tidy',
    'Dissent: c fears the cost',
    `Cost: ${world.calls().length} calls`,
    'kept=true',
    'Off by one',
  ])
    expect(stdout).toMatch(fact);
  expect((await repo.pilot(['why', 'app.txt:1'])).stdout).toMatch(/Not written by e3d-pilot.*Git names Ann/);
  expect((await repo.pilot(['why', 'app.txt'])).stdout).toMatch(/wrote 2 of the 8 lines.*\n7 .*a, phase-1/s);
  expect((await originOf(repo, merge_sha.slice(0, 8))).tasks).toMatchObject([{ task: 'phase-1' }, { task: 'phase-2' }]);

  const { models, debates } = await repo.json(['stats', '--repo', '.']);
  expect(models).toMatchObject([
    { provider: 'a', tasks_passed_first: { count: 2, of: 2, rate: null }, defects_missed: { of: 0 } },
    { provider: 'b', objections_changed_spec: { count: 1, of: 1 }, debates_moved: { count: 1, of: 1 } },
    { provider: 'c', failed_attempts: { count: 1, of: 4 }, defects_missed: { count: 1, of: 1 } },
  ]);
  expect(debates).toMatchObject({ any_seat_moved: { count: 1, of: 1 }, most_seats_moved: { count: 0, of: 1 } });
  expect((await repo.pilot(['stats'])).stdout).toContain('* too few to tell');
  expect((await repo.json(['provenance', 'agreement'])).by_provider_pair).toEqual({
    'a|b': { agree: 1, disagree: 1, agreement_rate: 0.5 },
    'b|c': { agree: 1, disagree: 0, agreement_rate: 1 },
  });
  expect(await repo.json(['provenance', 'export'])).toMatchObject({
    orphan_nodes: 0,
    nodes_by_type: { debate: 1, spec: 1, run: 1, task: 2, model_call: world.calls().length - 1 },
  });

  const clone = cloneOf(repo);
  const far = await repo.json(['why', 'two.txt:1'], clone);
  expect(far).toMatchObject({
    origins: [{ authorship: 'produced', caveat: null, tasks: [{ task: 'phase-2', provider: 'a' }] }],
    ideas: [{ usage: null, debates: [{ dissent: expect.stringContaining('c fears') }] }],
    runs: [{ objections: [{ changed_spec: true }], reviews: [{ provider: 'b' }, { provider: 'c' }] }],
  });
  expect((await repo.pilot(['why', 'app.txt:8'], clone)).stdout).toMatch(
    /To tell which task wrote it, fetch \w{40}.*It may come from.*phase-1.*phase-2.*Cost: not recorded/s,
  );
  expect(await originOf(repo, 'two.txt:1', cloneOf(repo, '--depth', '1'))).toMatchObject({
    authorship: 'unknown',
    caveat: expect.stringContaining('shallow'),
  });
});
