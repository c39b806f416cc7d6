import { appendFileSync, existsSync, mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { SAMPLE, sampleRepo } from './support/sample.ts';
import { expectRefusal, read, useWorld, write } from './support/world.ts';

const world = useWorld();

const ingest = (repo, candidate, id = 'candidate-1') =>
  repo.pilot([
    'ideas',
    'ingest',
    '--run-id',
    'run-1',
    '--candidate-id',
    id,
    '--candidate-json',
    write(world.fresh('candidate'), candidate),
  ]);

describe('a ledger written by the original tool', () => {
  test('opens with the same statuses and digests, and is left unchanged', async () => {
    const repo = sampleRepo(world);
    expect((await repo.json(['ideas', 'list'])).map(({ idea_id, status }) => [idea_id, status])).toEqual([
      ['idea-d2b2bed79660', 'approved_for_implementation'],
      ['idea-8decb1a4a9dd', 'proposed'],
      ['idea-6451b0f1ec73', 'rejected'],
      ['idea-940ab40e2e79', 'merged'],
    ]);
    for (const id of ['idea-940ab40e2e79', 'd2b2']) {
      const idea = await repo.json(['ideas', 'show', id]);
      expect(idea).toMatchObject({ approval_digest: idea.implementation_approval.digest, approval_signed: false });
    }
    expect(read(repo.ledger)).toBe(read(SAMPLE, 'events.jsonl'));
  });

  test('gives the same idea.json files, byte for byte', async () => {
    const repo = sampleRepo(world);
    rmSync(join(repo.path, '.e3d-pilot/ideas'), { recursive: true });
    await repo.json(['ideas', 'list']);
    for (const id of readdirSync(join(SAMPLE, 'ideas'))) {
      expect(read(repo.path, '.e3d-pilot/ideas', id, 'idea.json')).toBe(read(SAMPLE, 'ideas', id, 'idea.json'));
    }
  });

  test('has approvals that a person can confirm by approving again', async () => {
    const repo = sampleRepo(world);
    expect((await repo.pilot(['ideas', 'show', 'd2b2'])).stdout).toContain('unsigned; approving again confirms it');
    expect(await repo.json(['ideas', 'approve', 'd2b2'])).toMatchObject({
      changed: true,
      status: 'approved_for_implementation',
    });
    expect((await repo.json(['ideas', 'show', 'd2b2'])).approval_signed).toBe(true);
    expect(read(repo.ledger).startsWith(read(SAMPLE, 'events.jsonl'))).toBe(true);
  });
});

describe('the ledger', () => {
  test('ingests a candidate once, with its aliases, however the file was saved', async () => {
    const repo = world.repo();
    const { stdout: id } = await ingest(
      repo,
      '\ufeff{\r\n"title": "Idée 1", "description": "demo", "attraction": 4, "other": 1\r\n}\r\n',
    );
    expect((await ingest(repo, '{"title": "Another"}')).stdout).toBe(id);
    expect(repo.events()).toHaveLength(1);
    const idea = await repo.json(['ideas', 'show', id]);
    expect(idea).toMatchObject({
      title: 'Idée 1',
      summary: 'demo',
      scores: { attraction: 4, effort: null },
      status: 'proposed',
    });
    expect(idea).not.toHaveProperty('other');
  });

  test('is read without the engine, and names a bad candidate file', async () => {
    const repo = world.repo();
    const env = { E3D_PILOT_HOME: world.fresh('home') };
    expect(await repo.json(['ideas', 'list'], { env })).toEqual([]);
    await repo.json(['ideas', 'show', await repo.propose()], { env });
    expect(existsSync(env.E3D_PILOT_HOME)).toBe(false);
    expectRefusal(await ingest(repo, '{\n"title": "x",\n}'), /not valid JSON: .* on line 3/);
    expectRefusal(await ingest(repo, '{"title": 5}'), /"title": .*expected string/);
    expectRefusal(await repo.pilot(['ideas', 'show', 'idea-000000000000']), /There is no idea .*ideas list/);
    expectRefusal(
      await repo.pilot(['ideas', 'list', '--status', 'done']),
      /Unknown status "done"\. Use one of: proposed/,
    );
  });

  test('survives a torn last line, and sets its bytes aside', async () => {
    const repo = world.repo();
    await repo.propose('First');
    appendFileSync(repo.ledger, Buffer.from('{"actor":"é').subarray(0, -1));
    const list = await repo.pilot(['ideas', 'list']);
    expect(list.stdout).toContain('First');
    expect(list.stderr).toContain('11 bytes of an unfinished write');
    await repo.propose('Second');
    expect(repo.events().map(({ candidate }) => candidate.title)).toEqual(['First', 'Second']);
    expect(read(repo.path, '.e3d-pilot/events.torn')).toMatch(/^\{"actor":"/);
  });

  test('keeps a last line that lacks only its newline, and reads CRLF and blank lines', async () => {
    const repo = world.repo();
    await repo.propose('First');
    await repo.propose('Second');
    writeFileSync(repo.ledger, `\ufeff${read(repo.ledger).trim().replace('\n', '\r\n\r\n')}`);
    await repo.propose('Third');
    rmSync(join(repo.path, '.e3d-pilot/index'), { recursive: true });
    expect((await repo.json(['ideas', 'list'])).map(({ title }) => title).sort()).toEqual(['First', 'Second', 'Third']);
  });

  test('refuses to guess past a damaged line', async () => {
    const repo = world.repo();
    await repo.propose();
    const damaged = `<<<<<<< HEAD\n${read(repo.ledger)}`;
    writeFileSync(repo.ledger, damaged);
    expectRefusal(await repo.pilot(['ideas', 'propose', 'More']), /Line 1 of .*events\.jsonl is damaged/);
    expect(read(repo.ledger)).toBe(damaged);
    writeFileSync(repo.ledger, damaged.replaceAll('\n', '\r'));
    expectRefusal(await repo.pilot(['ideas', 'propose', 'More']), /end with CR and no LF/);
  });

  test('takes 20 approvals at once', async () => {
    const repo = world.repo();
    const ids = await Promise.all(Array.from({ length: 20 }, (_, index) => repo.propose(`Idea ${index}`)));
    await Promise.all(ids.map((id) => repo.json(['ideas', 'approve', id])));
    expect(await repo.json(['ideas', 'list', '--status', 'approved_for_implementation'])).toHaveLength(20);
    expect(repo.events()).toHaveLength(40);
  });

  test("takes over a dead process's lock", async () => {
    const repo = world.repo();
    const ended = world.pilot(['--version']);
    await ended;
    mkdirSync(join(repo.path, '.e3d-pilot/ideas.lock'));
    write(join(repo.path, '.e3d-pilot/ideas.lock/pid'), `${ended.pid}\n`);
    await repo.propose();
    expect(repo.events()).toHaveLength(1);
  });

  test('merges across branches, and stops only the idea that they decided differently', async () => {
    const repo = world.repo();
    const contested = await repo.propose('Contested');
    const commit = () => [repo.git('add', '--all'), repo.git('commit', '--message', 'Ledger')];
    commit();
    repo.git('checkout', '-b', 'side');
    await repo.json(['ideas', 'reject', contested, '--reason', 'No']);
    const other = await repo.propose('From the side');
    commit();
    repo.git('checkout', 'main');
    expect(await repo.json(['ideas', 'list'])).toMatchObject([{ status: 'proposed' }]);
    // As if a colleague had made the first decision.
    rmSync(join(world.home, 'decided'), { recursive: true });
    await repo.json(['ideas', 'approve', contested]);
    commit();
    repo.git('merge', 'side');

    expectRefusal(
      await repo.pilot(['ideas', 'implement', contested]),
      /idea_rejected is not allowed .* Remove the wrong line/,
    );
    expect((await repo.json(['ideas', 'approve', other])).status).toBe('approved_for_implementation');
    expect(world.calls()).toEqual([]);
  });
});
