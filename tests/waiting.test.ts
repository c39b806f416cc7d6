import { existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { candidate, ideation, research } from './support/discovery.ts';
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

describe('a negotiation', () => {
  test('shows reviewers what changed, and records each objection with its severity', async () => {
    world.provider('a', {
      draft: firstTime('a', draft(phase(1, 'app.txt')), draft(phase(1, 'app.txt'), 'Copy first.')),
    });
    world.provider('b', { negotiate: firstTime('b', OBJECTS, negotiation('approved')) });
    const repo = world.repo();
    const { result } = await repo.implement();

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
        lines_added: 1,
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
    expect(read(result.run_dir, 'publish-summary.md')).toContain('Round 1, b: [blocker] it loses data');
    expect(read(repo.ledger)).toContain('pipeline_signal: negotiate_objections count=2 blockers=1');
  });

  test('waits in a deadlock, and goes on from guidance or an edited spec with nothing redone', async () => {
    const env = { NEGOTIATE_MAX_ROUNDS: '1' };
    world.provider('b', { negotiate: unless('By hand', OBJECTS, negotiation('approved')) });
    const repo = world.repo();
    const { id, result, exitCode } = await repo.implement({ env });
    expect(exitCode).toBe(1);
    expect(result).toMatchObject({ status: 'waiting', waiting: { for: 'agreement', before: 'negotiate' } });
    expect((await repo.pilot(['ideas', 'show', id])).stdout).toMatch(/implementing.*b: \[blocker\] it loses data/s);
    expect(read(result.run_dir, 'paused-before.txt')).toMatch(/^negotiate\t/);
    expectRefusal(await repo.pilot(['ideas', 'implement', id]), /waits for you/);

    await world.pilot(['engine', 'stop']);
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
    write(file, `\ufeff${spec(phase(1, 'app.txt'), 'By hand, café.').replaceAll('\n', '\r\n')}`);
    const edited = await callsOf(() => repo.ideas(['resume', id], { env }));
    expect(edited.calls).toEqual(['a negotiate', 'b negotiate', ...REST].sort());
    expect(edited.result).toMatchObject({ status: 'succeeded', run_id: result.run_id });
    expect(read(result.run_dir, 'spec-final.md')).toBe(`${spec(phase(1, 'app.txt'), 'By hand, café.')}\n`);
    expect(existsSync(join(result.run_dir, 'paused-before.txt'))).toBe(false);
  });
});

describe('a reviewer without a verdict', () => {
  test('is never taken to approve, and is the only one to be asked again', async () => {
    const repo = world.repo();
    world.provider('b', { negotiate: say('Sure.') });
    const { id, result } = await repo.implement();
    expect(result).toMatchObject({ gate: 'negotiator-unavailable', waiting: { for: 'verdict' } });
    world.provider('b');

    const asked = [];
    for (const review of [verdict('lgtm'), say('Looks fine.'), `${verdict('approved')}\nexit 1`]) {
      world.provider('c', { review });
      const run = await callsOf(() => repo.ideas(['resume', id]));
      asked.push([...new Set(run.calls)]);
      expect(run).toMatchObject({ exitCode: 1, stderr: expect.stringContaining('c gave no verdict') });
      expect([run.result.gate, repo.branches()]).toEqual(['reviewer-unavailable-blocked', []]);
    }
    expect(asked).toEqual([['b negotiate', ...REST].sort(), ['c review'], ['c review']]);
    world.provider('c', { check: 'echo "its login has expired" >&2; exit 2' });
    expectRefusal(await repo.pilot(['ideas', 'resume', id]), /"c" is not available: its login has expired/);
    world.provider('c', { review: `grep -q changed app.txt || exit 1\n${verdict('approved')}` });
    expect(await callsOf(() => repo.ideas(['resume', id]))).toMatchObject({ exitCode: 0, calls: ['c review'] });
  });
});

describe('repair', () => {
  test('mends a failed verification and a block, each through the checks and all reviewers again', async () => {
    world.provider('a', { execute: 'echo $E3D_PILOT_TASK >>app.txt' });
    world.provider('c', { review: unless('^+repair-2', verdict('blocked', 'it leaks memory'), verdict('approved')) });
    const repo = world.repo({ config: { verify: ['grep repair app.txt || { echo "no mending here"; false; }'] } });
    const { result } = await repo.implement();
    expect(repo.git('show', `${result.branch}:app.txt`)).toBe('one\nphase-1\nrepair-1\nrepair-2');
    expect(world.prompt('a execute repair-1')).toMatch(/\nno mending here/);
    expect(world.prompt('a execute repair-2')).toContain('it leaks memory');
    expect(world.calls().filter((call) => call.endsWith('review'))).toHaveLength(4);
  });

  test('is bounded, and a block stands however the run is taken up again', async () => {
    world.provider('c', { review: firstTime('c', verdict('blocked', 'wrong'), verdict('approved')) });
    world.provider('a', { execute: '[ $E3D_PILOT_TASK != phase-1 ] || echo x >>app.txt' });
    const repo = world.repo({ config: { max_repair_rounds: 1 } });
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
    expect([await repo.status(id), repo.branches()]).toEqual(['implementation_failed', []]);

    world.provider('a');
    const recoded = await callsOf(() => repo.ideas(['repair-run', id, '--from-stage', 'execute']));
    expect(recoded).toMatchObject({ exitCode: 0, calls: REST });
    expect(repo.git('show', `${recoded.result.branch}:app.txt`)).toBe('one\nchanged');
  });

  test('passes the guards, whose stop no later stage and no looser config can get round', async () => {
    world.provider('a', { execute: 'case $E3D_PILOT_TASK in phase-1) echo x >>app.txt;; *) seq 200 >>app.txt;; esac' });
    world.provider('c', { review: verdict('blocked') });
    const repo = world.repo();
    const { id, result } = await repo.implement();
    expect(result.gate).toBe('diff-ceiling-exceeded');
    configure(repo, { max_diff_lines: 9999 });
    for (const stage of ['review', 'publish'])
      expectRefusal(await repo.pilot(['ideas', 'repair-run', id, '--from-stage', stage]), /stopped at execute/);
    const again = await repo.ideas(['repair-run', id, '--run-id', result.run_id, '--from-stage', 'execute']);
    expect([again.result.gate, repo.branches()]).toEqual(['diff-ceiling-exceeded', []]);
  });

  test('publishes a run that failed only there, with no model call', async () => {
    world.provider('c', { review: `${gate('review')}\n${verdict('approved')}` });
    const repo = world.repo();
    const running = repo.implement();
    await world.started('c review');
    const branch = `e3d-pilot/${repo.events().at(-1).run_id}`;
    repo.git('branch', `${branch}/in-the-way`);
    world.open('review');
    const { id, result } = await running;
    expect(result).toMatchObject({ status: 'failed', stage: 'publish' });
    repo.git('branch', '-D', `${branch}/in-the-way`);
    expect(await callsOf(() => repo.ideas(['repair-run', id]))).toMatchObject({ calls: [], result: { branch } });
    expect(await repo.status(id)).toBe('implemented');
  });
});

describe('--stop-before', () => {
  test('shows the plan before any code is written, and resumes only what was seen', async () => {
    world.provider('a', { draft: draft(phase(1, 'app.txt', 'runner:verify=true', 'runner:model=b:big')) });
    const repo = world.repo();
    const { id, result, exitCode } = await repo.implement({ flags: ['--stop-before', 'execute'] });
    expect([exitCode, world.calls().length, await repo.status(id)]).toEqual([0, 3, 'implementing']);
    const plan = await repo.json(['ideas', 'plan', id.slice(0, 9)]);
    expect(plan).toMatchObject({
      paused_before: 'execute',
      agreed: true,
      phases: [{ phase: 1, provider: 'b', model: 'big', touches: ['app.txt'], verify: ['true'] }],
    });

    write(result.waiting.spec_file, spec(phase(1, 'app.txt')));
    expectRefusal(await repo.pilot(['ideas', 'resume', id, '--spec-digest', plan.spec_sha256]), /not what you saw/);
    write(join(repo.path, '.e3d-pilot/paused'), '');
    expectRefusal(await repo.pilot(['ideas', 'resume', id]), /repository is paused/);
    rmSync(join(repo.path, '.e3d-pilot/paused'));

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
    const coded = await callsOf(() => repo.ideas(['resume', id, '--keep-base', '--stop-before', 'publish']));
    expect([coded.calls, repo.branches()]).toEqual([REST, []]);
    const both = await Promise.all([1, 2].map(() => repo.ideas(['resume', id, '--keep-base'])));
    expect(both.map(({ result }) => result?.status)).toContain('succeeded');
    expect(repo.events().filter(({ event }) => event === 'implementation_completed')).toHaveLength(1);
  });

  test('is also what the paused file does to a run that is under way', async () => {
    world.provider('c', { review: `${gate('review')}\n${verdict('approved')}` });
    const repo = world.repo();
    const running = repo.implement();
    await world.started('c review');
    write(join(repo.path, '.e3d-pilot/paused'), '');
    world.open('review');
    expect([(await running).result.waiting, repo.branches()]).toMatchObject([
      { for: 'go-ahead', before: 'publish' },
      [],
    ]);
  });

  test('can be cancelled, and the approval then taken back', async () => {
    const repo = world.repo();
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

test("`run` does one stage at a time in the discovery run's folder, and its exit status names the gate", async () => {
  const front = { discover: research('a'), ideate: ideation('candidate-1', candidate(1, 'Streaks')) };
  world.provider('a', { ...front, execute: 'echo x >>secrets/key.txt' });
  world.provider('b', { negotiate: firstTime('b', OBJECTS, negotiation('approved')) });
  const repo = world.repo({ config: { max_repair_rounds: 0, verify: ['test -e "$SHARED/passes"'] } });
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
  expect(read(run_dir, 'publish-summary.md')).toContain('Build Streaks.');
});
