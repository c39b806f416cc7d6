import { writeFileSync } from 'node:fs';
import { join } from 'node:path';

import { describe, expect, test } from 'vitest';
import { gate, verdict } from './support/script.ts';
import { expectRefusal, read, useWorld, write } from './support/world.ts';

const world = useWorld();

const { temporal } = world;
const send = (workflow, name, input?) =>
  temporal('signal', '--workflow-id', workflow, '--name', name, ...(input ? ['--input', JSON.stringify(input)] : []));
const queryStatus = async (workflow) =>
  JSON.parse(await temporal('query', '--workflow-id', workflow, '--name', 'status', '--output', 'json')).queryResult[0];

/** A workflow's history, followed by its payloads as text. */
async function historyOf(workflow) {
  const history = await temporal('show', '--workflow-id', workflow, '--output', 'json', '--no-json-shorthand-payloads');
  const payloads = [...history.matchAll(/"data": "(.*)"/g)].map(([, data]) => Buffer.from(data, 'base64').toString());
  return [history, ...payloads].join('\n');
}

const editIdea = (repo) => writeFileSync(repo.ledger, read(repo.ledger).replace('Change the app.', 'Delete the app.'));
const statusOf = async (repo, id) => (await repo.json(['ideas', 'show', id])).status;

describe('the gate', () => {
  test('records who approved what, once', async () => {
    const repo = world.repo();
    const id = await repo.propose();
    const { approval_digest } = await repo.json(['ideas', 'show', id]);
    await repo.json(['ideas', 'approve', id, '--actor', 'ana', '--note', 'Go', '--digest', approval_digest]);
    expect((await repo.json(['ideas', 'approve', id])).changed).toBe(false);
    expect(repo.events().slice(1)).toMatchObject([
      { event: 'implementation_approved', actor: 'ana', note: 'Go', approval_digest },
    ]);
    expect(world.calls()).toEqual([]);
  });

  test('refuses illegal transitions, and changes nothing', async () => {
    const repo = world.repo();
    const [waiting, approved, rejected] = [await repo.propose(), await repo.propose(), await repo.propose()];
    await repo.json(['ideas', 'approve', approved]);
    await repo.json(['ideas', 'reject', rejected, '--reason', 'Not now']);
    const candidate = write(
      world.fresh('candidate'),
      '{"validation":{"approvable":false,"eligibility_reason":"no title"}}',
    );
    const unfit = (
      await repo.json(['ideas', 'ingest', '--run-id', 'r', '--candidate-id', 'c', '--candidate-json', candidate])
    ).idea_id;
    const before = read(repo.ledger);
    await world.json(['engine', 'stop']);

    for (const [args, message] of [
      [['implement', waiting], /it is proposed\. Approve it first/],
      [['implement', rejected], /it is rejected/],
      [['approve', rejected, '--implement'], /it is rejected/],
      [['reject', approved, '--reason', 'No'], /it is approved_for_implementation/],
      [['reject', waiting], /required option '--reason/],
      [['approve', unfit], /not approvable \(no title\)/],
      [['approve', waiting, '--digest', 'f'.repeat(64)], /is not what you saw/],
      [['approve', 'idea-ffffffffffff'], /There is no idea/],
    ]) {
      expectRefusal(await repo.pilot(['ideas', ...args]), message);
    }
    expect(read(repo.ledger)).toBe(before);
    expect(world.calls()).toEqual([]);
  });

  test('is bound to content: an idea edited after approval is not drafted', async () => {
    const repo = world.repo();
    const id = await repo.propose();
    await repo.json(['ideas', 'approve', id]);
    editIdea(repo);
    expectRefusal(await repo.pilot(['ideas', 'implement', id]), /has changed since it was approved/);
    expect(world.calls()).toEqual([]);
  });

  test('publishes nothing if the idea is changed in mid-run', async () => {
    world.provider('a', { execute: `${gate('go')}; echo x >>app.txt` });
    const repo = world.repo();
    const running = repo.implement();
    await world.started('a execute phase-1');
    editIdea(repo);
    world.open('go');
    expect((await running).stderr).toContain('no longer holds the approval');
    expect(repo.branches()).toEqual([]);
  });

  test('loses no result to a ledger that is stashed as the run ends', async () => {
    world.provider('a', { execute: `${gate('go')}; echo x >>app.txt` });
    const repo = world.repo();
    const running = repo.implement();
    await world.started('a execute phase-1');
    repo.git('stash', 'push', '--include-untracked', '--', '.e3d-pilot/events.jsonl');
    world.open('go');
    const { id, exitCode } = await running;
    repo.git('stash', 'pop');
    expect([exitCode, repo.branches().length, await statusOf(repo, id)]).toEqual([0, 1, 'implemented']);
  });

  test('starts one run when asked twice at once', async () => {
    world.provider('a', { execute: `${gate('go')}; echo x >>app.txt` });
    const repo = world.repo();
    const id = await repo.propose();
    await repo.json(['ideas', 'approve', id]);
    await Promise.all([1, 2, 3].map(() => repo.pilot(['ideas', 'implement', id, '--detach'])));
    const attached = repo.pilot(['ideas', 'implement', id]);
    await new Promise((resolve) => attached.stderr.once('data', resolve));
    world.open('go');
    expect((await attached).exitCode).toBe(0);
    expect(world.calls().filter((call) => call === 'a draft')).toHaveLength(1);
  });
});

describe("through the engine's port", () => {
  test("a printed signal works from Temporal's CLI", async () => {
    const repo = world.repo();
    const id = await repo.propose();
    const { workflow_id, name, input } = await repo.json(['ideas', 'approve', id, '--implement', '--print-signal']);
    expect(await statusOf(repo, id)).toBe('proposed');
    await send(workflow_id, name, input);
    await expect.poll(() => statusOf(repo, id)).toBe('implemented');
  });

  test('unsigned, altered and replayed signals are refused, and the workflow goes on', async () => {
    const repo = world.repo();
    const [id, twin] = [await repo.propose(), await repo.propose()];
    const { workflow_id, input } = await repo.json(['ideas', 'reject', id, '--reason', 'No', '--print-signal']);
    const forTwin = await repo.json(['ideas', 'approve', twin, '--print-signal']);
    const { signature, ...unsigned } = input;
    await send(workflow_id, 'approve', { ...unsigned, signal: 'approve' });
    await send(workflow_id, 'approve', { ...input, signal: 'approve' });
    await send(workflow_id, 'approve', input);
    await send(workflow_id, 'approve', forTwin.input);
    await send(workflow_id, 'approve');
    await send(workflow_id, 'other', 'text');
    await temporal(
      'signal',
      '--workflow-id',
      workflow_id,
      '--name',
      'approve',
      '--input',
      'not json',
      '--input-meta',
      'encoding=binary/odd',
    );
    await temporal(
      'signal',
      '--workflow-id',
      workflow_id,
      '--name',
      'approve',
      '--input',
      '',
      '--input-meta',
      'encoding=binary/null',
    );
    expect(await queryStatus(workflow_id)).toEqual({ answers: {}, refusedUnsigned: 8, signature: expect.any(String) });
    expect(repo.events()).toHaveLength(2);
    expect((await repo.json(['ideas', 'approve', id])).status).toBe('approved_for_implementation');
  });

  test('a signal for content that has since changed is refused', async () => {
    const repo = world.repo();
    const id = await repo.propose();
    const { workflow_id, name, input } = await repo.json(['ideas', 'approve', id, '--print-signal']);
    editIdea(repo);
    await send(workflow_id, name, input);
    await expect
      .poll(async () => (await queryStatus(workflow_id)).answers[input.request_id])
      .toMatchObject({ accepted: false, reason: expect.stringContaining('not what you saw') });
    expect(await statusOf(repo, id)).toBe('proposed');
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

  test("a reviewer's words are not in history", async () => {
    world.provider('c', { review: verdict('blocked', 'a confidential flaw') });
    const { result } = await world.repo().implement();
    expect(result.failure.reason).toContain('confidential');
    const history = () => historyOf(result.run_id);
    await expect.poll(history).toContain('WORKFLOW_EXECUTION_FAILED');
    expect((await history()).includes('confidential')).toBe(false);
  });

  test('terminating a run records its failure and stops its agent', async () => {
    world.provider('a', { execute: `echo draft >>app.txt; touch "$SHARED/edited"; ${gate('never')}` });
    const repo = world.repo();
    const running = repo.implement();
    await expect.poll(() => read(world.shared('edited'))).toBe('');
    await temporal('terminate', '--workflow-id', repo.events().at(-1).run_id);
    const { result } = await running;
    expect(result.failure).toMatchObject({ stage: 'execute', reason: expect.stringContaining('terminated') });
    expect(repo.git('show', `${result.saved_refs[0]}:app.txt`)).toBe('one\ndraft');
  });
});
