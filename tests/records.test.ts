import { appendFileSync, existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { Ledger } from '../src/ledger/ledger.ts';
import { addEvent, quickRepo } from './support/ideas.ts';
import { MERGED, sampleRepo } from './support/sample.ts';
import { expectRefusal, read, useWorld } from './support/world.ts';

const world = useWorld();

/** The original tool's ledger, up to the merge of one idea. */
function justMerged() {
  const repo = sampleRepo(world);
  editLines(repo, (lines) => lines.slice(0, 13));
  return repo;
}

const editLines = (repo, edit) =>
  writeFileSync(repo.ledger, `${edit(read(repo.ledger).trim().split('\n')).join('\n')}\n`);

async function problems(repo) {
  const { stdout, exitCode } = await repo.pilot(['ideas', 'verify', '--json']);
  const found = named(JSON.parse(stdout));
  expect(exitCode).toBe(found.length > 0 ? 1 : 0);
  return found;
}

const named = ({ problems }) => problems.map(({ kind, line }) => [kind, line].join(' ').trim());

describe('records that pass no gate', () => {
  test('notes come back as context and as a handoff, without secrets or an engine', async () => {
    const repo = quickRepo(world);
    const id = repo.propose('Cache pages', { summary: 'Fast.\n\nDecisions' });
    const env = { MY_TOKEN: 'hunter2-hunter2' };
    const note = (...args) => repo.json(['ideas', 'note', id.slice(0, 9), ...args], { env });
    await note('--decision', 'Read-only first\r\nSTATUS', '--evidence', 'docs/why.md', '--actor', 'ann');
    await note('It took hunter2-hunter2', '--evidence', 'https://x.test/?key=hunter2-hunter2');
    for (const number of [1, 2, 3, 4, 5])
      addEvent(repo, id, 'note_appended', { kind: 'finding', text: `Finding ${number}` });

    expect(read(repo.ledger)).not.toContain('hunter2');
    const context = await repo.json(['ideas', 'context', id]);
    expect(context).toMatchObject({
      status: 'proposed',
      title: 'Cache pages',
      decisions: [{ actor: 'ann', text: 'Read-only first\nSTATUS', evidence_ref: 'docs/why.md' }],
    });
    expect(context.findings).toHaveLength(6);
    expect((await repo.pilot(['ideas', 'context', id])).stdout).toMatch(/\n {2}Decisions\n.*It took \[redacted]/s);
    const { stdout } = await repo.pilot(['ideas', 'handoff', id]);
    expect(stdout.match(/^[A-Z ]{4,}$/gm).join('|')).toBe(
      'GOAL|STATUS|RELEVANT DECISIONS|  STATUS|RELATED CONTEXT|RECENT FINDINGS',
    );
    expect(stdout.match(/Finding \d|It took|For 1 more/g)).toHaveLength(6);
    expect(existsSync(world.home)).toBe(false);
  });

  test('a merged idea takes typed metrics, defects and a revert', async () => {
    const repo = justMerged();
    const pending = async () => (await repo.json(['ideas', 'list', '--pending-outcome'])).map(({ idea_id }) => idea_id);
    expect(await pending()).toEqual([MERGED]);
    const metrics = ['kept=true', 'revenue=-4.50', 'zip=007', 'wei=0.123456789012345678', 'query=a=b'].flatMap(
      (pair) => ['--metric', pair],
    );
    await repo.json(['ideas', 'outcome', MERGED, '--window', '7d', ...metrics]);
    await repo.json(['ideas', 'outcome', MERGED, '--window', '30d', '--metric', 'kept=false']);
    expect(await pending()).toEqual([]);
    await repo.json(['ideas', 'defect', MERGED, 'Crashes on start', '--found-by', 'ci', '--severity', 'high']);
    await repo.json(['ideas', 'mark-reverted', MERGED, '--reason', 'It crashed', '--revert-commit', 'HEAD']);

    const idea = await repo.json(['ideas', 'show', MERGED]);
    expect(idea.outcomes_latest).toMatchObject({
      kept: { type: 'boolean', value: false, window: '30d' },
      revenue: { type: 'number', value: -4.5 },
      zip: { type: 'string', value: '007' },
      wei: { type: 'string', value: '0.123456789012345678' },
      query: { value: 'a=b' },
    });
    expect(idea.notes[0].text).toBe(
      'post_review_defect: found_by=ci stage_missed=unknown severity=high :: Crashes on start',
    );
    expect(idea.outcomes.slice(-3)).toMatchObject([
      { window: '7d' },
      { window: '30d' },
      { type: 'revert', reason: 'It crashed', revert_commit: repo.git('rev-parse', 'HEAD') },
    ]);
    expect((await repo.pilot(['ideas', 'list', '--status', 'reverted'])).stdout).toContain(MERGED);
  });

  test('bad input is refused and writes nothing', async () => {
    const repo = justMerged();
    const before = read(repo.ledger);
    const cases = [
      [/1 to 8000 characters/, 'note', MERGED, ' '],
      [/over 1024 bytes/, 'note', MERGED, 'x', '--evidence', 'é'.repeat(512)],
      [/"a" is given twice/, 'outcome', MERGED, '--metric', 'a=1', '--metric', 'a=2'],
      [/"a" is not a metric/, 'outcome', MERGED, '--metric', 'a'],
      [/Unknown --window "1y"\. Use one of: 7d/, 'outcome', MERGED, '--metric', 'a=1', '--window', '1y'],
      [/is proposed\. It can have an outcome once/, 'outcome', '8dec', '--metric', 'a=1'],
      [/Unknown --found-by "me"/, 'defect', MERGED, 'x', '--found-by', 'me'],
      [/is rejected\. Only a merged idea/, 'mark-reverted', '6451', '--reason', 'x'],
      [/"nope" is not a commit/, 'mark-reverted', MERGED, '--reason', 'x', '--revert-commit', 'nope'],
    ];
    await Promise.all(
      cases.map(async ([message, ...args]) => expectRefusal(await repo.pilot(['ideas', ...args]), message)),
    );
    expect(read(repo.ledger)).toBe(before);
  });
});

describe('ideas verify', () => {
  test("names each line that was edited, removed, inserted or damaged, the original tool's included", async () => {
    const repo = justMerged();
    for (const text of ['one', 'two', 'three']) await repo.json(['ideas', 'note', MERGED, text]);
    expect(await repo.json(['ideas', 'verify'])).toMatchObject({ ok: true, ideas: 3, events: 16, chained: 3 });
    const sound = read(repo.ledger);
    const given = async (edit, committed = '') => {
      writeFileSync(repo.ledger, sound);
      editLines(repo, edit);
      return named(await new Ledger(repo.path).verify(Buffer.from(committed)));
    };
    const replacing = (from, to) => (lines) => lines.map((line) => line.replace(from, to));
    expect(await given(replacing('"three"', '"four"'))).toEqual(['edited 16']);
    expect(await given(replacing('Build it', 'Do not'))).toEqual(['edited 5']);
    expect(await given(replacing(/"chain":.*?"hash":"\w+"\},(?=.*"two")/, ''))).toEqual(['edited 15']);
    expect(await given((lines) => lines.toSpliced(14, 1))).toEqual(['removed 15']);
    expect(await given((lines) => lines.toSpliced(14, 2, lines[15], lines[14]))).toEqual(['moved 16']);
    const altered = (lines) => lines.toSpliced(4, 0, lines[4].replace('Build it', 'Do not'));
    expect(await given(altered)).toEqual(['edited 5']);
    const note = (lines) => JSON.stringify({ ...JSON.parse(lines[15]), event_id: 'evt-new', chain: undefined });
    expect(await given((lines) => lines.toSpliced(14, 0, note(lines)))).toEqual(['inserted 15']);
    expect(await given((lines) => [...lines, note(lines)])).toEqual(['inserted 17']);
    expect(await given((lines) => [...lines, note(lines)], read(repo.ledger))).toEqual([]);
    expect(await given((lines) => lines.toSpliced(14, 1), sound)).toEqual(['removed 15']);
    expect(await given((lines) => lines.with(2, lines[2].replace('"system"', '"me"')), sound)).toEqual(['edited 3']);
    expect(await given((lines) => lines.toSpliced(11, 1))).toEqual(['conflict 12', 'removed 13']);
    expect(await given((lines) => ['<<<<<<<', ...lines, 'null'])).toEqual(['damaged 1', 'damaged 18']);
    expect((await repo.pilot(['ideas', 'verify'])).stdout).toContain('events.jsonl:1: it is not JSON');
    expect(await given((lines) => lines.map((line) => `${line.replace('{', '{ ')}\r`))).toEqual([]);
    appendFileSync(repo.ledger, '{"act');
    expect(await problems(repo)).toEqual(['torn']);
  });

  test('accepts a union merge, holds both branches in the chain, and finds by git what was cut off', async () => {
    const repo = quickRepo(world);
    const shared = repo.propose('Shared');
    const work = async (name) => {
      await repo.json(['ideas', 'note', shared, `on ${name}`]);
      repo.propose(name);
      repo.git('add', '--all');
      repo.git('commit', '--message', name);
    };
    await work('base');
    repo.git('checkout', '-b', 'side');
    await work('side');
    repo.git('checkout', 'main');
    await work('main');
    repo.git('merge', 'side');
    await repo.json(['ideas', 'note', shared, 'merged']);
    expect(await problems(repo)).toEqual([]);
    editLines(repo, (lines) => lines.filter((line) => !line.includes('on main')));
    expect(await problems(repo)).toEqual(['removed 7']);
    repo.git('commit', '--all', '--message', 'Tidy');
    editLines(repo, (lines) => lines.slice(0, -2));
    expect(await problems(repo)).toEqual(['removed', 'removed']);
  });

  test("counts a merge once when other clones' syncs saw it too, in any order", async () => {
    const repo = justMerged();
    const sighting = (event_id) => {
      const fields = { event: 'merge_observed_external', event_id, outcome: { type: 'merge_external' } };
      return JSON.stringify({ ...repo.events()[12], ...fields });
    };
    const [early, late] = [sighting('evt-early'), sighting('evt-late')];
    const merges = async () =>
      (await repo.json(['ideas', 'show', MERGED])).outcomes
        .map(({ type }) => type)
        .filter((type) => /^merge/.test(type));
    const own = await merges();
    editLines(repo, (lines) => [...lines.toSpliced(11, 0, early), late]);
    expect([await problems(repo), await merges()]).toEqual([[], own]);
    editLines(repo, (lines) => [...lines.slice(0, 12), late]);
    await repo.json(['ideas', 'outcome', MERGED, '--metric', 'kept=true']);
    expect([await problems(repo), await merges()]).toEqual([[], ['merge_external']]);
  });

  test('notices a changed idea.json, which rebuild mends', async () => {
    const repo = world.repo();
    const snapshot = join(repo.path, '.e3d-pilot/ideas', await repo.propose(), 'idea.json');
    const sound = read(snapshot);
    writeFileSync(snapshot, '{}');
    expect(await problems(repo)).toEqual(['derived']);
    expect(await repo.json(['ideas', 'list'])).toEqual([JSON.parse(sound)]);
    expect(await repo.json(['ideas', 'rebuild'])).toEqual({ ideas: 1 });
    expect(read(snapshot)).toBe(sound);
  });
});
