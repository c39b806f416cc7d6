import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { describe, expect, test } from 'vitest';
import { addEvent, quickRepo, SMALL } from './support/ideas.ts';
import { SAMPLE, sampleRepo } from './support/sample.ts';
import { gate, verdict } from './support/script.ts';
import { expectRefusal, read, useWorld, write } from './support/world.ts';

const world = useWorld();

// The engine is never restarted here, so its address is asked for once.
let engine: Promise<{ address: string }>;
async function temporal(...args) {
  engine ??= world.json(['engine', 'start']);
  const argv = ['workflow', ...args, '--address', (await engine).address];
  return (await execa(world.env.E3D_PILOT_TEMPORAL_BIN, argv, { env: world.env, extendEnv: false, reject: false }))
    .stdout;
}
const signal = (workflow, name, ...flags) => temporal('signal', '--workflow-id', workflow, '--name', name, ...flags);
const send = (workflow, name, input) => signal(workflow, name, '--input', JSON.stringify(input));
const queryStatus = async (workflow) =>
  JSON.parse(await temporal('query', '--workflow-id', workflow, '--name', 'status', '--output', 'json')).queryResult[0];

/** A workflow's history, followed by its payloads as text. */
async function historyOf(workflow) {
  const history = await temporal('show', '--workflow-id', workflow, '--output', 'json', '--no-json-shorthand-payloads');
  const payloads = [...history.matchAll(/"data": "(.*)"/g)].map(([, data]) => Buffer.from(data, 'base64').toString());
  return [history, ...payloads].join('\n');
}

const editLedger = (repo, from, to) => write(repo.ledger, read(repo.ledger).replace(from, to));
const editIdea = (repo) => editLedger(repo, 'Change the app.', 'Delete the app.');
const commit = (repo) => [repo.git('add', '--all'), repo.git('commit', '--message', 'Ledger')];

describe('the gate', () => {
  test('records who approved what, once, and is bound to that content and its issue', async () => {
    const repo = quickRepo(world);
    const id = repo.propose('A change', { provenance: { issue: { number: 7 } } });
    const { stdout } = await repo.pilot(['ideas', 'show', id]);
    const [, approval_digest] = /^Closes +issue #7.*\nDigest +(\w+)/m.exec(stdout);
    await repo.json(['ideas', 'approve', id, '--actor', 'ana', '--note', 'Go', '--digest', approval_digest]);
    expect((await repo.json(['ideas', 'approve', id])).changed).toBe(false);
    expect(repo.events().slice(1)).toMatchObject([
      { event: 'implementation_approved', actor: 'ana', note: 'Go', approval_digest },
    ]);
    const approved = read(repo.ledger);
    for (const edit of [editIdea, () => editLedger(repo, '"number":7', '"number":8')]) {
      write(repo.ledger, approved);
      edit(repo);
      expectRefusal(await repo.pilot(['ideas', 'implement', id]), /has changed since it was approved/);
    }
    expect(world.calls()).toEqual([]);
  });

  test('refuses illegal transitions, and changes nothing', async () => {
    const repo = quickRepo(world);
    const waiting = repo.propose();
    const approved = addEvent(repo, repo.propose(), 'implementation_approved');
    const rejected = addEvent(repo, repo.propose(), 'idea_rejected');
    const unfit = repo.propose('', { validation: { approvable: false, eligibility_reason: 'no title' } });
    const before = read(repo.ledger);
    const refusals = [
      [['implement', waiting], /it is proposed\. Approve it first/],
      [['implement', rejected], /it is rejected/],
      [['approve', rejected, '--implement'], /it is rejected/],
      [['reject', approved, '--reason', 'No'], /it is approved_for_implementation/],
      [['reject', waiting], /required option '--reason/],
      [['approve', unfit], /not approvable \(no title\)/],
      [['approve', waiting, '--digest', 'f'.repeat(64)], /is not what you saw/],
    ];
    await Promise.all(
      refusals.map(async ([args, message]) => expectRefusal(await repo.pilot(['ideas', ...args]), message)),
    );
    expect([read(repo.ledger), world.calls()]).toEqual([before, []]);
  });

  test('takes 20 approvals at once', async () => {
    const repo = quickRepo(world);
    const ids = Array.from({ length: 20 }, () => repo.propose());
    await Promise.all(ids.map((id) => repo.json(['ideas', 'approve', id])));
    expect(await repo.json(['ideas', 'list', '--status', 'approved_for_implementation'])).toHaveLength(20);
    expect(repo.events()).toHaveLength(40);
  });

  test('lets a person confirm an approval that the original tool wrote', async () => {
    const repo = sampleRepo(world);
    expect((await repo.pilot(['ideas', 'show', 'd2b2'])).stdout).toContain('unsigned; approving again confirms it');
    expect(await repo.json(['ideas', 'approve', 'd2b2'])).toMatchObject({
      changed: true,
      status: 'approved_for_implementation',
    });
    expect((await repo.json(['ideas', 'show', 'd2b2'])).approval_signed).toBe(true);
    expect(read(repo.ledger).startsWith(read(SAMPLE, 'events.jsonl'))).toBe(true);
  });

  test('is shut by a stash that brings an approval back, and by branches that decided differently', async () => {
    const repo = quickRepo(world);
    const { idea_id: id } = await repo.json(['ideas', 'propose', 'Contested']);
    commit(repo);
    repo.git('checkout', '-b', 'side');
    addEvent(repo, id, 'idea_rejected');
    const other = repo.propose('From the side');
    commit(repo);
    repo.git('checkout', 'main');
    await repo.json(['ideas', 'approve', id]);
    commit(repo);

    await repo.json(['ideas', 'revoke', id]);
    repo.git('stash');
    const [{ state, reason }] = (await repo.ideas(['implement-approved'])).result;
    expect([state, reason]).toEqual(['failed', expect.stringMatching(/lacks the last decision.*idea_revoked/)]);
    rmSync(/delete (.*)\.$/.exec(reason)[1]);
    expect((await repo.json(['ideas', 'approve', id])).changed).toBe(false);

    repo.git('merge', 'side');
    expectRefusal(
      await repo.pilot(['ideas', 'implement', id]),
      /idea_rejected is not allowed .* Remove the wrong line/,
    );
    expect((await repo.json(['ideas', 'approve', other])).status).toBe('approved_for_implementation');
    expect(world.calls()).toEqual([]);
  });

  test('publishes nothing if the idea is changed in mid-run', async () => {
    world.provider('a', { execute: `${gate('go')}; echo x >>app.txt` });
    const repo = quickRepo(world, { config: SMALL });
    const running = repo.implement();
    await world.started('a execute phase-1');
    editIdea(repo);
    world.open('go');
    expect((await running).stderr).toContain('no longer holds the approval');
    expect(repo.branches()).toEqual([]);
  });

  test('starts one run when asked thrice at once, and loses no result to a ledger that is stashed as it ends', async () => {
    world.provider('a', { execute: `${gate('go')}; echo x >>app.txt` });
    const repo = quickRepo(world, { config: SMALL });
    const id = repo.propose();
    await repo.json(['ideas', 'approve', id]);
    await Promise.all([1, 2, 3].map(() => repo.pilot(['ideas', 'implement', id, '--detach'])));
    const attached = repo.pilot(['ideas', 'implement', id]);
    await Promise.all([once(attached.stderr, 'data'), world.started('a execute phase-1')]);
    repo.git('stash', 'push', '--include-untracked', '--', '.e3d-pilot/events.jsonl');
    world.open('go');
    const { exitCode } = await attached;
    repo.git('stash', 'pop');
    const { status } = await repo.json(['ideas', 'show', id]);
    expect([exitCode, repo.branches().length, status]).toEqual([0, 1, 'implemented']);
    expect(world.calls().filter((call) => call === 'a draft')).toHaveLength(1);
  });
});

describe("through the engine's port", () => {
  test("a printed signal works from Temporal's CLI, a reviewer sees new files, and its words stay out of history", async () => {
    world.provider('a', { execute: 'echo fresh >new.txt' });
    world.provider('b', { review: verdict('blocked', 'a confidential flaw') });
    const repo = quickRepo(world, { config: SMALL });
    const id = repo.propose();
    const { workflow_id, name, input } = await repo.json(['ideas', 'approve', id, '--implement', '--print-signal']);
    expect(repo.status(id)).toBe('proposed');
    await send(workflow_id, name, input);
    await expect.poll(() => repo.status(id)).toBe('implementation_failed');
    expect(repo.events().at(-1).outcome.failure_reason).toContain('confidential');
    expect(world.prompt('b review')).toMatch(/new\.txt.*\n\+fresh/s);
    await expect.poll(() => historyOf(input.job)).toContain('WORKFLOW_EXECUTION_FAILED');
    expect((await historyOf(input.job)).includes('confidential')).toBe(false);
  });

  test('unsigned, altered, replayed and outdated signals are refused, and the workflow goes on', async () => {
    const repo = quickRepo(world);
    const [id, twin] = [repo.propose(), repo.propose()];
    const { workflow_id, input } = await repo.json(['ideas', 'reject', id, '--reason', 'No', '--print-signal']);
    const forTwin = await repo.json(['ideas', 'approve', twin, '--print-signal']);
    const { signature, ...unsigned } = input;
    const encoded = (text, encoding) =>
      signal(workflow_id, 'approve', '--input', text, '--input-meta', `encoding=binary/${encoding}`);
    await Promise.all([
      ...[{ ...unsigned, signal: 'approve' }, { ...input, signal: 'approve' }, input, forTwin.input].map((body) =>
        send(workflow_id, 'approve', body),
      ),
      signal(workflow_id, 'approve'),
      send(workflow_id, 'other', 'text'),
      encoded('not json', 'odd'),
      encoded('', 'null'),
    ]);
    expect(await queryStatus(workflow_id)).toEqual({ answers: {}, refusedUnsigned: 8, signature: expect.any(String) });

    editIdea(repo);
    await send(workflow_id, 'reject', input);
    await expect
      .poll(async () => (await queryStatus(workflow_id)).answers[input.request_id])
      .toMatchObject({ accepted: false, reason: expect.stringContaining('not what you saw') });
    expect(repo.events()).toHaveLength(2);
    expect((await repo.json(['ideas', 'approve', id])).status).toBe('approved_for_implementation');
  });

  test('no work can be started, and history shows references but no text', async () => {
    const { debate_id } = await world.json(['debate', 'A confidential question?', '--providers', 'a,b']);
    const history = await historyOf(debate_id);
    expect(history).toContain('"reply":"calls/round-1-seat-1.reply.md"');
    expect(history).not.toMatch(/confidential|SQLite/);

    const calls = world.calls();
    const { taskQueue } = JSON.parse(read(join(world.home, 'engine/worker.json')));
    const input = read(world.home, 'jobs', debate_id, 'input.json');
    expect(await temporal('execute', '--type', 'debate', '--task-queue', taskQueue, '--input', input)).toContain(
      'not signed',
    );
    expect(world.calls()).toEqual(calls);
  });

  test('terminating a run records its failure and stops its agent', async () => {
    world.provider('a', { execute: `echo draft >>app.txt; touch "$SHARED/edited"; ${gate('never')}` });
    const repo = quickRepo(world, { config: SMALL });
    const running = repo.implement();
    await expect.poll(() => read(world.shared('edited'))).toBe('');
    await temporal('terminate', '--workflow-id', repo.events().at(-1).run_id);
    const { result } = await running;
    expect(result.failure).toMatchObject({ stage: 'execute', reason: expect.stringContaining('terminated') });
    expect(repo.git('show', `${result.saved_refs[0]}:app.txt`)).toBe('one\ndraft');
  });
});
