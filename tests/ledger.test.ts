import { appendFileSync, existsSync, mkdirSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { quickRepo } from './support/ideas.ts';
import { SAMPLE, sampleRepo } from './support/sample.ts';
import { expectRefusal, read, useWorld, write } from './support/world.ts';

const world = useWorld();

const SOURCE = ['--run-id', 'run-1', '--candidate-id', 'candidate-1'];
const ingest = (repo, candidate) =>
  repo.pilot(['ideas', 'ingest', ...SOURCE, '--candidate-json', write(world.fresh('candidate'), candidate)]);
const titles = (repo) => repo.events().map(({ candidate }) => candidate.title);

test("the original tool's ledger opens unchanged, with the same statuses, digests and idea.json files", async () => {
  const repo = sampleRepo(world);
  rmSync(join(repo.path, '.e3d-pilot/ideas'), { recursive: true });
  expect((await repo.json(['ideas', 'list'])).map(({ idea_id, status }) => [idea_id, status])).toEqual([
    ['idea-d2b2bed79660', 'approved_for_implementation'],
    ['idea-8decb1a4a9dd', 'proposed'],
    ['idea-6451b0f1ec73', 'rejected'],
    ['idea-940ab40e2e79', 'merged'],
  ]);
  for (const id of readdirSync(join(SAMPLE, 'ideas')))
    expect(read(repo.path, '.e3d-pilot/ideas', id, 'idea.json')).toBe(read(SAMPLE, 'ideas', id, 'idea.json'));
  for (const id of ['idea-940ab40e2e79', 'd2b2']) {
    const idea = await repo.json(['ideas', 'show', id]);
    expect(idea).toMatchObject({ approval_digest: idea.implementation_approval.digest, approval_signed: false });
  }
  expect(read(repo.ledger)).toBe(read(SAMPLE, 'events.jsonl'));
});

describe('the ledger', () => {
  test('ingests a candidate once, with its aliases, however the file was saved, and names what is wrong', async () => {
    const repo = world.repo();
    const saved = '\ufeff{\r\n"title": "Idée 1", "description": "demo", "attraction": 4, "sumary": 1\r\n}\r\n';
    const { stdout: id, stderr } = await ingest(repo, saved);
    expect(stderr).toMatch(/keys that are not used: sumary\.$/);
    const [again, unclosed, mistyped, huge, absent, status] = await Promise.all([
      ...['{"title": "Another"}', '{\n"title": "x",\n}', '{"title": 5}'].map((text) => ingest(repo, text)),
      ingest(repo, JSON.stringify({ provenance: 'x'.repeat(200_000) })),
      repo.pilot(['ideas', 'show', 'idea-000000000000']),
      repo.pilot(['ideas', 'list', '--status', 'done']),
    ]);
    expect(again.stdout).toBe(id);
    expectRefusal(unclosed, /not valid JSON: .* on line 3/);
    expectRefusal(mistyped, /"title": .*expected string/);
    expectRefusal(huge, /over 200000 characters/);
    expectRefusal(absent, /There is no idea .*ideas list/);
    expectRefusal(status, /Unknown status "done"\. Use one of: proposed/);
    const [{ candidate }, ...more] = repo.events();
    expect([candidate, more]).toMatchObject([
      { title: 'Idée 1', summary: 'demo', scores: { attraction: 4, effort: null } },
      [],
    ]);
    expect(candidate).not.toHaveProperty('sumary');
    expect(existsSync(world.home)).toBe(false);
  });

  test('names the twin of a repeated proposal, and has one idea for a candidate that two branches ingested', async () => {
    const repo = world.repo();
    const commit = () => [repo.git('add', '--all'), repo.git('commit', '--message', 'Ledger')];
    repo.git('config', 'core.autocrlf', 'true');
    const first = await repo.propose('Same');
    const { stdout, stderr } = await repo.pilot(['ideas', 'propose', 'Same', '--summary', 'Change the app.']);
    expect(stderr).toMatch(new RegExp(`${first} says the same.* ideas reject ${stdout} `));
    commit();
    for (const branch of [['-b', 'side'], ['main']]) {
      repo.git('checkout', ...branch);
      await ingest(repo, JSON.stringify({ title: 'Both', analogy: branch.at(-1) }));
      commit();
    }
    repo.git('merge', 'side');
    expect(titles(repo)).toEqual(['Same', 'Same', 'Both', 'Both']);
    expect(read(repo.ledger)).not.toContain('\r');
    expect(await repo.json(['ideas', 'verify'])).toMatchObject({ ideas: 3 });
  });

  test("survives a torn last line, whose bytes it sets aside, and a dead process's lock", async () => {
    const repo = quickRepo(world);
    repo.propose('First');
    appendFileSync(repo.ledger, Buffer.from('{"actor":"é').subarray(0, -1));
    const listing = repo.pilot(['ideas', 'list']);
    const { stdout, stderr } = await listing;
    expect(stdout).toContain('First');
    expect(stderr).toContain('11 bytes of an unfinished write');
    mkdirSync(join(repo.path, '.e3d-pilot/ideas.lock'));
    write(join(repo.path, '.e3d-pilot/ideas.lock/pid'), `${listing.pid}\n`);
    await repo.json(['ideas', 'propose', 'Second']);
    expect(titles(repo)).toEqual(['First', 'Second']);
    expect(read(repo.path, '.e3d-pilot/events.torn')).toMatch(/^\{"actor":"/);
  });

  test('keeps a last line that lacks only its newline, and reads CRLF and blank lines', async () => {
    const repo = quickRepo(world);
    for (const title of ['First', 'Second']) repo.propose(title);
    write(repo.ledger, `\ufeff${read(repo.ledger).trim().replace('\n', '\r\n\r\n')}`);
    await repo.json(['ideas', 'propose', 'Third']);
    rmSync(join(repo.path, '.e3d-pilot/index'), { recursive: true });
    expect((await repo.json(['ideas', 'list'])).map(({ title }) => title).sort()).toEqual(['First', 'Second', 'Third']);
  });

  test('refuses to guess past a damaged line', async () => {
    const repo = quickRepo(world);
    repo.propose();
    const damaged = `<<<<<<< HEAD\n${read(repo.ledger)}`;
    write(repo.ledger, damaged);
    expectRefusal(await repo.pilot(['ideas', 'propose', 'More']), /Line 1 of .*events\.jsonl is damaged/);
    expect(read(repo.ledger)).toBe(damaged);
    write(repo.ledger, damaged.replaceAll('\n', '\r'));
    expectRefusal(await repo.pilot(['ideas', 'propose', 'More']), /end with CR and no LF/);
  });

  test('`show` spells out what a model would read and a person would not see', async () => {
    const repo = quickRepo(world);
    const id = repo.propose('Tidy', {
      summary: 'Tidy up 👩‍💻\u{e0072}\u{e006d}',
      dedup_rationale: 'New\u{e0072}\u009b2J',
    });
    expect((await repo.pilot(['ideas', 'show', id, '--json'])).stdout).toContain('\\u009b2J');
    expect((await repo.pilot(['ideas', 'show', id])).stdout).toMatch(
      /Tidy up 👩‍💻\{U\+E0072}\{U\+E006D}.*New\{U\+E0072}/s,
    );
  });
});
