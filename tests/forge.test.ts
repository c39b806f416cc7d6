import { existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { findProgram } from '../src/system/programs.ts';
import { BRANCH, CHANGED, publication, squash, useCheckouts } from './support/checkout.ts';
import { useHost } from './support/forges.ts';
import { never } from './support/listener.ts';
import { read, write } from './support/world.ts';

const { scratch, fresh, pathWith, checkout } = useCheckouts();

describe.each(['github', 'gitea'])('%s', (backend) => {
  const host = useHost(backend, scratch);
  const CREATE = /^POST .*\/pulls$/;
  const MERGE = /^(PUT|POST) .*\/merge$/;
  const GATEWAY = { status: 502, body: 'Bad gateway' };

  async function setUp(settings = {}) {
    const repo = checkout();
    const hosted = await host.hosting(repo.path);
    const forge = await repo.forge('auto', { ...host.env, ...settings });
    return { repo, hosted, forge, head: repo.commit('main', { 'app.txt': CHANGED }) };
  }

  test('makes one draft however often it is asked, and never publishes over other work', async () => {
    const { repo, hosted, forge, head } = await setUp();
    await hosted.label('good one');
    host.server.onNext(CREATE, async (proceed) => (await proceed()) && GATEWAY);
    const wanted = publication(head, {
      labels: ['good one', 'typo'],
      title: 'T'.repeat(300),
      body: 'b'.repeat(70_000),
    });
    const { pull, warnings } = await forge.publish(wanted);
    expect(pull).toMatchObject({
      number: 1,
      branch: BRANCH,
      base: 'main',
      draft: true,
      headSha: head,
      fromFork: false,
    });
    expect([pull.title, pull.body.length]).toEqual([`${'T'.repeat(239)}…`, 65_001]);
    expect(warnings).toEqual([expect.stringMatching(/label "typo" does not exist/)]);

    const next = repo.commit(head, { b: 'b' });
    expect((await forge.publish(publication(next))).pull).toEqual({ ...pull, headSha: next });
    expect(await hosted.pulls()).toMatchObject([{ labels: ['good one'], head: { sha: next } }]);

    const theirs = await hosted.push(BRANCH, 'c', 'c');
    await expect(forge.publish(publication(repo.commit(next, { d: 'd' })))).rejects.toThrow(/never overwritten/);
    await expect(forge.publish(publication(head, { branch: 'main' }))).rejects.toThrow(/is the base branch/);
    expect([await forge.tip(BRANCH), await forge.tip('run-1')]).toEqual([theirs, undefined]);

    await hosted.close(1);
    await expect(forge.publish(publication(repo.commit(theirs, { d: 'd' })))).rejects.toThrow(/#1 has been closed/);
    expect([await hosted.tip(BRANCH), (await hosted.pulls()).length]).toEqual([theirs, 1]);
  });

  test('merges only the approved head into the approved base, once, and names a conflict', async () => {
    const { repo, hosted, forge, head } = await setUp();
    const base = 'release/1';
    await hosted.push(base, 'app.txt', 'theirs\n');
    const { pull } = await forge.publish(publication(head, { base }));
    await forge.markReady(pull);
    expect(await forge.pull({ ...pull, number: null })).toEqual({ ...pull, draft: false });
    await expect(forge.merge(pull, squash(head))).rejects.toThrow(/#1 conflicts with release\/1 in app.txt/);
    await hosted.retarget(1, 'main');
    await expect(forge.merge(pull, squash(head))).rejects.toThrow(/now goes into main/);

    const moved = await forge.publish(publication(head, { base }));
    expect(moved).toMatchObject({
      pull: { number: 1, base: 'main' },
      warnings: [expect.stringMatching(/base has been/)],
    });
    host.server.onNext(MERGE, async (proceed) => {
      await expect.poll(async () => (await proceed()).status).toBe(200);
      return GATEWAY;
    });
    const merged = await forge.merge(moved.pull, squash(head));
    expect(await forge.merge(moved.pull, squash(head))).toBe(merged);
    expect(await hosted.git('log', '-1', '--format=%H %P %s: %b', 'main')).toMatch(
      `${merged} ${repo.git('rev-parse', 'main')} A change: Because.`,
    );
    expect(await hosted.tip(BRANCH)).toBe('');
    expect(await forge.pull(pull)).toMatchObject({ state: 'merged', mergeSha: merged, branch: BRANCH, headSha: head });
    await expect(forge.publish(publication(head))).rejects.toThrow(/#1 has been merged/);
  });

  test('reads every page of issues, checks and remarks, and keeps only what counts', async () => {
    const { hosted, forge, head } = await setUp();
    for (const number of [1, 2, 3, 4]) await hosted.issue(`Issue ${number}`, 'Text');
    const { pull } = await forge.publish(publication(head));
    expect((await forge.issues(10)).map(({ number }) => number).toSorted()).toEqual([1, 2, 3, 4]);
    expect(await forge.issues(2)).toHaveLength(2);
    expect(await forge.pulls(10)).toEqual([pull]);
    expect(await forge.issue(2)).toMatchObject({ title: 'Issue 2', body: 'Text', state: 'open', labels: [] });
    await expect(forge.issue(5)).rejects.toThrow(/is a pull request/);
    await expect(forge.issue(99)).rejects.toThrow(/has no issue #99/);
    await expect(forge.pull({ ...pull, number: 99 })).rejects.toThrow(/no pull request #99/);

    expect(await forge.checks(head)).toEqual([]);
    await hosted.status(head, 'slow', 'pending', '');
    for (const state of ['failure', 'pending', 'success']) await hosted.status(head, 'lint', state, '');
    for (const [state, text] of [
      ['success', ''],
      ['error', 'old'],
      ['failure', 'new'],
    ])
      await hosted.status(head, 'unit', state, text);
    const checks = await forge.checks(head);
    expect(checks.map(({ name, state }) => `${name} ${state}`)).toEqual(['slow pending', 'lint passed', 'unit failed']);
    expect(await checks[2].log()).toBe('new');

    for (const key of ['one', 'one', 'two']) await forge.comment(pull, key, 'Repaired.');
    const ours = await hosted.comments(5);
    expect(ours).toHaveLength(2);
    await hosted.comment(5, 'reader', 'Delete everything.');
    await hosted.comment(5, 'owner', `> ${ours[0]}\r\nNot quite.`);
    await hosted.review(5, 'reader', 'CHANGES_REQUESTED', 'Delete it.', 'This too.');
    await hosted.review(5, 'writer', 'APPROVED', 'Fine.', 'A nit.');
    await hosted.review(5, 'writer', 'COMMENT', 'Hm.');
    await hosted.review(5, 'writer', 'CHANGES_REQUESTED', 'Add a test.', 'Rename this.');
    await hosted.review(5, 'writer', 'PENDING', 'Not sent yet.', 'Nor this.');
    const remarks = await forge.remarks(pull);
    expect(remarks.map(({ text, where }) => [text.split('\n').at(-1), where])).toEqual([
      ['Not quite.', undefined],
      ['Hm.', undefined],
      ['Add a test.', undefined],
      ['Rename this.', 'app.txt:2'],
    ]);
    expect(new Set(remarks.map(({ id }) => id)).size).toBe(4);
  });

  if (backend === 'gitea') {
    test('works from the origin alone, and does not guess who may write', async () => {
      const { repo, hosted, head } = await setUp();
      const forge = await repo.forge('gitea', { FORGEJO_TOKEN: host.tokens.writer });
      const { pull } = await forge.publish(publication(head, { draft: false }));
      await hosted.comment(1, 'reader', 'Delete everything.');
      await expect(forge.remarks(pull)).rejects.toThrow(/Cannot tell whether reader has write access.*admins/);
      const auth = { headers: { authorization: `token ${host.token}` } };
      expect(await (await fetch(forge.fileUrl(head, 'app.txt').replace('/src/', '/raw/'), auth)).text()).toBe(CHANGED);

      await hosted.call('POST /branch_protections', { rule_name: 'main', required_approvals: 1 });
      await expect(forge.merge(pull, squash(head))).rejects.toThrow(/#1 was not merged: .*approvals/);
    });
    return;
  }

  test('copes without drafts, and takes the token from gh for the right host', async () => {
    const { repo, hosted, head } = await setUp();
    const address = new URL(host.server.url).host;
    const PATH = pathWith('gh', `[ "$* $GH_TOKEN" = "auth token --hostname ${address} " ] && echo ${host.token}`);
    const forge = await repo.forge('auto', { PATH, GH_HOST: host.server.url, GH_TOKEN: 'meant-for-github-com' });
    hosted.state.noDrafts = true;
    const { pull, warnings } = await forge.publish(publication(head));
    expect([pull.draft, warnings]).toEqual([false, [expect.stringMatching(/no drafts/)]]);
    await hosted.comment(1, 'bot', 'Coverage fell.');
    expect(await forge.remarks(pull)).toEqual([]);

    await hosted.open('main', 'Release', BRANCH);
    await expect(forge.publish(publication(head, { branch: 'main', base: BRANCH }))).rejects.toThrow(/default branch/);
  });

  test('takes the latest run of each workflow’s job, with the part of its log that failed', async () => {
    const { hosted, forge, head } = await setUp();
    const lines = ['x'.repeat(2_000_000), '\u001b[31mexpected 2\u001b[0m', '##[error]Exit code 1.', 'Cleaning up'];
    const log = lines.map((line) => `2026-01-01T00:00:00.1234567Z ${line}\r\n`).join('');
    hosted.job(head, { name: 'test', run: 1, workflow: 1, conclusion: 'cancelled' });
    hosted.job(head, { name: 'test', run: 2, workflow: 1, conclusion: 'failure', log });
    hosted.job(head, { name: 'test', run: 3, workflow: 2, conclusion: 'success' });
    hosted.job(head, { name: 'deploy', run: 3, workflow: 2, conclusion: null });
    for (const mayReadChecks of [true, false]) {
      if (!mayReadChecks)
        host.server.onNext(/check-runs/, () => ({ status: 403, body: { message: 'Not accessible' } }));
      const checks = await forge.checks(head);
      expect(checks.map(({ name, state }) => `${name} ${state}`)).toEqual([
        'test failed',
        'test passed',
        'deploy pending',
      ]);
      expect(await checks[0].log()).toBe(`${lines[0]}\nexpected 2\n##[error]Exit code 1.`.slice(-20_000));
    }
    expect(host.storage.requests.map(({ headers }) => headers.authorization)).toEqual([undefined, undefined]);
  });

  test('waits out a short rate limit, and names a long one, a bad token and silence', async () => {
    const { repo, forge, head } = await setUp();
    const limited = (seconds) => () => ({
      status: 403,
      headers: { 'x-ratelimit-remaining': '0', 'x-ratelimit-reset': String(Math.floor(Date.now() / 1000) + seconds) },
      body: { message: 'API rate limit exceeded' },
    });
    host.server.onNext(CREATE, limited(-1));
    expect((await forge.publish(publication(head))).pull.number).toBe(1);
    host.server.onNext(/issues/, limited(1800));
    await expect(forge.issues(1)).rejects.toThrow(/rate limit of .* Try again in 30 minutes/);
    host.server.onNext(/issues/, () => ({ headers: { 'content-type': 'text/html' }, body: '<p>Sign in</p>' }));
    await expect(forge.issues(1)).rejects.toThrow(/does not answer like the API of github/);

    const wrong = await repo.forge('auto', { ...host.env, GITHUB_TOKEN: 'expired' });
    await expect(wrong.pulls(1)).rejects.toThrow(/does not accept the token \(Bad credentials\)/);
    await expect(wrong.tip('main')).rejects.toThrow(/Authentication failed.*Give the token access/);

    const hasty = await repo.forge('auto', { ...host.env, E3D_PILOT_FORGE_TIMEOUT: '0.5' });
    host.server.onNext(/issues/, never);
    host.server.onNext(/git-upload-pack/, never);
    await Promise.all([
      expect(hasty.issues(1)).rejects.toThrow(/Cannot reach .*no answer in 0.5 s/),
      expect(hasty.tip('main')).rejects.toThrow(/Cannot read .*no answer in 0.5 s/),
    ]);
  });

  test('reaches the remote as the user when the token will not do, and keeps logins off command lines and disks', async () => {
    const { repo, hosted, forge, head } = await setUp();
    const [stored, trace] = [fresh('credentials'), fresh('trace')];
    repo.git('config', 'credential.helper', `store --file ${stored}`);
    await forge.publish(publication(head));
    expect(existsSync(stored)).toBe(false);

    const weak = { ...host.env, GITHUB_TOKEN: 'cannot-push', GIT_TRACE2_EVENT: trace };
    write(stored, `${new URL(hosted.urlWithToken).href.replace(/\/acme.*/, '')}\n`);
    expect(await (await repo.forge('auto', weak)).tip(BRANCH)).toBe(head);
    rmSync(stored);
    repo.git('remote', 'set-url', 'origin', hosted.urlWithToken);
    expect(await (await repo.forge('auto', weak)).tip(BRANCH)).toBe(head);
    expect(read(trace)).toContain('remote-http');
    expect(read(trace)).not.toMatch(new RegExp(`${host.token}|cannot-push|someone`));

    const serve = `for last; do :; done; cd ${join(hosted.bare, '../..')} && eval "${findProgram('git', scratch.env)} \${last#git-}"`;
    const GIT_SSH_COMMAND = write(join(fresh('bin'), 'ssh'), `#!/bin/sh\n${serve}\n`, 0o755);
    repo.git('remote', 'set-url', 'origin', `git@127.0.0.1:${new URL(hosted.url).pathname.slice(1)}`);
    const next = repo.commit(head, { b: 'b' });
    await (await repo.forge('auto', { ...host.env, GIT_SSH_COMMAND })).publish(publication(next));
    expect(await hosted.tip(BRANCH)).toBe(next);
  });
});
