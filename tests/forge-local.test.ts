import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { AUDIT, BRANCH, CHANGED, LINES, publication, squash, useCheckouts } from './support/checkout.ts';
import { read, write } from './support/world.ts';

const { checkout } = useCheckouts();

describe('local', () => {
  async function published(repo, changes = { 'app.txt': CHANGED }) {
    const forge = await repo.forge('auto');
    const head = repo.commit('main', { ...changes, [AUDIT]: 'redacted\n' });
    return { forge, head, ...(await forge.publish(publication(head))) };
  }

  test('squashes once onto a base that has moved, past the run’s own files and the ledger', async () => {
    const repo = checkout({ '.e3d-pilot/events.jsonl': '1\n', '.e3d-pilot/.gitignore': '/runs/\n' });
    const { forge, head, pull } = await published(repo);
    expect(pull).toMatchObject({ state: 'open', headSha: head, number: null });
    const base = repo.edit('app.txt', LINES.replace('six', 'SIX'));
    write(join(repo.path, AUDIT), 'the original\n');
    write(join(repo.path, '.e3d-pilot/events.jsonl'), '1\n2\n');

    const [merged, again] = await Promise.all([1, 2].map(() => forge.merge(pull, squash(head))));
    expect(again).toBe(merged);
    expect(repo.git('log', '-1', '--format=%H %P %an %B')).toBe(`${merged} ${base} Example A change\n\nBecause.\n`);
    expect(read(repo.path, 'app.txt')).toBe(CHANGED.replace('six', 'SIX'));
    expect(repo.git('status', '--porcelain')).toBe(' M .e3d-pilot/events.jsonl');
    expect(await forge.tip(BRANCH)).toBeUndefined();
    expect(await forge.pull(pull, head)).toMatchObject({ state: 'merged', mergeSha: merged });
  });

  test('refuses to overwrite edits, a conflict, another head, other commits and the base', async () => {
    const repo = checkout({ '.gitignore': 'data\n' });
    const { forge, head, pull } = await published(repo, { 'app.txt': CHANGED, 'data/new.txt': 'new\n' });
    const base = repo.git('rev-parse', 'main');
    for (const mine of ['data', 'data/new.txt', 'app.txt']) {
      write(join(repo.path, mine), 'mine\n');
      await expect(forge.merge(pull, squash(head))).rejects.toThrow(/you have edits to the same files/);
      expect([read(repo.path, mine), repo.git('rev-parse', 'main')]).toEqual(['mine\n', base]);
      rmSync(join(repo.path, 'data'), { recursive: true, force: true });
    }
    repo.edit('app.txt', 'mine\n');
    await expect(forge.merge(pull, squash(head))).rejects.toThrow(/conflicts with main in app.txt/);
    await expect(forge.publish(publication(repo.commit(base, { b: 'b' })))).rejects.toThrow(/never overwritten/);
    await expect(forge.publish(publication(head, { branch: 'main' }))).rejects.toThrow(/is the base branch/);
    await forge.publish(publication(repo.commit(head, { b: 'b' })));
    await expect(forge.merge(pull, squash(head))).rejects.toThrow(/but the approved head is/);
  });

  test('merges into a base that is not checked out, unless it is being rebased', async () => {
    const repo = checkout();
    repo.edit('other.txt', 'other\n');
    const { forge, head, pull } = await published(repo);
    expect(() => repo.git('rebase', '--exec', 'false', 'HEAD~')).toThrow();
    await expect(forge.merge(pull, squash(head))).rejects.toThrow(/you are rebasing it/);
    repo.git('rebase', '--abort');
    repo.git('checkout', '--quiet', '-b', 'elsewhere');
    expect(await forge.merge(pull, squash(head))).toBe(repo.git('rev-parse', 'main'));
    expect(read(repo.path, 'app.txt')).toBe(LINES);
  });

  test.each([
    ['a fast-forward', false, ['merge --ff-only BRANCH']],
    ['a merge', true, ['merge --no-edit BRANCH']],
    ['a squash', true, ['merge --squash BRANCH', 'commit -m Mine']],
    ['a squash without the audit files', true, ['merge --squash BRANCH', 'rm -rf .e3d-pilot', 'commit -m Mine']],
  ])('notices %s by hand, also after later edits and once the branch is gone', async (_, moves, commands) => {
    const repo = checkout();
    const { forge, head, pull } = await published(repo);
    if (moves) repo.edit('app.txt', LINES.replace('six', 'SIX'));
    for (const giveUp of [
      ['--force', BRANCH, 'main'],
      ['-D', BRANCH],
    ]) {
      repo.git('branch', ...giveUp);
      expect(await forge.pull(pull, head)).toMatchObject({ state: 'closed', mergeSha: null });
    }
    for (const command of commands) repo.git(...command.replace('BRANCH', head).split(' '));
    const mergeSha = repo.git('rev-parse', 'main');
    repo.edit('app.txt', 'rewritten\n');
    expect(await forge.pull(pull, head)).toMatchObject({ state: 'merged', mergeSha });
    repo.git('branch', BRANCH, head);
    expect(await forge.pull(pull)).toMatchObject({ state: 'merged', mergeSha });
    await expect(forge.publish(publication(repo.commit(head, { b: 'b' })))).rejects.toThrow(/has been merged/);
  });
});
