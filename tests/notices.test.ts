import { rmSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { afterAll, describe, expect, test } from 'vitest';
import { makeRepository, makeScratch } from '../scripts/scratch.ts';
import { inert } from '../src/core/forge/inert.ts';
import { candidateSchema } from '../src/core/ideas/candidate.ts';
import { trackIdea } from '../src/forge/tracking.ts';
import { openRepository } from '../src/git/repository.ts';
import { newEvent } from '../src/ledger/identity.ts';
import { Ledger } from '../src/ledger/ledger.ts';
import { notify } from '../src/notify/notify.ts';
import { useHost } from './support/forges.ts';
import { listen, never } from './support/listener.ts';
import { isAlive, read, write } from './support/world.ts';

const scratch = makeScratch('notices', {});
const hook = await listen(() => ({}));
afterAll(() => {
  hook.close();
  rmSync(scratch.dir, { recursive: true, force: true });
});

describe('inert text', () => {
  const shown = (text) => inert(text).replaceAll('\u200b', '|');

  test('breaks what a forge would act on, and nothing else', () => {
    for (const broken of [
      '@|ann, (@|org/team) and _@|bob_',
      'F|ixes #1, c|loses: o/r#2, **r|esolved** GH-3, f|ix [it](https://example.com/o/r/issues/4), r|eopens\n!5',
      `c|loses${' '.repeat(400)}#1`,
      '<|img src=x> <|!-- hidden --> !|[](https://example.com/x.png) &|#64;ann &|commat;ann',
      '[|skip ci] [|ci skip]\ns|kip-checks: true\n/|approve',
      'Mail ann@example.com if a < b && c. See #1 for the prefix, then fix it! [Docs](/docs)\n/usr/bin',
    ])
      expect(shown(broken.replaceAll('|', ''))).toBe(broken);
  });

  test('reads the same, and is not changed a second time', () => {
    const pieces = fc.constantFrom(...'@ a < ! [ & # 1 ; / \\ fix skip ci ]'.split(' '), ' ', '\n');
    fc.assert(
      fc.property(fc.string({ unit: pieces, maxLength: 30 }), (text) => {
        expect(inert(text).replaceAll('\u200b', '')).toBe(text);
        expect(inert(inert(text))).toBe(inert(text));
      }),
    );
  });
});

describe('notices', () => {
  const notice = {
    ...{ event: 'published', repo: '/repo', idea_id: 'idea-1', run_id: 'run-1', url: 'https://example.com/pull/1' },
    subject: '$(false) <!channel> @here\nBcc: ann',
    body: '~!false\n.\nThe key is made-up-0123456789.',
  };
  const env = { ...scratch.env, SOME_TOKEN: 'made-up-0123456789' };
  const email = (command?, to = 'you@example.com') => ({ email: { to, command } });

  test('go to mail and to the hook, as text that runs nothing and pings nobody', async () => {
    const sent = join(scratch.dir, 'sent');
    write(join(scratch.dir, 'mailer/mail'), `#!/bin/sh\n{ printf '[%s]' "$@"; echo; cat; } > ${sent}\n`, 0o755);
    const PATH = `${scratch.dir}/mailer:${scratch.bin}`;
    const E3D_PILOT_WEBHOOK_URL = `${hook.url.replace('://', '://me:p%40ss@')}/secret`;
    const settings = { ...email(), webhook: { url: `${hook.url}/committed` } };
    expect(await notify(settings, { ...env, PATH, E3D_PILOT_WEBHOOK_URL }, notice)).toEqual([]);

    const [subject, body] = ['$(false) <!channel> @here Bcc: ann', '~!false\n.\nThe key is [redacted].'];
    expect(read(sent)).toBe(`[-s][${subject}][you@example.com]\n${notice.url}\n\n ${body.replace('\n.', '\n .')}\n`);
    expect(hook.requests).toMatchObject([
      { line: 'POST /secret', headers: { authorization: `Basic ${btoa('me:p@ss')}` } },
    ]);
    const text = `$(false) &lt;\u200b!channel&gt; @\u200bhere Bcc: ann\n${notice.url}`;
    expect(JSON.parse(hook.requests[0].body)).toEqual({ ...notice, subject, body, text });
    expect(await notify(undefined, env, notice)).toEqual([]);
  });

  test('that fail or hang are warnings, which keep the hook’s URL secret', async () => {
    const webhook = { url: `${hook.url}/secret` };
    const pid = join(scratch.dir, 'pid');
    hook.onNext(/secret/, () => ({ status: 302, headers: { location: '/elsewhere' } }));
    hook.onNext(/secret/, never);
    const warnings = [
      await notify({ ...email('echo "no relay" >&2; exit 3'), webhook }, env, notice),
      await notify(
        { ...email(`sleep 600 & echo $! > ${pid}; wait`), webhook },
        { ...env, E3D_PILOT_FORGE_TIMEOUT: '1' },
        notice,
      ),
      await notify(email(), { ...env, E3D_PILOT_WEBHOOK_URL: 'example.com/secret' }, notice),
      await notify(email('true', '-X/tmp/log'), env, notice),
    ].flat();
    const causes = [
      /no relay/,
      /status 302/,
      /did not end in 1 s/,
      /no answer in 1 s/,
      /mail is not on PATH/,
      /E3D_PILOT_WEBHOOK_URL is invalid/,
      /not an address/,
    ];
    expect(warnings).toEqual(causes.map((cause) => expect.stringMatching(cause)));
    expect(warnings.join()).not.toContain('secret');
    await expect.poll(() => isAlive(read(pid).trim())).toBe(false);
  });
});

describe('tracking', () => {
  const host = useHost('github', scratch);
  let serial = 0;

  async function proposed() {
    const path = makeRepository(scratch, join(scratch.dir, `repo-${++serial}`), { 'app.txt': 'one\n' });
    const [repository, ledger, idea_id] = [await openRepository(path, scratch.env), new Ledger(path), `idea-${serial}`];
    const add = (event, fields = {}) =>
      ledger.append(idea_id, () => [newEvent({ idea_id, event, actor: 'ann', ...fields })]);
    await add('idea_proposed', { candidate: candidateSchema.parse({ title: 'Ask @ann', summary: 'Why.' }) });
    host.board.items.length = 0;
    const E3D_PILOT_TRACKING_PROJECT_URL = `${host.server.url}/orgs/acme/projects/7/views/1`;
    return {
      path,
      add,
      track: (url?, env = {}) =>
        trackIdea(repository, { ...scratch.env, ...host.env, E3D_PILOT_TRACKING_PROJECT_URL, ...env }, url, idea_id),
      synced: async () => (await ledger.read()).history(idea_id).events.flatMap(({ tracking }) => tracking ?? []),
    };
  }

  test('keeps one card from proposal to pull request, through a lost answer, a race and a deletion', async () => {
    const { path, add, track, synced } = await proposed();
    const { board, server } = host;
    server.onNext(/graphql/, () => {
      server.onNext(/graphql/, async (proceed) => (await proceed()) && { status: 502, body: 'Bad gateway' });
    });
    expect(await track()).toMatch(/was not updated/);
    expect(await Promise.all([track(), track()])).toEqual([undefined, undefined]);
    expect(board.items).toMatchObject([{ content: { title: 'Ask @\u200bann' }, column: 'Todo' }]);
    expect(await synced()).toMatchObject([{ project_item_id: board.items[0].id, project_kind: 'draft' }]);
    const asked = server.requests.length;
    await track();
    expect(server.requests).toHaveLength(asked);

    board.items.length = 0;
    board.columns.push('👍 Ready');
    await add('implementation_approved');
    expect(await Promise.all([track(), track()])).toEqual([undefined, undefined]);
    expect(board.items).toMatchObject([{ content: { __typename: 'DraftIssue' }, column: '👍 Ready' }]);

    const hosted = await host.hosting(path);
    await hosted.open('main', 'A change');
    const [{ html_url }] = await hosted.pulls();
    board.items.push({
      id: 'auto-added',
      project: { id: 'project' },
      content: { __typename: 'PullRequest', id: html_url },
    });
    await add('implementation_started');
    await add('implementation_completed', { outcome: { targets: [{ pr_url: html_url }] } });
    expect(await track()).toBeUndefined();
    expect(board.items).toMatchObject([{ id: 'auto-added', column: 'In Progress' }]);
    expect((await synced()).at(-1)).toMatchObject({ project_item_id: 'auto-added', project_kind: 'pr' });
  });

  test('is a warning when it cannot work, and sends a token to no other host', async () => {
    const { track, synced } = await proposed();
    const heard = hook.requests.length;
    const scopes = { errors: [{ type: 'INSUFFICIENT_SCOPES', message: "It requires one of ['read:project']." }] };
    host.server.onNext(/graphql/, () => ({ body: scopes }));
    expect(await track()).toMatch(/read:project.*docs\/forges.md/);
    expect(await track(`${host.server.url}/orgs/acme/projects/8`)).toMatch(/no project at/);
    expect(await track(`${hook.url}/orgs/acme/projects/7`)).toMatch(/is not GitHub/);
    expect(await track('acme/7')).toMatch(/is not like/);
    expect(await track(undefined, { GITHUB_TOKEN: '' })).toMatch(/no token/);
    expect(await track(undefined, { E3D_PILOT_TRACKING_PROJECT_URL: '' })).toBeUndefined();
    expect([await synced(), host.board.items, hook.requests.length]).toEqual([[], [], heard]);
  });
});
