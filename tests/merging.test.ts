import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { quickRepo, SMALL } from './support/ideas.ts';
import { expectRefusal, read, useWorld, write } from './support/world.ts';

const world = useWorld();

/** Adds a commit to a branch, as someone else would, and returns it. */
function push(repo, branch, file = 'extra.txt') {
  const folder = world.fresh('other');
  repo.git('worktree', 'add', folder, branch);
  write(join(folder, file), 'pushed\n');
  repo.git('-C', folder, 'add', file);
  repo.git('-C', folder, 'commit', '-m', 'Pushed');
  repo.git('worktree', 'remove', folder);
  return repo.git('rev-parse', branch);
}

test('the second gate merges only an approved head, a change request voids that, and edits are never overwritten', async () => {
  const repo = quickRepo(world, { config: SMALL });
  const id = repo.propose('A change that fixes', { summary: '#3, for @ann.' });
  const result = await repo.json(['ideas', 'approve', id, '--implement']);
  const main = repo.git('rev-parse', 'main');
  expectRefusal(await repo.pilot(['ideas', 'merge', id]), /it is implemented.*approve-merge/);
  expectRefusal(await repo.pilot(['ideas', 'approve-merge', id, '--head-sha', main]), /Review it again/);
  expect(await repo.json(['ideas', 'approve-merge', id])).toMatchObject({
    head_sha: result.final_pr_head_sha,
    changed: true,
  });
  expect((await repo.json(['ideas', 'approve-merge', id])).changed).toBe(false);

  const pushed = push(repo, result.branch);
  expect(await repo.ideas(['merge', id])).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining('its head has moved'),
    result: { status: 'merge_failed' },
  });
  expectRefusal(await repo.pilot(['ideas', 'merge', id]), /it is merge_failed/);
  expect((await repo.ideas(['approve-merge', id])).stderr).toContain(
    `No run has verified or reviewed ${pushed.slice(0, 12)}`,
  );

  const rejected = repo.propose();
  await repo.json(['ideas', 'reject', rejected, '--reason', 'Not now']);
  await repo.json(['ideas', 'request-changes', id, '--reason', 'Say it louder']);
  await world.kill('server', 'worker');
  await world.json(['engine', 'start']);
  expectRefusal(await repo.pilot(['ideas', 'merge', id]), /it is changes_requested/);
  expect(world.calls()).toHaveLength(4);

  // Alone this keeps under the ceiling of 100 lines, but not with what the branch has already.
  world.provider('a', { execute: 'seq 99 >more.txt' });
  expect((await repo.ideas(['implement-approved'])).result).toMatchObject([
    { idea_id: id, state: 'failed', result: { gate: 'diff-ceiling-exceeded' } },
  ]);
  expect([repo.status(id), repo.status(rejected)]).toEqual(['changes_requested', 'rejected']);
  expect(await repo.json(['ideas', 'implement-approved'])).toMatchObject([{ state: 'skipped' }]);

  world.provider('a', { execute: 'echo LOUD >>app.txt' });
  const revised = await repo.json(['ideas', 'request-changes', id, '--reason', 'And shorter', '--implement']);
  expect([revised.branch, repo.branches()]).toEqual([result.branch, [result.branch]]);
  expect(repo.git('rev-parse', `${revised.reviewed_sha}^`)).toBe(pushed);
  expect(world.prompt('a execute revision')).toMatch(/Phase 1 - Step 1.*Say it louder\s+And shorter/s);
  expect(world.prompt('b review')).toMatch(/Say it louder.*\+changed\n\+LOUD.*\+pushed/s);
  expect(world.prompt('b review')).not.toContain('negotiation-log.md');
  expect(read(revised.run_dir, 'publish-summary.md')).toContain('Requested: Say it louder; And shorter\n');

  await repo.json(['ideas', 'approve-merge', id]);
  write(join(repo.path, 'app.txt'), 'my edit\n');
  expect(await repo.ideas(['merge', id])).toMatchObject({ exitCode: 1, result: { status: 'approved_for_merge' } });
  expect([read(repo.path, 'app.txt'), repo.git('rev-parse', 'main')]).toEqual(['my edit\n', main]);
  repo.git('checkout', 'app.txt');
  expect(await repo.json(['ideas', 'merge', id])).toMatchObject({
    status: 'merged',
    merge_sha: repo.git('rev-parse', 'main'),
  });
  const head = revised.final_pr_head_sha;
  expect([read(repo.path, 'app.txt'), repo.git('diff', head, 'main'), repo.branches()]).toEqual([
    'one\nchanged\nLOUD\n',
    '',
    [],
  ]);
  expect(repo.git('log', '-1', '--format=%P %B').trim().replaceAll('\u200b', '|')).toBe(
    `${main} A change that f|ixes\n\n#3, for @|ann.\n\nE3d-Idea: ${id}\nE3d-Run: ${result.run_id}\nE3d-Run: ${revised.run_id}`,
  );
  expect(repo.git('rev-parse', `refs/e3d-pilot/merged/${id}`)).toBe(head);
  expect((await repo.pilot(['ideas', 'verify'])).exitCode).toBe(0);
});

describe('sync', () => {
  test('sees new heads, closures and outside merges of adopted branches, and approves nothing', async () => {
    const repo = world.repo({ config: { ...SMALL, approval: { merge_required: false } } });
    const ids = {};
    for (const name of ['moved', 'merged', 'closed']) {
      repo.git('branch', name);
      push(repo, name, `${name}.txt`);
      ids[name] = (await repo.json(['ideas', 'adopt', name])).idea_id;
    }
    expect(await repo.json(['ideas', 'adopt', 'moved'])).toMatchObject({
      idea_id: ids.moved,
      status: 'implemented',
      implementation_approval: null,
      merge_approval: null,
    });
    expectRefusal(await repo.pilot(['ideas', 'adopt', 'absent']), /no branch "absent"/);
    await repo.json(['ideas', 'approve-merge', ids.moved]);
    push(repo, 'moved');
    repo.git('merge', '--squash', 'merged');
    repo.git('commit', '-m', 'By hand');
    repo.git('branch', '-D', 'closed');

    const rows = Object.fromEntries(
      (await repo.json(['ideas', 'sync'])).map((row) => [row.idea_id, [row.event, row.status]]),
    );
    expect(rows).toEqual({
      [ids.moved]: ['merge_approval_invalidated', 'implemented'],
      [ids.merged]: ['merge_observed_external', 'merged'],
      [ids.closed]: ['idea_closed', 'closed'],
    });
    const ledger = read(repo.ledger);
    expect((await repo.pilot(['ideas', 'sync'])).stdout).toMatch(/^idea-\w+ +implemented +open at \w+$/);
    expect(read(repo.ledger)).toBe(ledger);

    await repo.json(['ideas', 'request-changes', ids.moved, '--reason', 'More']);
    expectRefusal(await repo.pilot(['ideas', 'implement', ids.moved]), /has no approval to be worked on/);
    expect(await repo.json(['ideas', 'approve', ids.moved, '--implement'])).toMatchObject({ branch: 'moved' });

    // This config lets a person's merge stand as the approval, but not for a head that nobody has seen.
    const pushed = push(repo, 'moved', 'late.txt');
    expectRefusal(await repo.pilot(['ideas', 'merge', ids.moved]), /its head has moved.*--head-sha/);
    await repo.json(['ideas', 'merge', ids.moved, '--head-sha', pushed.slice(0, 8), '--actor', 'me']);
    expect(repo.events().slice(-2)).toMatchObject([
      { event: 'merge_approved', actor: 'me', head_sha: pushed },
      { event: 'merge_completed' },
    ]);
  });
});
