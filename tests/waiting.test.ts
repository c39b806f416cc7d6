import { existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { candidate, ideation, research } from './support/discovery.ts';
import { addEvent, quickRepo, SMALL } from './support/ideas.ts';
import { draft, firstTime, gate, negotiation, phase, say, spec, verdict } from './support/script.ts';
import { CONFIG, expectRefusal, read, useWorld, write } from './support/world.ts';

const world = useWorld();

const OBJECTS = say(`---OBJECTIONS---
1. **Severity:** Blocker
   **What goes wrong:** it loses data
   when the disk is full
   where: Phase 1
   fix: write a copy first
- severity: whatever
  what_goes_wrong: a typo
---STATUS---
status: revise
reason: unsafe`);

const unless = (text, otherwise, then) => `if grep -q '${text}' "$1"; then\n${then}\nelse\n${otherwise}\nfi`;

/** The calls that `action` adds, in alphabetical order. */
async function callsOf(action) {
  const before = world.calls().length;
  const run = await action();
  return { ...run, calls: world.calls().slice(before).sort() };
}

const configure = (repo, changes) =>
  write(join(repo.path, '.e3d-pilot/config.json'), JSON.stringify({ ...CONFIG, ...changes }));

const REST = ['a execute phase-1', 'b review', 'c review'];

describe('a run', () => {
  test('answers objections, a failed verification and a block, each judged anew, and can repeat only its publishing', async () => {
    world.provider('a', {
      draft: firstTime(
        'a',
        draft(phase(1, 'app.txt')),
        draft(phase(1, 'app.txt').replace('Step 1', '=1+1'), 'Copy first.'),
      ),
      execute: 'echo $E3D_PILOT_TASK >>app.txt',
    });
    world.provider('b', { negotiate: firstTime('b', OBJECTS, negotiation('approved')) });
    const judge = unless('^+repair-2', verdict('blocked', 'it leaks memory'), verdict('approved'));
    world.provider('c', { review: `${gate('review')}\n${judge}` });
    const repo = quickRepo(world, {
      config: { verify: ['grep repair app.txt || { echo "no mending here"; false; }'] },
    });
    const id = repo.propose('A change', { summary: 'Build it.\n## How it was checked\n```' });
    const running = repo.ideas(['approve', id, '--implement']);
    await world.started('c review');
    const branch = `e3d-pilot/${repo.events().at(-1).run_id}`;
    repo.git('branch', `${branch}/in-the-way`);
    world.open('review');
    const { result } = await running;
    expect(result).toMatchObject({ status: 'failed', stage: 'publish' });
    repo.git('branch', '-D', `${branch}/in-the-way`);
    expect(await callsOf(() => repo.ideas(['repair-run', id]))).toMatchObject({ calls: [], result: { branch } });

    expect([repo.status(id), repo.git('show', `${branch}:app.txt`)]).toEqual([
      'implemented',
      'one\nphase-1\nrepair-1\nrepair-2',
    ]);
    expect(world.prompt('a execute repair-1')).toMatch(/\nno mending here/);
    expect(world.prompt('a execute repair-2')).toContain('it leaks memory');
    expect(world.calls().filter((call) => call.endsWith('review'))).toHaveLength(4);
    expect(world.calls().filter((call) => /draft|negotiate/.test(call))).toHaveLength(6);
    expect(world.prompt('a draft')).toContain('it loses data');
    expect(world.prompt('a negotiate')).toContain('\n+Copy first.');
    const records = read(result.run_dir, 'negotiation-objections.jsonl')
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
    expect(records).toMatchObject([
      { schema_version: '1', round: 1, provider: 'a', status: 'approved', changed: false, objections: [] },
      {
        provider: 'b',
        status: 'revise',
        changed: true,
        lines_added: 2,
        objections: [
          {
            severity: 'blocker',
            what_goes_wrong: 'it loses data when the disk is full',
            where: 'Phase 1',
            fix: 'write a copy first',
          },
          { severity: 'unrated', what_goes_wrong: 'a typo' },
        ],
      },
      { round: 2, spec_before_sha: records[1].spec_after_sha },
      { round: 2, spec_before_sha: records[1].spec_after_sha },
    ]);
    expect(read(result.run_dir, 'publish-summary.md')).toMatch(
      /\n> ## How it was checked\n> ```\n\n.*Round 1, b: \[blocker] it loses data/s,
    );
    expect(read(result.run_dir, 'e3d-code-state/manifest.tsv')).toContain("\t'=1+1\t");
    expect(read(repo.ledger)).toContain('pipeline_signal: negotiate_objections count=2 blockers=1');
  });

  test('waits in a deadlock, and goes on from guidance or an edited spec with nothing redone', async () => {
    const env = { NEGOTIATE_MAX_ROUNDS: '1' };
    world.provider('b', { negotiate: unless('By hand', OBJECTS, negotiation('approved')) });
    const repo = quickRepo(world);
    const { id, result, exitCode } = await repo.implement({ env });
    expect(exitCode).toBe(1);
    expect(result).toMatchObject({ status: 'waiting', waiting: { for: 'agreement', before: 'negotiate' } });
    expect((await repo.pilot(['ideas', 'show', id])).stdout).toMatch(/implementing.*b: \[blocker\] it loses data/s);
    expect(read(result.run_dir, 'paused-before.txt')).toMatch(/^negotiate\t/);
    expectRefusal(await repo.pilot(['ideas', 'implement', id]), /waits for you/);

    const guided = await callsOf(() =>
      repo.ideas(['resume', id, '--guidance', 'A full disk is out of scope.'], { env }),
    );
    expect(guided.calls).toEqual(['a draft', 'a negotiate', 'b negotiate']);
    expect([world.prompt('a draft'), world.prompt('b negotiate')]).toEqual(
      Array(2).fill(expect.stringContaining('A full disk is out of scope.')),
    );

    const file = guided.result.waiting.spec_file;
    write(file, spec(phase(1, 'secrets/key.txt')));
    expectRefusal(await repo.pilot(['ideas', 'resume', id]), /spec-draft.md cannot be run.*protected path/);
    write(file, spec(phase(1, 'app.txt'), 'x'.repeat(500_000)));
    expectRefusal(await repo.pilot(['ideas', 'resume', id]), /cannot be run: it is over 500000 characters/);
    write(file, `\ufeff\x1b[32m${spec(phase(1, 'app.txt'), 'By hand, café.\0').replaceAll('\n', '\r\n')}`);
    const edited = await callsOf(() => repo.ideas(['resume', id], { env }));
    expect(edited.calls).toEqual(['a negotiate', 'b negotiate', ...REST].sort());
    expect(edited.result).toMatchObject({ status: 'succeeded', run_id: result.run_id });
    expect(read(result.run_dir, 'spec-final.md')).toBe(`${spec(phase(1, 'app.txt'), 'By hand, café.')}\n`);
    expect(existsSync(join(result.run_dir, 'paused-before.txt'))).toBe(false);
  });
});

describe('a reviewer without a verdict', () => {
  test('is never taken to approve, and only such a one is asked again', async () => {
    const repo = quickRepo(world, { config: { providers: { ...CONFIG.providers, review: ['a', 'b', 'c', 'd'] } } });
    world.provider('b', { negotiate: say('Sure.') });
    world.provider('c', { review: say('Looks fine.') });
    world.provider('d', { review: `${verdict('approved')}\nexit 1` });
    const { id, result } = await repo.implement();
    expect(result).toMatchObject({ gate: 'negotiator-unavailable', waiting: { for: 'verdict' } });

    world.provider('b', { review: verdict('lgtm') });
    const run = await callsOf(() => repo.ideas(['resume', id]));
    expect([...new Set(run.calls)]).toEqual(['a review', 'b negotiate', ...REST, 'd review'].sort());
    expect(run).toMatchObject({
      exitCode: 1,
      stderr: expect.stringMatching(/b gave no verdict.*c gave no.*d gave no/),
    });
    expect([run.result.gate, repo.branches()]).toEqual(['reviewer-unavailable-blocked', []]);
    for (const name of ['b', 'd']) world.provider(name);
    world.provider('c', { check: 'echo "its login has expired" >&2; exit 2' });
    expectRefusal(await repo.pilot(['ideas', 'resume', id]), /"c" is not available: its login has expired/);
    world.provider('c', { review: `grep -q changed app.txt || exit 1\n${verdict('approved')}` });
    expect(await callsOf(() => repo.ideas(['resume', id]))).toMatchObject({
      exitCode: 0,
      calls: ['b review', 'c review', 'd review'],
    });
  });
});

describe('repair', () => {
  test('is bounded, and a block stands however the run is taken up again', async () => {
    world.provider('c', { review: firstTime('c', verdict('blocked', 'wrong'), verdict('approved')) });
    world.provider('a', { execute: '[ $E3D_PILOT_TASK != phase-1 ] || echo x >>app.txt' });
    const repo = quickRepo(world, { config: { max_repair_rounds: 1 } });
    const { id, result } = await repo.implement();
    expect(result).toMatchObject({
      gate: 'reviewer-verdict-blocked',
      failure: { reason: expect.stringContaining('c: wrong') },
    });
    expectRefusal(await repo.pilot(['ideas', 'repair-run', id]), /stopped at review.*--from-stage review/);
    expectRefusal(await repo.pilot(['ideas', 'resume', id]), /no run that waits.*repair-run/);
    configure(repo, { providers: { ...CONFIG.providers, review: ['b'] }, max_repair_rounds: 1 });
    const again = await callsOf(() => repo.ideas(['repair-run', id, '--from-stage', 'review']));
    expect(again).toMatchObject({
      exitCode: 1,
      calls: ['a execute repair-2'],
      stderr: expect.stringContaining('c: wrong'),
    });
    expect(again.stderr).not.toContain('Draft');
    configure(repo, {});
    expect([repo.status(id), repo.branches()]).toEqual(['implementation_failed', []]);

    world.provider('a');
    const recoded = await callsOf(() => repo.ideas(['repair-run', id, '--from-stage', 'execute']));
    expect(recoded).toMatchObject({ exitCode: 0, calls: REST });
    expect(repo.git('show', `${recoded.result.branch}:app.txt`)).toBe('one\nchanged');
  });

  test('passes the guards, whose stop no later stage and no looser config can get round', async () => {
    world.provider('a', { execute: 'case $E3D_PILOT_TASK in phase-1) echo x >>app.txt;; *) seq 200 >>app.txt;; esac' });
    world.provider('c', { review: verdict('blocked') });
    const repo = quickRepo(world);
    const { id, result } = await repo.implement();
    expect(result.gate).toBe('diff-ceiling-exceeded');
    configure(repo, { max_diff_lines: 9999 });
    for (const stage of ['review', 'publish'])
      expectRefusal(await repo.pilot(['ideas', 'repair-run', id, '--from-stage', stage]), /stopped at execute/);
    const again = await repo.ideas(['repair-run', id, '--run-id', result.run_id, '--from-stage', 'execute']);
    expect([again.result.gate, repo.branches()]).toEqual(['diff-ceiling-exceeded', []]);
  });
});

describe('--stop-before', () => {
  test('shows the plan before any code is written, and resumes only what was seen', async () => {
    world.provider('a', { draft: draft(phase(1, 'app.txt', 'runner:verify=true', 'runner:model=b:big')) });
    const repo = quickRepo(world);
    const { id, result, exitCode } = await repo.implement({ flags: ['--stop-before', 'execute'] });
    expect([exitCode, world.calls().length, repo.status(id)]).toEqual([0, 3, 'implementing']);
    const plan = await repo.json(['ideas', 'plan', id.slice(0, 9)]);
    expect(plan).toMatchObject({
      paused_before: 'execute',
      agreed: true,
      phases: [{ phase: 1, provider: 'b', model: 'big', touches: ['app.txt'], verify: ['true'] }],
    });

    write(result.waiting.spec_file, spec(phase(1, 'app.txt')));
    expectRefusal(await repo.pilot(['ideas', 'resume', id, '--spec-digest', plan.spec_sha256]), /not what you saw/);
    const paused = write(join(repo.path, '.e3d-pilot/paused'), '');
    expectRefusal(await repo.pilot(['ideas', 'resume', id]), /repository is paused/);
    rmSync(paused);

    // Committing the ledger does not move the base. The negotiators do not pass the edit, so the person sees the new spec.
    repo.git('add', '.e3d-pilot');
    repo.git('commit', '-m', 'Ledger');
    world.provider('a');
    world.provider('b', { negotiate: firstTime('b', OBJECTS, negotiation('approved')) });
    expect((await repo.json(['ideas', 'resume', id])).waiting).toMatchObject({ for: 'go-ahead', before: 'execute' });

    write(join(repo.path, 'other.txt'), 'x');
    repo.git('add', 'other.txt');
    repo.git('commit', '-m', 'Other work');
    expectRefusal(await repo.pilot(['ideas', 'resume', id]), /main has moved.*--keep-base/);
    // The paused file stops a run that is under way in the same manner.
    world.provider('c', { review: `${gate('review')}\n${verdict('approved')}` });
    const coding = callsOf(() => repo.ideas(['resume', id, '--keep-base']));
    await world.started('c review');
    write(paused, '');
    world.open('review');
    expect(await coding).toMatchObject({ calls: REST, result: { waiting: { for: 'go-ahead', before: 'publish' } } });
    expect(repo.branches()).toEqual([]);
    rmSync(paused);
    const both = await Promise.all([1, 2].map(() => repo.ideas(['resume', id, '--keep-base'])));
    expect(both.map(({ result }) => result?.status)).toContain('succeeded');
    expect(repo.events().filter(({ event }) => event === 'implementation_completed')).toHaveLength(1);
  });

  test('can be cancelled, and the approval then taken back', async () => {
    const repo = quickRepo(world);
    const { id, result } = await repo.implement({ flags: ['--stop-before', 'negotiate'] });
    expect(world.calls()).toEqual(['a draft']);
    expectRefusal(await repo.pilot(['ideas', 'revoke', id]), /it is implementing/);
    await repo.json(['ideas', 'cancel-paused', id, '--reason', 'too broad']);
    expect(repo.events().at(-1)).toMatchObject({ event: 'implementation_failed', note: 'too broad' });
    expectRefusal(await repo.pilot(['ideas', 'resume', id]), /no run that waits/);

    const second = await repo.json(['ideas', 'implement', id, '--stop-before', 'negotiate']);
    expect(world.prompt('a draft')).toContain('too broad');
    expect(await world.json(['jobs', 'cancel', second.run_id])).toMatchObject({ state: 'cancelled' });
    expect(await repo.json(['ideas', 'revoke', id])).toMatchObject({ status: 'proposed' });
    expectRefusal(await repo.pilot(['ideas', 'implement', id]), /Approve it first/);
    expectRefusal(
      await repo.pilot(['ideas', 'repair-run', id, '--run-id', result.run_id, '--from-stage', 'draft']),
      /no approval/,
    );
    expectRefusal(
      await repo.pilot(['ideas', 'approve', id, '--implement', '--stop-before', 'draft']),
      /Use one of: negotiate/,
    );
  });
});

describe('implement-approved', () => {
  test('builds what was approved here, goes on after a failure, and skips what a commit brought in', async () => {
    world.provider('a', { draft: unless('idea: Bad', draft(phase(1, 'app.txt')), 'exit 1') });
    const config = { ...SMALL, live_verify: { command: 'e3d-agent' } };
    const repo = quickRepo(world, { config, files: { 'README.md': 'This calls the paid E3D API.' } });
    const [bad, good, pulled, waiting] = ['Bad', 'Good', 'Pulled', 'Waiting'].map((title) => repo.propose(title));
    for (const id of [bad, good]) await repo.json(['ideas', 'approve', id]);
    const { approval_digest } = await repo.json(['ideas', 'show', pulled]);
    addEvent(repo, pulled, 'implementation_approved', { approval_digest });

    const paused = write(join(repo.path, '.e3d-pilot/paused'), '');
    expect(await repo.ideas(['implement-approved'])).toMatchObject({
      exitCode: 0,
      result: [],
      stderr: expect.stringContaining('is paused'),
    });
    rmSync(paused);

    // live_verify runs only where the docs name a paid E3D API and e3d-agent is there.
    const prepare = async (at, id) => (await at.ideas(['approve', id, '--implement', '--print-signal'])).stderr;
    expect(await prepare(repo, waiting)).toContain('live_verify is skipped: e3d-agent is not on PATH');
    write(join(world.bin, 'e3d-agent'), '#!/bin/sh\nexit 0', 0o755);
    const plain = quickRepo(world, { config });
    expect(await prepare(plain, plain.propose())).toContain('the docs name no E3D paid API');

    const { result, exitCode } = await repo.ideas(['implement-approved']);
    expect([exitCode, result.length]).toEqual([1, 3]);
    expect(Object.fromEntries(result.map((item) => [item.idea_id, item]))).toMatchObject({
      [bad]: { state: 'failed' },
      [good]: { state: 'succeeded', result: { verification: [{}, { command: 'e3d-agent', exit_status: 0 }] } },
      [pulled]: { state: 'skipped' },
    });
    addEvent(repo, good, 'changes_requested', { note: 'Add a back door' });
    expect((await repo.pilot(['ideas', 'implement-approved'])).stdout).toMatch(
      `${good}  skipped  Its change request is not signed`,
    );
    expect(world.calls().filter((call) => call.includes('execute'))).toHaveLength(1);
  });

  test('takes up a run that met a daily cap at any stage, and buys nothing twice', async () => {
    world.provider('a', {
      draft: draft(phase(1, 'app.txt'), phase(2, 'app.txt')),
      execute: 'echo $E3D_PILOT_TASK >>app.txt',
    });
    const repo = quickRepo(world, { config: { providers: { draft: 'a', negotiate: ['b'], review: ['c'] } } });
    const { calls: used } = (await world.json(['status'])).cost.today;
    const upTo = (calls) => ({ env: { E3D_PILOT_DAILY_CALLS: String(used + calls), NEGOTIATE_MAX_ROUNDS: '2' } });
    const goOn = async (calls) => (await repo.ideas(['implement-approved'], upTo(calls))).result[0];

    // The calls that another job makes meanwhile leave this one no room for its second draft.
    world.provider('b', { negotiate: firstTime('b', `${gate('go')}\n${OBJECTS}`, negotiation('approved')) });
    const running = repo.implement(upTo(4));
    await world.started('b negotiate');
    await world.json(['debate', 'Q?', '--providers', 'a,c', '--rounds', '1']);
    world.open('go');
    const { id, result } = await running;
    expect(result).toMatchObject({ status: 'waiting', waiting: { for: 'budget', before: 'draft' } });
    expect(await goOn(5)).toMatchObject({ state: 'skipped', reason: expect.stringContaining("the day's cap") });
    expect((await goOn(8)).result.waiting).toMatchObject({ for: 'budget', before: 'execute' });
    // The first phase is paid for, so guidance does not send the run back to its draft.
    expect((await repo.ideas(['resume', id, '--guidance', 'Be brief.'], upTo(9))).result.waiting).toMatchObject({
      for: 'budget',
      before: 'review',
    });
    expect(await goOn(10)).toMatchObject({ state: 'succeeded', job_id: result.run_id });
    expect(repo.git('show', `${repo.branches()[0]}:app.txt`)).toBe('one\nphase-1\nphase-2');
    expect(world.calls()).toHaveLength(10);
    expect(JSON.parse(read(world.home, 'jobs', result.run_id, 'input.json')).lastRound).toBe(2);
  });
});

test("`run` does one stage at a time in the discovery run's folder, and its exit status names the gate", async () => {
  const front = { discover: research('a'), ideate: ideation('candidate-1', candidate(1, 'Streaks')) };
  world.provider('a', { ...front, execute: 'echo x >>secrets/key.txt' });
  world.provider('b', { negotiate: firstTime('b', OBJECTS, negotiation('approved')) });
  const repo = quickRepo(world, {
    config: {
      providers: { draft: 'a', negotiate: ['b'], review: ['c'] },
      max_repair_rounds: 0,
      verify: ['test -e "$SHARED/passes"'],
    },
  });
  const run = (stage) => repo.pilot(['run', '--stage', stage], { env: { NEGOTIATE_MAX_ROUNDS: '1' } });
  const exits = async (...stages) => {
    const codes = [];
    for (const stage of stages) codes.push((await run(stage)).exitCode);
    return codes;
  };
  repo.git('branch', 'private-plan');
  const { idea_id, run_dir } = await repo.json(['run', '--stage', 'all']);
  await repo.json(['ideas', 'approve', idea_id]);
  expect(await exits('draft')).toEqual([0]);
  expect(read(run_dir, 'spec-draft.md')).toContain('Phase 1');
  expectRefusal(await run('execute'), /has not passed negotiate/);
  expect(await exits('negotiate', 'negotiate', 'execute')).toEqual([3, 0, 4]);
  expectRefusal(await run('review'), /has not passed execute/);
  world.provider('a', front);
  expect(await exits('execute', 'review')).toEqual([0, 5]);
  write(world.shared('passes'), '');
  world.provider('c', { review: 'exit 1' });
  expect(await exits('review')).toEqual([6]);
  expectRefusal(await run('publish'), /has not passed review/);
  world.provider('c');
  expect([await exits('review'), repo.branches()]).toEqual([[0], []]);
  const { branch, run_id } = await repo.json(['run', '--stage', 'publish']);
  expect(repo.git('show', `${branch}:.e3d-pilot/runs/${run_id}/candidates.md`)).toContain('Streaks');
  expect(read(run_dir, 'findings.md')).toContain('private-plan');
  expect(repo.git('show', branch)).toContain('Games have streaks');
  expect(repo.git('show', branch)).not.toContain('private-plan');
  expect(read(run_dir, 'publish-summary.md')).toMatch(/> Build Streaks\..*> Games have streaks/s);
});
