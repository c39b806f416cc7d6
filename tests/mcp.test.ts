import { existsSync, rmSync } from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { editor, endOf, httpServer, MCP, openDebate, runMcp, YES } from './support/mcp.ts';
import { gate, position, synthesis } from './support/script.ts';
import { everythingIn, expectRefusal, useWorld, write } from './support/world.ts';

const world = useWorld();

const ask = (question = 'Which store?', more = {}) => ({ question, providers: ['a', 'b'], ...more });

/** Seat `a` logs its question, and waits for the gate of that name. */
const gateByQuestion = () =>
  world.provider('a', {
    debate: `q=$(sed -n '/^# Question/{n;n;p;}' "$1"); echo "asked $q" >>"$SHARED/calls.log"\n${gate('$q')}\n${position('Yes.')}`,
  });

const statusOf = async (client, debate_id) => (await client.call('e3d_debate_status', { debate_id })).status;

describe('over stdio', () => {
  test('with the engine down and a noisy library, every line is JSON-RPC, and listing starts nothing', async () => {
    const home = world.fresh('home');
    const noise = write(world.fresh('noise.cjs'), `process.stdin.once('end', () => console.log('noise'));`);
    const clientInfo = { name: 'raw', version: '1' };
    const messages = [
      { id: 1, method: 'initialize', params: { protocolVersion: '2024-11-05', capabilities: {}, clientInfo } },
      { method: 'notifications/initialized' },
      { id: 2, method: 'tools/list' },
      { id: 3, method: 'tools/call', params: { name: 'e3d_pilot_merge', arguments: {} } },
      { id: 4, method: 'prompts/list' },
      { id: 5, method: 'prompts/get', params: { name: 'e3d-debate', arguments: { question: 'q'.repeat(5000) } } },
      { id: 6, method: 'prompts/get', params: { name: 'e3d-debate' } },
      { id: 7, method: 'tools/call', params: { name: 'e3d_list_providers' } },
    ];
    const input = `not json\n${messages.map((message) => `${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`).join('')}`;
    const env = { E3D_PILOT_HOME: home, NODE_OPTIONS: `--require ${noise}` };
    const [{ stdout, stderr, exitCode }, flooded] = await Promise.all([
      runMcp(world, [], { env, input }),
      runMcp(world, [], { input: 'x'.repeat(2 ** 23 + 1) }),
    ]);
    expectRefusal(flooded, /over 8 MB/);
    const replies = Object.fromEntries(stdout.split('\n').map((line) => [JSON.parse(line).id, JSON.parse(line)]));

    expect({ stderr, exitCode, started: existsSync(home) }).toEqual({ stderr: 'noise', exitCode: 0, started: false });
    expect(replies[1].result).toMatchObject({ protocolVersion: '2024-11-05', serverInfo: { name: 'e3d-pilot' } });
    for (const { name, description, inputSchema, outputSchema, annotations } of replies[2].result.tools) {
      expect(name).not.toMatch(/merge/);
      expect(description).toMatch(annotations.openWorldHint ? /^SPENDS MODEL CREDITS/ : /^FREE/);
      expect(annotations.openWorldHint && annotations.readOnlyHint).toBe(false);
      expect([inputSchema.additionalProperties, outputSchema.type]).toEqual([false, 'object']);
    }
    expect([replies[3].error.code, replies[6].error.code]).toEqual([-32602, -32602]);
    expect(replies[4].result.prompts.map(({ name }) => name)).toEqual(['e3d-debate', 'e3d-propose', 'e3d-budget']);
    expect(/q{100,}/.exec(replies[5].result.messages[0].content.text)[0]).toHaveLength(4000);
    expect(replies[7].result.content[0].text).toMatch(/^a: available$.*^Default voices: a, b, c$/ms);
  });

  test('a debate reports progress, dissent and usage, hides secrets, and keeps to the limits', async () => {
    const secret = 'made-up-token-0123456789';
    world.provider('a', { synthesis: synthesis('Use SQLite.', 'split', 'b wants JSON.') });
    world.provider('b', { debate: `echo noise >&2; echo "$MY_TOKEN"\n${position('Use JSON.', 'revise')}` });
    const client = await editor(world, { env: { MY_TOKEN: secret, E3D_MCP_PROVIDERS: 'a,b' } });
    const { id, result, messages } = await openDebate(client, {
      question: 'Which store?',
      include_transcript: true,
      rounds: null,
    });
    const { content, structuredContent: verdict } = await result;

    expect(verdict).toMatchObject({
      ...{ debate_id: id, final_answer: 'Use SQLite.', consensus: 'split', mode: 'quick', selection: 'pinned' },
      dissent: { present: true, summary: 'b wants JSON.' },
      positions: [{ text: 'Use SQLite.' }, { provider: 'b', text: 'Use JSON.' }],
      usage: { model_calls: 3 },
      budget: { principal: 'local', calls_today: 3, calls_limit: null },
      transcript: expect.stringContaining('[redacted]'),
    });
    expect(content[0].text).toMatch(/^FINAL ANSWER: Use SQLite\.\nCONSENSUS: split\nDISSENT: b wants JSON\./);
    expect(messages).toContain('Round 1: b ended');
    expect(world.prompt('a debate 1')).toContain('at most 80 words');
    expect(await client.call('e3d_debate_result', { debate_id: id })).toMatchObject({
      ...{ status: 'done', outcome: 'ok', dissent: 'b wants JSON.', rounds: 1 },
      positions: [{ provider: 'a', position: 'Use SQLite.' }, { provider: 'b' }],
    });

    const refusals = [
      [{ question: ' ' }, /"question"/],
      [{ question: 'q'.repeat(20_001) }, /20000/],
      [ask('Q', { question_file: '/etc/passwd' }), /unknown key "question_file"/],
      [ask('Q', { rounds: 4 }), /E3D_MCP_MAX_ROUNDS/],
      [ask('Q', { providers: ['a', 'b', 'c', 'a:x', 'a:y'] }), /E3D_MCP_MAX_PROVIDERS/],
      [ask('Q', { providers: ['a', 'a'] }), /listed twice/],
      [ask('Q', { providers: ['a', '../b'] }), /not a provider/],
      [ask('Q', { providers: ['a', 'mcp-sampling'] }), /offers MCP sampling/],
      [ask('Q', { providers: ['a', secret] }), /Unknown provider "\[redacted\]"/],
    ];
    for (const [input, message] of refusals) expect(await client.refusal('e3d_debate', input)).toMatch(message);
    const fromTerminal = (await world.json(['debate', 'Private?', '--providers', 'a,c'])).debate_id;
    for (const debate_id of [fromTerminal, id.slice(0, -1), '../jobs'])
      expect(await client.refusal('e3d_debate_result', { debate_id })).toContain('not_found');

    world.userConfig({ settings: { E3D_MCP_TIMEOUT_SEC: 0.2 } });
    world.provider('b', { debate: gate('never') });
    expect(await endOf(client, (await client.call('e3d_debate_start', ask())).debate_id)).toMatchObject({
      ...{ status: 'failed', outcome: 'timeout', final_answer: null },
      reason: expect.stringContaining('E3D_MCP_TIMEOUT_SEC'),
    });

    // An editor's PATH may hold none of the CLIs.
    for (const name of ['a', 'b', 'c']) rmSync(join(world.bin, `e3d-provider-${name}`));
    expect(await (await editor(world)).refusal('e3d_debate', { question: 'Q' })).toMatch(
      /"claude" is not on PATH.*CLAUDE_BIN.*CODEX_BIN/,
    );
    expect(client.faults).toEqual([]);
  });

  test('a cancelled call cancels its debate; a client that gives up or goes away gets it later, bought once', async () => {
    gateByQuestion();
    const first = await editor(world, { env: { E3D_MCP_MAX_CONCURRENT: '4' } });
    const [withdraw, giveUp] = [new AbortController(), new AbortController()];
    const [cancelled, late, byId, repeated] = await Promise.all([
      openDebate(first, ask('cancelled'), { signal: withdraw.signal }),
      openDebate(first, ask('late'), { signal: giveUp.signal }),
      openDebate(first, ask('by-id')),
      openDebate(first, ask('repeated')),
    ]);
    await expect.poll(() => world.calls('asked')).toHaveLength(4);
    withdraw.abort();
    giveUp.abort('Request timed out');
    await first.client.close();

    const second = await editor(world);
    const again = await openDebate(second, ask('repeated'));
    for (const name of ['late', 'by-id', 'repeated']) world.open(name);
    expect(await endOf(second, cancelled.id)).toMatchObject({ status: 'failed', outcome: 'cancelled' });
    expect(await endOf(second, byId.id)).toMatchObject({ status: 'done', final_answer: 'Use SQLite.' });
    expect((await again.result).structuredContent.debate_id).toBe(repeated.id);
    expect((await second.call('e3d_debate', ask('late'))).debate_id).toBe(late.id);
    expect(world.calls('asked')).toHaveLength(4);

    // Once it has been delivered, the same question is a new debate.
    expect((await second.call('e3d_debate', ask('late'))).debate_id).not.toBe(late.id);
  });

  test('several servers share the slots, the queue and the daily budget', async () => {
    gateByQuestion();
    const env = { E3D_MCP_MAX_CONCURRENT: '1', E3D_MCP_MAX_QUEUED: '3', E3D_MCP_QUEUE_WAIT_SEC: '0.1' };
    const [one, two] = await Promise.all([editor(world, { env }), editor(world, { env })]);
    rmSync((await one.call('e3d_usage')).state_file, { force: true });
    const started = [await one.call('e3d_debate_start', ask('q1'))];
    expect(await two.refusal('e3d_debate', ask('impatient'))).toMatch(/slot is busy.*E3D_MCP_MAX_CONCURRENT/);
    for (const [client, name] of [
      [two, 'q2'],
      [one, 'q3'],
      [two, 'q4'],
    ])
      started.push(await client.call('e3d_debate_start', ask(name)));
    const ids = started.map(({ debate_id }) => debate_id);
    expect(started.map(({ status }) => status)).toEqual(['running', 'queued', 'queued', 'queued']);
    expect(await one.refusal('e3d_debate_start', ask('q5'))).toContain('queue is full');

    expect(await one.call('e3d_debate_cancel', { debate_id: ids[2] })).toMatchObject({ outcome: 'cancelled' });
    process.kill(two.pid, 'SIGKILL');
    for (const name of ['q4', 'q1']) world.open(name);
    await expect.poll(() => world.calls('asked')).toEqual(['q1', 'q2']);
    expect(await Promise.all(ids.map((id) => statusOf(one, id)))).toEqual(['done', 'running', 'failed', 'queued']);
    world.open('q2');
    await endOf(one, ids[3]);
    expect(world.calls('asked')).toEqual(['q1', 'q2', 'q4']);

    // Nine calls are used, and each of these reserves its worst case of seven.
    world.userConfig({ settings: { E3D_MCP_DAILY_CALLS: 20 } });
    const three = await editor(world);
    const rivals = [one, three, one, three].map((client) => client.raw('e3d_debate_start', ask('q6', { rounds: 3 })));
    const answers = await Promise.all(rivals);
    expect(answers.filter(({ content }) => content[0].text.includes('E3D_MCP_DAILY_CALLS'))).toHaveLength(3);
    expect(await one.call('e3d_usage')).toMatchObject({ calls_limit: 20, remaining_calls: 4 });
    world.open('q6');
    await endOf(one, answers.find(({ isError }) => !isError).structuredContent.debate_id);
    expect(await three.call('e3d_usage')).toMatchObject({ calls_today: 14, remaining_calls: 6 });

    // A retry was not reserved for, and still cannot pass the cap.
    world.userConfig({ settings: { E3D_MCP_DAILY_CALLS: 17 } });
    world.provider('b', { debate: 'echo 503 >&2; exit 1' });
    expect(await three.refusal('e3d_debate', ask('q6'))).toContain('E3D_MCP_DAILY_CALLS');
    expect(await three.call('e3d_usage')).toMatchObject({ calls_today: 17, remaining_calls: 0 });
  });
});

describe("the editor's own models", () => {
  const TEXT = 'FINAL ANSWER: Use files.\nCONSENSUS: full\nDISSENT: none\nPOSITION: Use files.\nstatus: approved';
  const answerAs = (model) => ({ role: 'assistant', model, content: { type: 'text', text: TEXT } });

  test('they take seats, are named in the result, and are not passed off as independent', async () => {
    const hints = [];
    const sample = ({ modelPreferences, includeContext }) => {
      hints.push([modelPreferences.hints[0].name, includeContext]);
      return answerAs('claude-sonnet-4');
    };
    const client = await editor(world, { sample });
    const mixed = await client.call('e3d_debate', { question: 'A private question?' });
    expect(mixed).toMatchObject({
      ...{ providers: ['mcp-sampling:claude', 'a', 'b'], synthesizer: 'mcp-sampling:claude', independent: true },
      ...{ final_answer: 'Use files.', families: { 'mcp-sampling:claude': 'anthropic' } },
      models: [{ model: 'claude-sonnet-4', hint: 'claude', calls: 2 }, {}, {}],
    });
    expect(everythingIn(join(world.home, 'engine'))).not.toMatch(/A private question|Use files/);

    for (const name of ['a', 'b', 'c']) rmSync(join(world.bin, `e3d-provider-${name}`));
    expect(await client.call('e3d_debate', { question: 'Q' })).toMatchObject({
      ...{ providers: ['mcp-sampling:claude', 'mcp-sampling:gpt'], independent: false },
      warnings: [expect.stringContaining('one model arguing with itself')],
    });
    expect(hints).toHaveLength(5);
    expect(hints).toContainEqual(['gpt', 'none']);
    expect(client.faults).toEqual([]);
  });

  test('an answer that is under way when the engine is killed is not asked for again', async () => {
    const waiting = [];
    const client = await editor(world, { sample: () => new Promise((resolve) => waiting.push(resolve)) });
    const { result } = await openDebate(client, { question: 'Q', providers: ['a', 'mcp-sampling'] });
    await expect.poll(() => waiting).toHaveLength(1);
    await world.kill('server', 'worker');
    waiting[0](answerAs('gpt-5'));
    await expect.poll(() => waiting).toHaveLength(2);
    waiting[1](answerAs('gpt-5'));
    expect((await result).structuredContent).toMatchObject({ seats_answered: 2, usage: { model_calls: 3 } });
    expect([waiting.length, client.faults]).toEqual([2, []]);
    // The server has outlived the engine that it first spoke to.
    expect((await client.call('e3d_debate', ask())).final_answer).toBe('Use SQLite.');
  });

  test('a refusal or a departed editor loses the seat, and a silent one times the debate out uncharged', async () => {
    const requests = [];
    const sample = ({ messages }, { signal }) => {
      requests.push(signal);
      if (messages[0].content.text.includes('refused')) throw new Error('The user said no');
      return new Promise(() => {});
    };
    const seated = (question) => ({ question, providers: ['mcp-sampling', 'a', 'b'] });
    const client = await editor(world, { sample });
    expect(await client.call('e3d_debate', seated('refused'))).toMatchObject({
      ...{ final_answer: 'Use SQLite.', usage: { model_calls: 3 } },
      seats_unavailable: [{ provider: 'mcp-sampling', reason: expect.stringContaining('The user said no') }],
    });
    expect(requests).toHaveLength(1);

    const before = (await client.call('e3d_usage')).calls_today;
    world.userConfig({ settings: { E3D_MCP_SAMPLING_TIMEOUT_SEC: 1 } });
    const silent = { question: 'Q', providers: ['mcp-sampling:x', 'mcp-sampling:y'] };
    expect(await client.refusal('e3d_debate', silent)).toContain('E3D_MCP_SAMPLING_TIMEOUT_SEC');
    await expect.poll(() => requests.slice(1).every(({ aborted }) => aborted)).toBe(true);
    expect((await client.call('e3d_usage')).calls_today).toBe(before);

    world.userConfig({});
    requests.length = 0;
    const { debate_id } = await client.call('e3d_debate_start', seated('left'));
    await expect.poll(() => requests).toHaveLength(1);
    process.kill(client.pid, 'SIGKILL');
    const { final_answer, warnings } = await endOf(await editor(world), debate_id);
    expect([final_answer, warnings[0]]).toEqual(['Use SQLite.', expect.stringContaining('the editor went away')]);
  });
});

describe('over HTTP', () => {
  const [ALICE, BOB] = ['alice-token-0123456789', 'bob-token-0123456789'];
  const TOKENS = { E3D_MCP_AUTH_TOKENS: `alice:${ALICE}, bob:${BOB}` };
  const PING = { jsonrpc: '2.0', id: 1, method: 'ping' };

  /** Not `fetch`, which would not send another Host. */
  const post = (url, headers, body = JSON.stringify(PING)) =>
    new Promise((resolve, reject) => {
      const all = { 'content-type': 'application/json', accept: 'application/json, text/event-stream', ...headers };
      request(url, { method: 'POST', headers: all }, (response) => resolve(response.resume()))
        .on('error', reject)
        .end(body);
    });

  test('each token has debates and a budget of its own, and nothing reaches a repository or the client', async () => {
    gateByQuestion();
    world.provider('b', { debate: `env >"$SHARED/env"\n${position('Yes.')}` });
    const server = await httpServer(world, {
      ...TOKENS,
      ...{ E3D_MCP_DAILY_CALLS: '7', E3D_MCP_ALLOW_APPROVAL: '1' },
    });
    const alice = await server.connect(ALICE, { sample: () => expect.unreachable(), elicit: () => YES });
    const bob = await server.connect(BOB);
    expect(alice.tools.filter(({ inputSchema }) => inputSchema.properties?.repo)).toEqual([]);
    await expect(alice.raw('e3d_autopilot_status', { repo: '/' })).rejects.toMatchObject({ code: -32602 });
    for (const other of ['claude', 'b:dearer', 'mcp-sampling'])
      expect(await alice.refusal('e3d_debate', ask('Q', { providers: ['a', other] }))).toContain('not allowed');

    const dropped = await openDebate(alice, ask('dropped'));
    await alice.client.close();
    const back = await server.connect(ALICE);
    const withdraw = new AbortController();
    const cancelled = await openDebate(bob, ask('cancelled'), { signal: withdraw.signal });
    withdraw.abort();
    expect((await endOf(bob, cancelled.id)).outcome).toBe('cancelled');
    for (const tool of ['e3d_debate_status', 'e3d_debate_result', 'e3d_debate_cancel'])
      expect(await bob.refusal(tool, { debate_id: dropped.id })).toBe(
        await bob.refusal(tool, { debate_id: 'debate-0' }),
      );
    world.open('dropped');
    const verdict = await back.call('e3d_debate', ask('dropped'));
    expect(verdict).toMatchObject({ debate_id: dropped.id, budget: { principal: 'alice', remaining_calls: 4 } });
    expect(JSON.stringify(verdict)).not.toContain(world.dir);

    expect(await back.refusal('e3d_debate', ask('Q', { rounds: 2 }))).toContain('E3D_MCP_DAILY_CALLS');
    expect(await bob.call('e3d_usage')).toMatchObject({
      principal: 'bob',
      est_tokens_limit: 500_000,
      state_file: null,
    });
    expect(
      (await post(server.url, { authorization: `Bearer ${BOB}`, 'mcp-session-id': back.session })).statusCode,
    ).toBe(404);
    expect(everythingIn(world.home, world.env.SHARED) + server.log()).not.toMatch(new RegExp(`${ALICE}|${BOB}`));
    expect(server.log()).not.toContain('dropped');
  });

  test('the door checks tokens, hosts, origins, sizes and rates, and an open server will not face the network', async () => {
    const env = {
      E3D_MCP_AUTH_TOKENS: `carol:${ALICE},dave:${BOB}`,
      E3D_MCP_RATE_PER_MIN: '4',
      E3D_MCP_ALLOWED_ORIGINS: 'https://App.example:443/ vscode-webview://panel',
      E3D_MCP_ALLOWED_HOSTS: 'https://MCP.example/mcp',
    };
    const [one, two, three, open] = await Promise.all([
      httpServer(world, env),
      httpServer(world, { ...env, E3D_MCP_PROVIDERS: 'a,absent' }),
      httpServer(world, env),
      httpServer(world),
    ]);
    const carol = { authorization: `Bearer ${ALICE}` };
    const cases = [
      [one, {}, 401],
      [one, { authorization: `Bearer ${ALICE.slice(0, -1)}` }, 401],
      [one, { ...carol, host: 'rebound.example' }, 403],
      [one, { ...carol, origin: 'https://other.example' }, 403],
      [one, { ...carol, origin: 'https://app.example' }, 200],
      [one, { ...carol, origin: 'vscode-webview://panel', host: 'mcp.example' }, 200, `\ufeff${JSON.stringify(PING)}`],
      [one, carol, 400, '{'],
      [one, carol, 413, ' '.repeat(262_145)],
      [one, { ...carol, 'transfer-encoding': 'chunked' }, 413, ' '.repeat(262_145)],
      [open, {}, 200],
      [open, { origin: 'http://localhost:1' }, 403],
      [open, { 'x-forwarded-for': '192.0.2.1' }, 403],
    ];
    for (const [server, headers, status, body] of cases)
      expect((await post(server.url, headers, body)).statusCode, JSON.stringify(headers)).toBe(status);

    const preflight = (origin) => fetch(one.url, { method: 'OPTIONS', headers: { origin } });
    const [welcome, stranger] = await Promise.all(['https://app.example', 'https://other.example'].map(preflight));
    expect(
      [welcome, stranger].map(({ status, headers }) => [status, headers.get('access-control-allow-origin')]),
    ).toEqual([
      [204, 'https://app.example'],
      [403, null],
    ]);

    // Each server alone would allow its four. The minute may turn once meanwhile.
    const batch = JSON.stringify([1, 2, 3, 4].map((id) => ({ ...PING, id })));
    const answers = await Promise.all(
      [one, two, three].map(({ url }) => post(url, { authorization: `Bearer ${BOB}` }, batch)),
    );
    expect(Number(answers.find(({ statusCode }) => statusCode === 429).headers['retry-after'])).toBeGreaterThan(0);
    expect((await post(one.url, carol)).statusCode).toBe(200);

    const probe = async ({ url }, path) => (await fetch(new URL(path, url))).status;
    await expect.poll(() => probe(one, '/readyz')).toBe(200);
    expect([await probe(two, '/healthz'), await probe(two, '/readyz')]).toEqual([200, 503]);
    await expect.poll(two.log).toContain('Unknown provider "absent"');

    const refusals = [
      [['--http', '--host', '0.0.0.0', '--port', '0'], {}, /without tokens.*E3D_MCP_AUTH_TOKENS/],
      [['--http', '--port', '0'], { E3D_MCP_AUTH_TOKENS: ALICE }, /^error: Entry 1 of \w+ is not name:token/],
      [['--http', '--port', '0'], { E3D_MCP_AUTH_TOKENS: `local:${ALICE}` }, /reserved/],
      [['--http', '--port', '0'], { E3D_MCP_ALLOWED_ORIGINS: '*' }, /ORIGINS has "\*"/],
      [['--http', '--port', open.url.port], {}, /Cannot listen/],
    ];
    await Promise.all(
      refusals.map(async ([args, env, message]) => expectRefusal(await runMcp(world, args, { env }), message)),
    );
  });
});

test('--print-config gives an entry that starts the server, and --doctor names what is wrong', async () => {
  const [vscode, cursor, doctor] = await Promise.all([
    runMcp(world, ['--print-config']),
    runMcp(world, ['--print-config', 'cursor', '--local']),
    runMcp(world, ['--doctor'], {
      env: { E3D_MCP_MAX_ROUNDS: 'many', E3D_MCP_DAILY_CALL: '5', E3D_MCP_REPOS: '/a,/b' },
    }),
  ]);
  expect(JSON.parse(vscode.stdout)).toEqual({
    servers: { 'e3d-pilot': { type: 'stdio', command: 'e3d-mcp', args: [] } },
  });
  expect(JSON.parse(cursor.stdout).mcpServers['e3d-pilot']).toMatchObject({
    command: process.execPath,
    args: [MCP],
    env: { PATH: world.env.PATH },
  });
  expect([doctor.exitCode, doctor.stderr]).toEqual([1, expect.stringMatching(/^warning: E3D_MCP_DAILY_CALL is no/)]);
  expect(doctor.stdout).toMatch(/^warn +repositories .*\/a,\/b, which does not exist/m);
  expect(doctor.stdout).toMatch(/^fail +settings +The setting E3D_MCP_MAX_ROUNDS.*^ok +debate +a, b, c$/ms);
});
