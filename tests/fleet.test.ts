import { mkdirSync, symlinkSync } from 'node:fs';
import { createServer } from 'node:http';
import { basename, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { candidate, ideation, research } from './support/discovery.ts';
import { fleetOf, IDEATING } from './support/fleet.ts';
import { SMALL } from './support/ideas.ts';
import { gate, say } from './support/script.ts';
import { everythingIn, expectRefusal, read, useWorld, write } from './support/world.ts';

const world = useWorld();
const statesIn = ({ results }) => results.map(({ state }) => state);

test('a fleet goes on after failures, skips what is paused, and runs each repository once', async () => {
  world.provider('a', IDEATING);
  const [plain, paused, bare] = [SMALL, {}, null].map((config) => world.repo({ config }));
  write(join(paused.path, '.e3d-pilot/paused'), '');
  mkdirSync(join(plain.path, 'inner'));
  symlinkSync(plain.path, join(world.env.HOME, 'lïnk'));
  const repos = [
    '../nowhere',
    `../${basename(plain.path)}/`,
    '~/lïnk'.normalize('NFD'),
    paused.path,
    bare.path,
    `${plain.path}/inner`,
  ];
  const fleet = fleetOf(world, `\ufeff${JSON.stringify({ repos }, null, 2).replaceAll('\n', '\r\n')}`);

  const { result, exitCode } = await fleet.run([fleet.file, '--parallel', '2']);
  expect(exitCode).toBe(1);
  expect(result.results.map(({ state, note }) => `${state}: ${note}`)).toEqual([
    expect.stringMatching(/^failed: .*nowhere does not exist/),
    expect.stringMatching(
      /^succeeded: 1 new idea; idea-\w+ awaits approval.*approve idea-\w+ --repo \/\S+ --implement/,
    ),
    'skipped: it is paused',
    expect.stringMatching(/^failed: .*e3d-pilot init/),
    expect.stringMatching(/^failed: .*inner is not the top folder/),
  ]);
  expect(result).toMatchObject({ totals: { total: 5, succeeded: 1, failed: 3, skipped: 1 }, usage: { calls: 2 } });
  expect(world.calls()).toEqual(['a discover', 'a ideate']);
  expect((await world.pilot(['jobs', 'attach', result.job_id])).stdout).toContain('1 succeeded, 3 failed, 1 skipped');

  const { unreadable } = await world.json(['status', '--fleet', fleet.file]);
  expect(unreadable.map(({ place }) => basename(place.repo))).toEqual(['nowhere', 'inner']);

  const [{ idea_id }] = await plain.json(['ideas', 'list']);
  await plain.json(['ideas', 'approve', idea_id]);
  write(join(world.env.HOME, 'e3d-fleet.json'), JSON.stringify(['lïnk']));
  const built = await world.json(['fleet', 'implement-approved']);
  expect(built.results[0].ideas).toMatchObject([{ idea_id, state: 'succeeded', note: plain.branches()[0] }]);
  expect((await world.json(['fleet', 'sync'])).results[0].note).toBe('1 pull request checked');
});

test('a fleet file that cannot be used is refused by name', async () => {
  const cases = [
    ['[]', /lists no repository/],
    ['["git@example.com:me/api.git"]', /path of a clone/],
    ['["a",]', /not valid JSON/],
    ['[{"path": "a"}]', /"repos.0": expected a path/],
    ['{"repos": ["a"], "traning": {}}', /unknown key "traning"/],
  ];
  const refuses = async ([text, message]) =>
    expectRefusal(await world.pilot(['fleet', fleetOf(world, text).file]), message);
  await Promise.all(cases.map(refuses));
  expectRefusal(await world.pilot(['fleet', fleetOf(world, ['a']).file, '--parallel', '0']), /--parallel is invalid/);
});

test('cancelling a fleet stops what runs and starts no more', async () => {
  world.provider('a', { ...IDEATING, discover: gate('never') });
  const fleet = fleetOf(world, [world.repo().path, world.repo().path]);
  const { job_id } = await world.json(['fleet', fleet.file, '--parallel', '1', '--detach']);
  await world.started('a discover');
  expect((await world.json(['jobs', 'cancel', job_id])).state).toBe('cancelled');
  expect((await world.json(['jobs', 'list'])).filter(({ state }) => state === 'running')).toEqual([]);
  const { stdout } = await world.pilot(['jobs', 'attach', job_id, '--json']);
  expect(statesIn(JSON.parse(stdout))).toEqual(['cancelled', 'cancelled']);
  expect(world.calls()).toEqual(['a discover']);
});

/** Live instances and Discord, on one loopback port. */
async function operations() {
  const asked = [];
  const post = (id, ...counts) => ({ author: { id }, reactions: counts.map((count) => ({ count })) });
  const channels = { 1: [post('42', 2, 1), post('420', 9)], 2: [post('42'), post('7', 5)], 3: [post('7', 5)], 5: {} };
  const server = createServer(({ url, headers }, response) => {
    asked.push(`${url} ${headers.authorization ?? ''}`.trim());
    const [, kind, value] = url.split('/');
    const hops = { once: '/status/200', twice: '/hop/once', file: 'ftp://127.0.0.1/x' };
    if (kind === 'status') response.writeHead(Number(value)).end();
    else if (kind === 'slow') setTimeout(() => response.end(), 1600);
    else if (kind === 'hop') response.writeHead(302, { location: hops[value] }).end();
    else response.writeHead(channels[value] ? 200 : 429).end(JSON.stringify(channels[value]));
  });
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  onTestFinished(() => server.close().closeAllConnections());
  return { asked, url: `http://127.0.0.1:${server.address().port}` };
}

test('fleet discover proposes what spans repositories, and reports on live operations', async () => {
  const [feed, shop] = ['Prices by the second.', 'Takes payments.'].map((text) =>
    world.repo({ files: { 'README.md': text } }),
  );
  const [one, two] = [feed, shop].map(({ path }) => basename(path));
  const slate = ideation(
    'candidate-1',
    candidate(1, 'Alone', [5, 5], { Repos: one }),
    candidate(2, 'Sell the feed', [4, 4], { Repos: `**${two}** (primary) and \`${one.toUpperCase()}\`` }),
    candidate(3, 'Elsewhere', [5, 5], { Repos: `${one}, ${two}, moon` }),
    candidate(4, 'Bundle', [3, 3], { Repos: `${one}, ${two}` }),
  );
  const look = 'env >>"$SHARED/seen"';
  world.provider('a', {
    check: `${look}; exit 0`,
    discover: `${look}\n${research('a')}`,
    ideate: slate,
    score: say('candidate-2: 90\ncandidate-4: 10'),
  });
  const { asked, url } = await operations();
  const paths = ['hop/once', 'slow', 'status/204', 'status/503', 'hop/twice', 'hop/file'];
  const config = {
    providers: { discover: 'a', ideate: ['a'] },
    candidate_scoring: { provider: 'a' },
    live_instances: paths.map((name) => ({ name, url: `${url}/${name}` })),
    social_accounts: [...'12345'].map((id) => ({ platform: 'discord', name: id, channel_id: id, bot_user_id: '42' })),
  };
  const fleet = fleetOf(world, [feed.path, shop.path, 'gone']);
  expectRefusal(await world.pilot(['fleet', 'discover', fleet.file]), /config.json must name the models/);
  write(fleet.state('config.json'), JSON.stringify(config));
  const secrets = {
    DISCORD_BOT_TOKEN: 'made-up.token-123',
    GH_TOKEN_FILE: write(world.fresh('token'), 'made-up.token-456'),
    E3D_MCP_AUTH_TOKENS: 'me:made-up.token-789',
    E3D_PILOT_WEB_AUTH_PASS: 'made-up.password',
  };
  const env = { ...secrets, E3D_PILOT_DISCORD_API_URL: url, OPENAI_API_KEY: 'for-a-model' };

  const { result, stderr } = await fleet.run(['discover', fleet.file], { env });
  expect(stderr).toMatch(/left out.*gone does not exist/);
  expect(result.candidates.map(({ title, repos, obstacle }) => [title, obstacle ?? repos])).toEqual([
    ['Sell the feed', [shop.path, feed.path]],
    ['Bundle', [feed.path, shop.path]],
    ['Alone', 'it names fewer than 2 repositories'],
    ['Elsewhere', 'the fleet has no one repository named moon'],
  ]);
  expect(world.prompt('a discover')).toMatch(/Prices by the second.*Takes payments/s);
  const findings = read(fleet.state('runs', result.run_id, 'findings.md'));
  expect(findings).toMatch(new RegExp(`## Portfolio.*${feed.git('rev-parse', 'HEAD')}.*## Cross-Repo Context`, 's'));
  const amiss = [
    'slow: degraded (HTTP 200)',
    'status/204: degraded (HTTP 204)',
    'status/503: down (HTTP 503)',
    'hop/twice: down (it redirects more than once)',
    'hop/file: down (it redirects to an address that is not plain HTTP or HTTPS)',
  ];
  const quiet = '2 (Discord): zero engagement (0 reactions on 1 recent message)';
  const failed = [
    '4 (Discord): collection failed (HTTP 429)',
    '5 (Discord): collection failed (the answer is no list of messages)',
  ];
  const section = findings.slice(findings.indexOf('## Live Operations')).replace(/, \d+ ms|^- /gm, '');
  expect(section.split('\n').filter(Boolean)).toEqual([
    '## Live Operations',
    '### Live Instance Status',
    expect.stringMatching(/^hop.once: \w+ \(HTTP 200\)$/),
    ...amiss,
    '### Social Engagement',
    '1 (Discord): 3 reactions on 1 recent message',
    quiet,
    '3 (Discord): no recent messages found',
    ...failed,
    '### Operational Recommendations',
    ...[
      ...(section.includes('once: healthy') ? [] : ['hop/once: degraded (HTTP 200)']),
      ...amiss,
      quiet,
      ...failed,
    ].map((line) => `Look into ${line}`),
  ]);
  expect(asked.toSorted()).toEqual(
    [
      ...[...paths, 'hop/once', 'status/200'].map((path) => `/${path}`),
      ...[...'12345'].map((id) => `/channels/${id}/messages?limit=50 Bot ${env.DISCORD_BOT_TOKEN}`),
    ].sort(),
  );
  expect(JSON.parse(read(fleet.state('runs', result.run_id, 'fleet-ideate-scoring.json'))).workers).toBe(3);
  expect(everythingIn(fleet.root, join(world.home, 'jobs'))).not.toContain(env.DISCORD_BOT_TOKEN);
  const seen = read(world.shared('seen'));
  expect(seen).toContain('E3D_PILOT_CHECK=1');
  expect(Object.keys(env).filter((name) => seen.includes(`${name}=`))).toEqual([
    'E3D_PILOT_DISCORD_API_URL',
    'OPENAI_API_KEY',
  ]);
  expectRefusal(await fleet.ideas(['approve', result.candidates[2].idea_id]), /fewer than 2 repositories/);

  asked.length = 0;
  const other = write(world.fresh('config'), JSON.stringify({ ...config, live_instances: [] }));
  const again = (
    await fleet.run(['discover', fleet.file, '--config', other], { env: { ...env, DISCORD_BOT_TOKEN: '' } })
  ).result;
  expect(again.candidates.filter(({ created }) => created)).toEqual([]);
  expect(world.prompt('a ideate')).toMatch(
    /No live instances configured.*DISCORD_BOT_TOKEN is not set.*\(proposed\) Sell the feed/s,
  );
  expect(asked).toEqual([]);

  write(other, JSON.stringify({ ...config, live_instances: [{ name: 'x', url: `http://me:pw@${url.slice(7)}` }] }));
  expectRefusal(
    await world.pilot(['fleet', 'discover', fleet.file, '--config', other]),
    /"live_instances.0.url".*no user/,
  );
  write(fleet.state('paused'), '');
  const idle = await Promise.all([fleet.run(['discover', fleet.file]), fleet.ideas(['merge-approved'])]);
  expect(idle).toMatchObject([
    { exitCode: 0, result: { paused: true } },
    { exitCode: 0, result: [] },
  ]);
});
