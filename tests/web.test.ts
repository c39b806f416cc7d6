import { chmodSync, symlinkSync } from 'node:fs';
import { basename, join } from 'node:path';
import { expect, test } from 'vitest';
import { autopilotRepo, byTask, task, WRITE } from './support/autopilot.ts';
import { useDashboard } from './support/dashboard.ts';
import { fleetOf } from './support/fleet.ts';
import { firstTime, gate, inRound, negotiation, position, say, synthesis } from './support/script.ts';
import { expectRefusal, read, useWorld, write } from './support/world.ts';

const world = useWorld();
const { serve, open } = useDashboard(world);

const CREDENTIALS = { E3D_PILOT_WEB_AUTH_USER: 'ada', E3D_PILOT_WEB_AUTH_PASS: 'correct: hörse' };
const basic = (password) => ({ authorization: `Basic ${Buffer.from(`ada:${password}`).toString('base64')}` });
const pathOf = (repo, id) => `/ideas/${basename(repo.path)}/${id}`;

test('a login link works once, and a change needs our host, our origin and the token that came with the link', async () => {
  const repo = world.repo();
  const [id, { url, login_url, send }] = await Promise.all([repo.propose(), serve(['--repo', repo.path])]);
  for (const path of ['/', '/api/inbox', '/assets/licenses.txt', '/login', '/login?token=guess'])
    expect((await send(path)).status, path).toBe(401);

  for (let guess = 0; guess < 12; guess++) await send(`/login?token=${guess}`);
  const link = login_url.slice(url.length);
  const { headers } = await send(link);
  expect((await send(link)).text).toContain('has been used');
  expect(headers['set-cookie'][0]).toMatch(/HttpOnly/);
  const [cookie, token] = [headers['set-cookie'][0].split(';')[0], headers.location.split('=')[1]];
  const get = (path, more) => send(path, { headers: { cookie, ...more } });
  expect((await get('/')).headers['content-security-policy']).toMatch(/default-src 'none'; script-src 'self';/);
  expect((await get('/assets/licenses.txt')).text).toMatch(/^preact \d/m);
  expect((await get('/api/site')).text).not.toContain(token);
  expect((await get('/api/inbox', { host: 'rebound.example' })).status).toBe(403);

  const ours = { cookie, origin: url, 'x-csrf-token': token };
  const post = (action, body, headers = ours) => send(`/api${pathOf(repo, id)}/${action}`, { body, headers });
  for (const change of [{ origin: 'http://127.0.0.1:1' }, { origin: 'null' }, { origin: '' }, { 'x-csrf-token': '' }])
    expect((await post('note', { text: 'Forged.' }, { ...ours, ...change })).status).toBe(403);
  expect((await post('approve', {})).text).toContain('digest');
  const digest = JSON.parse((await get(`/api${pathOf(repo, id)}`)).text).result.idea.approval_digest;
  expect((await post('note', { digest, text: 'Mine.', repo: '/' })).text).toContain('unknown key');
  expect((await post('note', { digest, text: 'Mine.' })).status).toBe(200);
  expect(repo.events().map(({ event, text }) => text ?? event)).toEqual(['idea_proposed', 'Mine.']);
  const attaching = { question: 'Q?', rounds: 1, webSearch: 'off', files: [repo.ledger] };
  expect((await send('/api/debates', { body: attaching, headers: ours })).text).toContain('unknown key');

  const run = join(repo.path, '.e3d-pilot/runs/one');
  write(join(run, 'sub/fine.md'), 'Fine.');
  symlinkSync(join(repo.path, 'secrets/key.txt'), join(run, 'link.md'));
  symlinkSync(join(repo.path, 'secrets'), join(run, 'folder'));
  symlinkSync(join(repo.path, 'secrets'), join(run, '../two'));
  const file = (run, name) => get(`/api/files/${basename(repo.path)}?${new URLSearchParams({ run, name })}`);
  expect(JSON.parse((await file('one', 'sub/fine.md')).text).result).toBe('Fine.');
  for (const [run, name] of [
    ['one', '../../config.json'],
    ['one', repo.ledger],
    ['one', 'link.md'],
    ['one', 'folder/key.txt'],
    ['two', 'key.txt'],
    ['..', 'config.json'],
  ])
    expect((await file(run, name)).text, name).toContain('has no file');
});

test('with a password, guesses are limited, decisions bear the name, and no agent learns it', async () => {
  const [repo, broken] = [world.repo(), world.repo()];
  write(broken.ledger, 'not JSON\n{}\n');
  world.provider('a', { draft: 'env >"$SHARED/env"; exit 1' });
  const proxy = 'https://pilot.example';
  const [id, { url, login_url, send, said }] = await Promise.all([
    repo.propose(),
    serve(['--repo', repo.path, '--repo', broken.path], { ...CREDENTIALS, E3D_PILOT_WEB_ORIGIN: proxy }),
  ]);
  expect(login_url).toBeNull();
  expect((await send('/')).headers['www-authenticate']).toMatch(/^Basic/);
  const headers = { ...basic(CREDENTIALS.E3D_PILOT_WEB_AUTH_PASS), host: 'pilot.example', origin: proxy };
  const get = async (path) => JSON.parse((await send(path, { headers })).text);
  const { groups, unreadable } = (await get('/api/inbox')).result;
  expect(unreadable).toMatchObject([{ place: { repo: broken.path }, reason: expect.stringContaining('damaged') }]);
  const body = { digest: groups[0].items[0].idea.approval_digest, implement: true };
  headers['x-csrf-token'] = (await get('/api/site')).csrf;
  const { result } = JSON.parse((await send(`/api${pathOf(repo, id)}/approve`, { body, headers })).text);
  await world.pilot(['jobs', 'attach', result.job_id]);
  expect(repo.events()[1]).toMatchObject({ event: 'implementation_approved', actor: 'ada' });
  expect(read(world.shared('env'))).toContain('E3D_PILOT_STAGE=draft');
  expect(read(world.shared('env'))).not.toContain('correct');

  // A tab that has an old password makes one guess, and a stranger's guesses lock out only strangers.
  for (let again = 0; again < 12; again++) await send('/', { headers: basic('old') });
  const cookieOf = async (path, more) => (await send(path, more)).headers['set-cookie'][0].split(';')[0];
  const cookie = await cookieOf('/', { headers });
  const guesses = await Promise.all(Array.from({ length: 14 }, (_, guess) => send('/', { headers: basic(guess) })));
  expect(guesses.map(({ status }) => status).sort()).toEqual([...Array(9).fill(401), ...Array(5).fill(429)]);
  expect((await send('/', { headers })).status).toBe(429);
  expect((await send('/', { headers: { ...headers, cookie } })).status).toBe(200);
  await expect.poll(said).toMatch(/new browser: \S+\n?/);
  const linked = await cookieOf(/\/login\S+/.exec(said())[0]);
  expect((await send('/', { headers: { cookie: linked } })).status).toBe(401);
  expect((await send('/', { headers: { ...headers, cookie: linked } })).status).toBe(200);

  const refusals = [
    [['--port', new URL(url).port], {}, /is in use/],
    [['--port', '70000'], {}, /--port must be/],
    [[], { E3D_PILOT_WEB_AUTH_USER: 'ada' }, /Set both/],
    [['--repo', world.dir], {}, /not inside a git repository/],
  ];
  await Promise.all(
    refusals.map(async ([args, env, message]) => expectRefusal(await repo.pilot(['web', ...args], { env }), message)),
  );
});

test('an idea goes from the inbox to a merge, and each gate refuses a page that has gone stale', async () => {
  const objection = '---OBJECTIONS---\nseverity: blocker\nwhat_goes_wrong: It forgets <b>rollback</b>.';
  world.provider('b', {
    negotiate: firstTime('objection', `${say(objection)}\n${negotiation('revise')}`, negotiation('approved')),
  });
  world.provider('a', { execute: `${gate('code')}; echo changed >> app.txt` });
  const repo = world.repo({ config: { verify: ['echo checked-$((6 * 7)) # made-up-token-0009'] } });
  const id = await repo.propose('Add a line');
  const page = await open(['--repo', repo.path], { MY_TOKEN: 'made-up-token-0009' });
  await page.follow('Add a line');
  await page.sees('Your decision');
  write(repo.ledger, read(repo.ledger).replace('Change the app.', 'Change it otherwise.'));
  await page.getByLabel('New note').fill('Looks fine.');
  await page.press('Add note');
  await page.locator('form').getByText('is not what you saw').waitFor();
  await page.press('Approve only');
  await page.locator('.decide').getByText('is not what you saw').waitFor();
  expect(repo.events()).toHaveLength(1);

  await page.press('Show the latest');
  await page.sees('Change it otherwise.');
  await page.getByLabel('Show me the plan').check();
  await page.press('Approve and implement');
  await page.sees('It forgets <b>rollback</b>.');
  await page.sees('has stopped for you');
  await page.follow('Inbox');
  await page.sees('Plan ready');
  await page.follow('Add a line');
  await page.sees('Step 1');
  await page.isAccessible();
  const spec = join(repo.path, '.e3d-pilot/runs', repo.events().find(({ run_id }) => run_id).run_id, 'spec-final.md');
  const agreed = read(spec);
  write(spec, agreed.replace('Do it.', 'Do something else.'));
  await page.press('Resume');
  await page.sees('The spec is not what you saw');
  write(spec, agreed);
  await page.getByLabel('Guidance').fill('Keep it short.');
  await page.press('Resume');
  await page.locator('summary', { hasText: 'Round 3' }).getByText('Agreed', { exact: true }).waitFor();
  await page.press('Resume');
  await page.getByRole('log').getByText('phase-1').first().waitFor();
  world.open('code');

  await page.locator('tr.added', { hasText: 'changed' }).waitFor();
  await page.getByText('Verification').click();
  await page.sees('checked-42');
  expect(await page.locator('main').textContent()).not.toContain('made-up-token');
  await page.isAccessible();
  expect(world.prompt('b review')).toContain('Keep it short.');
  const [branch] = repo.branches();
  const elsewhere = world.fresh('checkout');
  repo.git('worktree', 'add', '--quiet', elsewhere, branch);
  write(join(elsewhere, 'app.txt'), 'one\nchanged\nslipped \u202e\r\u2028\u{e0100}in\n');
  write(join(elsewhere, 'secrets/key.txt'), '\0'.repeat(900));
  chmodSync(join(elsewhere, 'secrets/key.txt'), 0o755);
  repo.git('-C', elsewhere, 'commit', '--quiet', '--all', '--message', 'More');
  const head = repo.git('rev-parse', branch);
  await page.press('Approve merge');
  await page.sees(`is ${head.slice(0, 12)}, not`);
  expect(repo.events().at(-1).event).not.toBe('merge_approved');

  await repo.json(['ideas', 'sync', id]);
  await page.getByLabel('Note', { exact: true }).fill('About the head that I saw.');
  await page.press('Request changes');
  await page.sees('has another head or run than the one you saw');
  await page.getByLabel('Note', { exact: true }).fill('');

  await page.press('Sync with the forge');
  await page.locator('tr.added', { hasText: 'slipped {U+202E}{U+D}{U+2028}{U+E0100}in' }).waitFor();
  await page.locator('summary', { hasText: 'key.txt' }).getByText('binary content changed, not shown').waitFor();
  await page.sees('No run has verified or reviewed this head');
  await page.press('Request changes');
  await page.sees('Say what is to be changed.');
  await page.press('Approve merge');
  await page.press('Merge');
  await page.locator('.heading').getByText('Merged', { exact: true }).waitFor();
  expect(repo.events().find(({ event }) => event === 'merge_approved').head_sha).toBe(head);
  expect(repo.git('show', 'main:app.txt')).toContain('slipped');

  await page.follow('Files');
  await page.follow('negotiation-log.md');
  await page.getByRole('heading', { name: 'Round 2' }).waitFor();
  await page.follow('Provenance');
  await page.locator(`[data-node="idea:${id}"]`).waitFor();
  await page.locator('.node', { hasText: 'phase-1' }).waitFor();
  await page.follow('Spend');
  await page.getByRole('img', { name: /^Tokens by provider: .*b \d/ }).waitFor();
  await page.getByRole('rowheader', { name: 'b' }).waitFor();
  await page.isAccessible();
});

test('markup stays text, and ideas of several repositories are found and decided by keyboard', async () => {
  const title = '<img src=x onerror=alert(1)> **Bold** & <script>alert(2)</script>';
  const written = [
    '![pixel](http://elsewhere.example/pixel.png)',
    '[click](javascript:alert(3))',
    'http://elsewhere.example/bare',
    '<iframe src="http://elsewhere.example"></iframe>',
    '<!-- for the coder alone -->',
    '[hidden]: http://elsewhere.example "also for the coder"',
    '| a |\n|---|\n| b | one cell too many |',
    '| a |\n|---|\n| b \\\\| after a backslash |',
  ];
  const [repo, other] = [world.repo(), world.repo()];
  const [, { idea_id }] = await Promise.all([
    other.propose('Plain idea'),
    repo.json(['ideas', 'propose', title, '--summary', ['**Strong**', ...written].join('\n\n')]),
  ]);
  const page = await open(['--repo', repo.path, '--repo', other.path]);
  await page.sees(title);
  await page.isAccessible();
  await page.getByRole('listitem').filter({ hasText: 'Plain idea' }).getByRole('button', { name: 'Reject' }).click();
  await page.keyboard.type('Too plain.\n');
  await page.sees('Rejected: Plain idea');
  expect(other.events().at(-1)).toMatchObject({ event: 'idea_rejected', note: 'Too plain.' });
  await page.press('Approve');
  await page.sees('Approved: <img');
  expect(repo.events().at(-1)).toMatchObject({ event: 'implementation_approved', actor: 'you@example.com' });

  await page.keyboard.press('/');
  await page.sees('2 ideas');
  await page.isAccessible();
  await page.keyboard.type('SCRIPT bold');
  await page.sees('1 idea');
  await page.getByLabel('Status').selectOption('rejected');
  await page.sees('No idea matches');
  await page.getByLabel('Status').selectOption('');
  await page.getByRole('link', { name: title }).waitFor();
  await page.getByRole('heading', { level: 1 }).focus();
  await page.keyboard.type('j\n');
  await page.getByRole('heading', { name: title }).waitFor();
  expect(page.url()).toContain(idea_id);
  const summary = page.locator('.prose').first();
  for (const text of written) expect(await summary.textContent()).toContain(text);
  expect(await summary.locator('strong').textContent()).toBe('Strong');
  expect(await page.locator('main :is(img, script, iframe), .prose a').count()).toBe(0);
  await page.isAccessible();

  await page.getByLabel('Show me the plan').check();
  await page.press('Implement');
  const stale = (route) =>
    route.continue({ postData: { ...route.request().postDataJSON(), workSeen: '0'.repeat(64) } });
  for (const [action, button] of Object.entries({ cancel: 'Cancel the run', revoke: 'Revoke the approval' })) {
    await page.route(`**/${action}`, stale, { times: 1 });
    await page.press(button);
    await page.sees('has another head or run');
    await page.press(button);
  }
  await page.sees('Approve only');
  expect(repo.events().slice(-2)).toMatchObject([{ event: 'implementation_failed' }, { event: 'idea_revoked' }]);
  await page.goto(pathOf(repo, 'idea-000000000000'));
  await page.getByRole('alert').getByText('There is no idea').waitFor();
});

test("an autopilot run's graph moves as its tasks do, and it can be paused, resumed and stopped", async () => {
  const held = (name) => `${gate(name)}; ${WRITE}`;
  const repo = autopilotRepo(world, { a: { execute: byTask({ one: held('one'), two: held('two') }) } });
  const later = Array.from({ length: 40 }, (_, index) => task(`later${index}`, ['three']));
  const tasks = [task('one'), task('two', ['one']), task('three', ['two']), ...later];
  const [page, { result }] = await Promise.all([open(['--repo', repo.path]), repo.run(tasks, ['--detach'])]);
  await page.follow('Runs');
  await page.follow('Carry out the plan.');
  const shows = (id, state) => page.locator(`[data-node="${id}"]`, { hasText: state }).waitFor();
  await shows('one', 'Running');
  await shows('two', 'Pending');
  expect(await page.locator('.edge').count()).toBe(39);
  await page.locator('summary', { hasText: 'Do three' }).click();
  await page.sees('$ test -f three.txt');
  await page.isAccessible();

  await page.press('Pause');
  await page.sees('Pausing');
  world.open('one');
  await page.sees('1 of 43 verified');
  expect(await page.locator('[data-node="one"]').count()).toBe(0);
  await page.getByLabel('Show all 43').check();
  await shows('one', 'Verified');
  await page.sees('Paused');
  await page.follow('Inbox');
  await page.follow('Carry out the plan.');
  const plan = join(repo.path, '.e3d-pilot/runs', result.job_id, 'plan.json');
  const shown = read(plan);
  write(plan, shown.replace('Write three.txt', 'Do something else'));
  await page.press('Resume');
  await page.sees('has edits that are not among the tasks shown');
  write(plan, shown);
  await page.press('Resume');
  await shows('two', 'Running');
  await page.getByRole('log').getByText('two').first().waitFor();
  await page.press('Stop');
  await page.sees('Stopped');
  expect(await repo.status()).toMatchObject({ status: 'stopped' });
  expect(repo.subjects()).toHaveLength(1);

  const link = await page.getByRole('link', { name: 'Open in Temporal' }).getAttribute('href');
  const { location } = (await page.request.get(link, { maxRedirects: 0 })).headers();
  const { ui_url } = await world.json(['engine', 'status']);
  expect(location).toBe(`${ui_url}/namespaces/default/workflows/${result.job_id}`);
});

test('a debate is asked, shown round by round with its dissent, and proposed as an idea', async () => {
  world.provider('a', {
    synthesis: `${gate('verdict')}\n${synthesis('Use SQLite. It is enough.', 'majority', 'c wants Postgres.')}`,
  });
  world.provider('b', { debate: inRound(1, position('Use files.'), position('Use SQLite.')) });
  world.provider('c', { debate: position('Use Postgres.', 'revise') });
  const repo = world.repo();
  const page = await open(['--repo', repo.path]);
  await page.sees('Nothing waits for you');
  await page.follow('Debates');
  await page.getByLabel('Question').fill('Which database?');
  await page.getByLabel('a', { exact: true }).check();
  await page.press('Start the debate');
  await page.sees('A debate needs 2 to');
  await page.isAccessible();
  await page.getByLabel('More seats').fill('b, c');
  await page.press('Start the debate');
  await page.locator('.seat', { hasText: 'Disagrees' }).getByText('Use Postgres.').waitFor();
  world.open('verdict');
  await page.sees('c wants Postgres.');
  expect(await page.locator('.seat', { hasText: 'Changed position' }).locator('h3').allTextContents()).toEqual(['b']);
  await page.isAccessible();

  await page.press('Propose as an idea');
  await page.getByRole('heading', { name: 'Use SQLite', exact: true }).waitFor();
  await page.goBack();
  await page.press('Propose as an idea');
  await page.sees('had been proposed already');
  expect(repo.events()).toMatchObject([
    { event: 'idea_proposed', candidate: { title: 'Use SQLite' } },
    { kind: 'decision', text: expect.stringContaining('DISSENT: c wants Postgres.') },
  ]);
});

test("a fleet's idea shows each target's diff, and its merge approval covers all their heads", async () => {
  const config = { providers: { draft: 'a', negotiate: ['a'], review: ['b'] } };
  const repos = [world.repo({ config }), world.repo({ config })];
  const names = repos.map(({ path }) => basename(path));
  const fleet = fleetOf(world, [...repos.map(({ path }) => path), world.fresh('not-cloned')]);
  await fleet.ideas(['propose', 'Share prices', '--repos', names.join()]);
  const page = await open(['--fleet', fleet.file]);
  await page.follow('Share prices');
  await page.press('Approve and implement');
  for (const name of names) await page.sees(`Diff in ${name}`);
  await page.follow('Inbox');
  await page.sees('Merges');
  expect(await page.getByRole('link', { name: 'Share prices' }).count()).toBe(1);
  await page.follow('Share prices');
  await page.press('Approve merge');
  await page.sees('The merge is approved.');
  const { event, targets } = JSON.parse(read(fleet.state('events.jsonl')).trim().split('\n').at(-1));
  expect([event, ...targets.map(({ head_sha }) => head_sha)]).toEqual([
    'merge_approved',
    ...repos.map((repo) => repo.git('rev-parse', repo.branches()[0])),
  ]);
  const otherBase = (route) => route.continue({ postData: { ...route.request().postDataJSON(), base: 'main,old' } });
  await page.route('**/merge', otherBase, { times: 1 });
  await page.press('Merge');
  await page.sees('Its bases are now main,main');
  await page.press('Merge');
  await page.locator('.heading').getByText('Merged', { exact: true }).waitFor();
  for (const { path } of repos) expect(read(path, 'app.txt')).toBe('one\nchanged\n');
});
