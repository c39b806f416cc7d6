import { once } from 'node:events';
import { existsSync, renameSync } from 'node:fs';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { ANSWER, keyOf, never, refuse, usageRows, useModels } from './support/mock-models.ts';
import { everythingIn, expectRefusal, read, useWorld, write } from './support/world.ts';

const models = await useModels();
const world = useWorld(models.settings);
world.env.TMPDIR = world.dir;

const BUILT_IN = ['anthropic-api', 'openai-api', 'gemini-api', 'xai-api', 'bedrock', 'azure-openai', 'local'];
const NO_AWS_KEYS = { AWS_ACCESS_KEY_ID: '', AWS_SECRET_ACCESS_KEY: '' };

const argsFor = (seats, rounds = 1) => [
  'Ship it?',
  '--providers',
  `a,b,${seats}`,
  '--rounds',
  `${rounds}`,
  '--web-search',
  'off',
];
/** A debate in which the scripted a and b keep things going, whatever becomes of the other seats. */
const debate = (seats, env = {}, rounds = 1) => world.json(['debate', ...argsFor(seats, rounds)], { env });
const lost = (result) => Object.fromEntries(result.seats_unavailable.map(({ provider, reason }) => [provider, reason]));
const spent = ({ debate_id }) => Object.fromEntries(usageRows(world, debate_id).map((row) => [row.provider, row]));
const statuses = async (env) => {
  const listed = await world.json(['providers', 'list'], { env });
  return Object.fromEntries((listed.providers ?? listed).map((status) => [status.name, status]));
};

describe('every API provider', () => {
  test('answers with its own key, measured usage and a price, and leaves no key behind', async () => {
    world.userConfig({
      endpoints: { router: { base_url: `${models.url}/router/v1`, model: 'mixtral', api_key_env: 'ROUTER_KEY' } },
      prices: { router: { input: 1, cached_input: 0.5, output: 2 } },
    });
    const result = await debate([...BUILT_IN, 'router'], { ROUTER_KEY: keyOf('router') });
    expect(lost(result)).toEqual({});
    const rows = spent(result);
    for (const name of [...BUILT_IN, 'router']) {
      expect(rows[name], name).toMatchObject({ input_tokens: 1000, output_tokens: 100, estimated: false });
      if (name !== 'local') expect(rows[name].usd, name).toBeGreaterThan(0);
    }
    expect(rows.local.usd).toBe(0);
    expect(rows.router.usd).toBeCloseTo((600 + 400 * 0.5 + 100 * 2) / 1e6, 9);
    expect(result.families).toMatchObject({ bedrock: 'anthropic', local: 'alibaba', router: 'mistral' });

    const sent = Object.fromEntries(models.requests.map((request) => [request.vendor, request]));
    const bearer = (vendor, path) => ({ path, headers: { authorization: `Bearer ${keyOf(vendor)}` } });
    expect(sent).toMatchObject({
      anthropic: {
        headers: { 'x-api-key': keyOf('anthropic') },
        body: { model: 'claude-sonnet-5-5', max_tokens: 4096, stream: true },
      },
      openai: bearer('openai', '/openai/v1/chat/completions'),
      gemini: bearer('gemini', '/gemini/v1beta/openai/chat/completions'),
      xai: bearer('xai', '/xai/v1/chat/completions'),
      router: bearer('router', '/router/v1/chat/completions'),
      azure: {
        path: '/azure/openai/deployments/gpt-4o/chat/completions',
        query: '?api-version=2024-10-21',
        headers: { 'api-key': keyOf('azure') },
      },
      bedrock: { headers: { authorization: expect.stringMatching(/Credential=DUMMYID1\/\d+\/us-east-1\/bedrock/) } },
    });
    expect(sent.local.headers.authorization).toBeUndefined();
    expect(models.requests).toHaveLength(8);
    expect(everythingIn(world.home)).not.toMatch(/dummy-\w+-key/);
  });

  test('takes a model and a thinking level in its own terms', async () => {
    const seats = [
      'anthropic-api@max',
      'anthropic-api:claude-haiku-4-5@low',
      'openai-api:gpt-5-mini@off',
      'gemini-api@max',
      'xai-api@minimal',
      'bedrock@medium',
    ];
    expect(lost(await debate(seats, { OPENAI_API_PROTOCOL: 'responses', XAI_API_MAX_TOKENS: '777' }))).toEqual({});
    const body = (name) => models.to(name)[0].body;
    expect(body('claude-sonnet-5-5')).toMatchObject({
      thinking: { type: 'adaptive' },
      output_config: { effort: 'max' },
    });
    expect(body('claude-haiku-4-5').thinking).toEqual({ type: 'enabled', budget_tokens: 2048 });
    expect(body('gpt-5-mini')).toMatchObject({ reasoning: { effort: 'none' }, store: false });
    expect(body('gemini').reasoning_effort).toBe('high');
    expect(body('xai')).toMatchObject({ reasoning_effort: 'low', max_tokens: 777 });
    expect(body('bedrock').additionalModelRequestFields.thinking.budget_tokens).toBe(8192);
  });

  test('is picked unasked only when it was configured for us', async () => {
    const listed = await statuses({ XAI_API_MODEL: '', AZURE_OPENAI_ENDPOINT: '', AWS_REGION: '' });
    expect(listed).toMatchObject({
      'anthropic-api': { available: true, auto: false },
      'openai-api': { available: true, auto: true, access: ['text', 'read', 'edit'] },
      'xai-api': { available: false, reason: expect.stringContaining('XAI_API_MODEL') },
      'azure-openai': { available: false, reason: expect.stringContaining('AZURE_OPENAI_ENDPOINT') },
      bedrock: { available: false, reason: expect.stringContaining('AWS_REGION') },
    });
    expect(models.requests).toEqual([]);
  });
});

test("marks Claude's prompt cache where the next round's prompt has a block end too", async () => {
  models.reply = () => ({ text: 'POSITION: No.\nstatus: revise' });
  await debate('anthropic-api,bedrock', {}, 3);
  const rounds = models.to('anthropic').map(({ body }) => body.messages[0].content);
  const texts = (blocks) => blocks.map(({ text }) => text);
  expect(rounds).toHaveLength(3);
  for (const [index, blocks] of rounds.entries()) {
    expect(blocks.filter((block) => block.cache_control)).toEqual([blocks.at(-2)]);
    expect(blocks.at(-1).text).toMatch(/^# Your turn/);
    expect(texts(rounds[2]).slice(0, blocks.length - 1), `round ${index + 1}`).toEqual(texts(blocks.slice(0, -1)));
  }
  expect(models.to('bedrock')[0].body.messages[0].content[1]).toEqual({ cachePoint: { type: 'default' } });
});

test('works with servers that are only nearly compatible, and pays each once', async () => {
  const quirks = {
    'ignores-stream': () => ({ text: ANSWER, unstreamed: true }),
    'refuses-stream': ({ stream }) => (stream ? refuse(400, 'Unknown parameter: stream_options') : undefined),
    'new-limit': ({ max_tokens }) => max_tokens && refuse(400, "Use 'max_completion_tokens' instead."),
    'no-counts': () => ({ text: ANSWER, unmeasured: true }),
  };
  models.reply = ({ model, body }) => quirks[model](body);
  const seats = Object.keys(quirks).map((model) => `openai-api:${model}`);
  const result = await debate(seats, { OPENAI_API_MAX_TOKENS: '500' });
  expect(lost(result)).toEqual({});
  expect(Object.keys(quirks).map((model) => models.to(model).length)).toEqual([1, 2, 2, 1]);
  expect(models.to('new-limit')[1].body.max_completion_tokens).toBe(500);
});

test("goes through the proxy that the job's shell names", async () => {
  const { port } = new URL(models.url);
  const tunnels = [];
  const proxy = createServer().on('connect', (_request, socket) => {
    tunnels.push(socket);
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    socket.pipe(connect(port, '127.0.0.1')).pipe(socket);
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  // The usual spellings of loopback skip the proxy, as openai-api's does here.
  const result = await debate('xai-api,openai-api', {
    http_proxy: `http://127.0.0.1:${proxy.address().port}`,
    XAI_API_BASE_URL: `http://[::ffff:127.0.0.1]:${port}/xai/v1`,
  });
  proxy.close();
  expect(lost(result)).toEqual({});
  expect(tunnels).toHaveLength(1);
  tunnels[0].end();
});

describe('a failure', () => {
  test('is named, and is tried again only when that could help', async () => {
    const tomorrow = new Date(Date.now() + 2 * 86_400_000).toISOString().slice(0, 10);
    const cases = {
      'openai-api:denied': [refuse(401, `Bad key ${keyOf('openai')}`), /HTTP 401: Bad key \[redacted\]/, 1],
      'openai-api:unknown': [refuse(404, 'No such model'), /HTTP 404: No such model/, 1],
      'openai-api:busy': [refuse(429, 'Slow down'), /^HTTP 429/, 3],
      'openai-api:limited': [refuse(429, 'Slow down', { 'retry-after': '7200' }), /^out of quota/, 1],
      'openai-api:empty': [{ text: '' }, /empty answer/, 2],
      'openai-api:long': [{ text: ANSWER, cutOff: true }, /cut off.*OPENAI_API_MAX_TOKENS/, 1],
      'openai-api:torn': [{ text: ANSWER, brokenOff: 1 }, /no reply came/, 3],
      'openai-api:endless': [{ body: 'x'.repeat(65 * 2 ** 20) }, /sent more than 64 MB/, 1],
      'openai-api:moved': [{ status: 307, headers: { location: `${models.url}/elsewhere` } }, /HTTP 307/, 1],
      'anthropic-api:torn-too': [{ text: ANSWER, brokenOff: 2 }, /broke off/, 3],
      'anthropic-api:overloaded': [
        { body: [{ type: 'error', error: { type: 'overloaded_error', message: 'Overloaded' } }] },
        /Overloaded/,
        3,
      ],
      'anthropic-api:capped': [
        refuse(400, `You have reached your API usage limits. You will regain access on ${tomorrow} at 00:00 UTC.`),
        /^out of quota/,
        1,
      ],
      'gemini-api:invalid': [
        { status: 400, body: [{ error: { message: 'API key not valid.' } }] },
        /^HTTP 400: API key not valid\.$/,
        1,
      ],
    };
    const modelOf = (seat) => seat.split(':')[1];
    models.reply = ({ model }) => Object.entries(cases).find(([seat]) => modelOf(seat) === model)?.[1][0] ?? never();
    const result = await debate([...Object.keys(cases), 'xai-api'], { XAI_API_TIMEOUT: '0.5' });
    for (const [seat, [, reason, requests]] of Object.entries(cases)) {
      expect.soft(lost(result)[seat], seat).toMatch(reason);
      expect.soft(models.to(modelOf(seat)), seat).toHaveLength(requests);
    }
    expect(lost(result)['xai-api']).toBe('timed out after 0.5 s');
    expect(read(world.home, 'jobs', result.debate_id, 'progress.jsonl')).toContain(`due at ${tomorrow}T00:00:00Z`);
    expect(everythingIn(world.home)).not.toContain(keyOf('openai'));
  });

  test('of quota uses no retry, one at the token limit is counted, and a prompt past that is never sent', async () => {
    const exhausted = [{ error: { message: 'You exceeded your current quota.', details: [{ retryDelay: '1.5s' }] } }];
    models.reply = ({ vendor }) =>
      vendor === 'gemini'
        ? models.to(vendor).length === 1
          ? { status: 429, body: exhausted }
          : { text: ANSWER, unmeasured: true }
        : undefined;
    const env = { E3D_DEBATE_PROVIDER_RETRIES: '0', E3D_PILOT_PROVIDER_TOKEN_LIMIT: '1000' };
    const result = await debate('gemini-api,openai-api', env);
    expect(Object.keys(lost(result))).toEqual(['openai-api']);
    expect(models.to('gemini')[1].at - models.to('gemini')[0].at).toBeGreaterThanOrEqual(1400);
    expect(lost(result)['openai-api']).toMatch(/1100 tokens.*E3D_PILOT_PROVIDER_TOKEN_LIMIT is 1000/);
    expect(spent(result)['openai-api']).toMatchObject({ input_tokens: 1000, output_tokens: 100 });
    expect(lost(await debate('xai-api', { E3D_PILOT_PROVIDER_TOKEN_LIMIT: '10' }))['xai-api']).toMatch(/LIMIT is 10/);
    expect(models.to('xai')).toEqual([]);
  });
});

describe('keys', () => {
  const inFile = (name, text) => ({ [name]: '', [`${name}_FILE`]: write(world.fresh('key'), text) });

  test('are read from files as people save them', async () => {
    const env = {
      ...inFile('ANTHROPIC_API_KEY', '\ufefffiled-key-1\r\n'),
      ...inFile('OPENAI_API_KEY', '# Mine\r\nexport XAI_API_KEY=other\r\nexport OPENAI_API_KEY="filed-key-2"\r\n'),
      ...inFile('GEMINI_API_KEY', "\n  'filed-key-3'  "),
      ...inFile('AWS_BEARER_TOKEN_BEDROCK', 'filed-key-4=\n'),
    };
    expect(lost(await debate('anthropic-api,openai-api,gemini-api,bedrock', env))).toEqual({});
    expect(models.requests.map(({ headers }) => headers['x-api-key'] ?? headers.authorization).sort()).toEqual([
      'Bearer filed-key-2',
      'Bearer filed-key-3',
      'Bearer filed-key-4=',
      'filed-key-1',
    ]);
    expect(everythingIn(world.home)).not.toContain('filed-key');
  });

  test('in a bad file stop that provider alone, with the fix', async () => {
    const env = {
      ...inFile('OPENAI_API_KEY', 'XAI_API_KEY=not-for-openai\n'),
      ...inFile('GEMINI_API_KEY', Buffer.from('\ufeffkey', 'utf16le')),
      XAI_API_KEY: '',
      XAI_API_KEY_FILE: world.dir,
    };
    expect(await statuses(env)).toMatchObject({
      'anthropic-api': { available: true },
      'openai-api': { reason: expect.stringContaining('does not hold the key') },
      'gemini-api': { reason: expect.stringContaining('Save it as UTF-8') },
      'xai-api': { reason: expect.stringContaining('it is a folder') },
    });
    expectRefusal(await world.debate(argsFor('openai-api'), { env }), /OPENAI_API_KEY_FILE/);
  });

  test("for Bedrock come from the job's AWS profile or CLI, never from the shell that woke the worker", async () => {
    const profile = `[work]\naws_access_key_id = PROFILEID\naws_secret_access_key = ${keyOf('profile')}\n`;
    write(join(world.env.HOME, '.aws/credentials'), profile);
    const cli = write(
      world.fresh('aws'),
      `#!/bin/sh\necho '{"Version":1,"AccessKeyId":"CLIID","SecretAccessKey":"s"}'`,
      0o755,
    );
    const [, , without] = await Promise.all(
      [{ AWS_PROFILE: 'work' }, { AWS_BIN: cli }, {}].map((env) => debate('bedrock', { ...NO_AWS_KEYS, ...env })),
    );
    const ids = models.requests.map(({ headers }) => /Credential=(\w+)/.exec(headers.authorization)[1]);
    expect(ids.sort()).toEqual(['CLIID', 'PROFILEID']);
    expect(lost(without).bedrock).toMatch(/no AWS credentials.*AWS_PROFILE/);
  });
});

test('local waits for the lock that all homes share, and holds it for its request', async () => {
  const lock = join(world.dir, 'e3d-pilot-qwen.lock');
  write(join(lock, 'pid'), `${process.pid}\n`);
  const impatient = await debate('local', { LOCAL_MODEL_LOCK_TIMEOUT: '0.1' });
  expect(lost(impatient).local).toContain(`held by process ${process.pid}`);
  expect(models.requests).toEqual([]);

  const owners = [];
  models.reply = () => void owners.push(Number(read(lock, 'pid')));
  const patient = debate('local');
  await expect.poll(() => world.calls('end').filter((call) => call === 'b debate 1')).toHaveLength(2);
  renameSync(lock, world.fresh('released'));
  expect(lost(await patient)).toEqual({});
  expect(owners).toEqual([expect.not.closeTo(process.pid)]);
  expect(existsSync(lock)).toBe(false);
});
