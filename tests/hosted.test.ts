import { randomUUID } from 'node:crypto';
import { readdirSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { PROJECT } from '../scripts/scratch.ts';
import { writeWhole } from '../src/system/files.ts';
import {
  billingService,
  CLAUDE,
  customerKey,
  engineFolder,
  GEMINI,
  GPT,
  GROK,
  hostedServer,
  hostingSettings,
  liveJobs,
  RUN_TOKEN,
  SERVICE_TOKEN,
  untilSettled,
} from './support/hosted.ts';
import { listen } from './support/listener.ts';
import { editor, endOf, runMcp } from './support/mcp.ts';
import { ANSWER, never, refuse, useModels } from './support/mock-models.ts';
import { everythingIn, expectRefusal, read, useWorld } from './support/world.ts';

const models = await useModels();
const world = useWorld(models.settings);

const question = 'Should the zebra use SQLite?';
const PER_TOKEN = { E3D_MCP_PRICING: 'per_token' };
const DOWN = { status: 503, body: { ok: false, code: 'unavailable' } };
const names = (calls) => calls.map(({ call }) => call);
const isSynthesis = ({ text }) => text.includes('You are the synthesizer');
const vendors = () => [...new Set(models.requests.splice(0).map(({ vendor }) => vendor))].sort();

/** Makes the models wait until the returned function is called. */
function holdModels() {
  let open = () => {};
  const opened = new Promise((resolve) => {
    open = () => resolve(undefined);
  });
  models.reply = () => opened;
  return open;
}

async function errorOf(client, input, tool = 'e3d_debate') {
  const { isError, content, structuredContent } = await client.raw(tool, input);
  expect([isError, content[0].text.split(':')[0]]).toEqual([true, structuredContent.error?.code]);
  return structuredContent.error;
}

test('an agent is quoted, charged once for each key and never above the quote, and told why not', async () => {
  const billing = await billingService(world, { ann: {}, bob: {}, poor: { credits: 1 }, cy: {} });
  const settings = {
    ...PER_TOKEN,
    E3D_MCP_DAILY_CALLS: '',
    E3D_MCP_CUSTOMER_LIMITS: 'rounds=2,max_words=300,providers=3',
    E3D_MCP_DOCS_URL: 'https://example.com/errors',
  };
  const server = await hostedServer(world, billing, settings);
  const [ann, bob, poor, cy] = await Promise.all(['ann', 'bob', 'poor', 'cy'].map(server.as));
  expect(billing.bodies('introspect')).toHaveLength(4);

  const ask = { question: `${question} My key is ${customerKey('ann')}.`, mode: 'thorough', web_search: false };
  const { quote_id, max_credits } = await ann.call('e3d_quote', ask);
  expect(JSON.stringify(billing.take())).not.toContain('zebra');
  expect(models.requests).toEqual([]);

  let hasFailed = false;
  models.reply = (request) => {
    if (isSynthesis(request))
      return { text: 'FINAL ANSWER: Yes, zebra.\nCONSENSUS: split\nDISSENT: - Debater-A: locks\n- Debater-B: size' };
    if (hasFailed) return { text: `${'Long. '.repeat(2000)}\n${ANSWER}` };
    hasFailed = true;
    return { text: 'No position here.' };
  };
  const keyed = { ...ask, idempotency_key: 'first-key' };
  const verdict = await ann.call('e3d_debate', { ...keyed, quote_id });
  expect(verdict).toMatchObject({
    final_answer: 'Yes, zebra.',
    recommended_next_step: 'escalate_to_human',
    dissent_items: [expect.stringMatching(/-api: locks$/), expect.stringMatching(/-api: size$/)],
    cost: { quote_credits: max_credits, charged_credits: 6 },
    budget: { principal: 'ann' },
    replayed: false,
  });
  expect(JSON.stringify(verdict)).not.toMatch(/"usd(_today)?"/);
  const calls = billing.take();
  expect(names(calls)).toEqual(['agent/v1/begin', 'pricing/v1/quote', 'reserve', 'usage/v1/report', 'finalize']);
  const [, , reserve, report, finalize] = calls;
  expect(reserve.body).toMatchObject({ principal: 'ann', request_id: quote_id, units: { calls: 5 } });
  expect(report.headers).toMatchObject({ 'x-e3d-auth-version': '1', 'x-e3d-usage-version': '1' });
  expect(report.body.rows.map(({ key }) => key).sort()).toEqual([
    `r1:${CLAUDE}`,
    `r1:${GPT}`,
    `r2:${CLAUDE}`,
    `r2:${GPT}`,
    'synth',
  ]);
  // The reply that had to be asked for again is reported, and is not the customer's to pay.
  expect(report.body.rows.filter((row) => row.retry_input_tokens === 1000)).toHaveLength(1);
  expect(finalize.body).toMatchObject({
    outcome: 'ok',
    source: 'connector',
    actual: { calls: 5, est_input_tokens: 5000, est_output_tokens: 500 },
  });
  for (const { body } of models.requests)
    expect(body.max_tokens ?? body.max_output_tokens ?? body.max_completion_tokens).toBe(1000);
  expect(models.requests.find(isSynthesis).text.length).toBeLessThan(4 * 4000 + 2000);

  models.requests = [];
  models.reply = () => undefined;
  expect(await ann.call('e3d_debate', keyed)).toMatchObject({
    debate_id: verdict.debate_id,
    cost: verdict.cost,
    replayed: true,
  });
  expect(await errorOf(ann, { ...keyed, question: 'Another?' })).toEqual({
    code: 'idempotency_conflict',
    message: expect.any(String),
    retryable: false,
    remediation: expect.stringContaining('new idempotency_key'),
    docs_url: 'https://example.com/errors#idempotency_conflict',
  });
  for (const bad of [
    { quote_id },
    { rounds: 3 },
    { max_words: 301 },
    { providers: [CLAUDE, GPT, GEMINI, GROK] },
    { idempotency_key: 'short' },
    { question: 'x'.repeat(8001) },
    { question: '\u0001\u001b[0m' },
  ])
    expect((await errorOf(ann, { question, ...bad })).code).toBe('invalid_request');
  expect([billing.take(), models.requests]).toEqual([[], []]);
  expect((await errorOf(ann, { ...ask, quote_id, idempotency_key: 'second-key' })).code).toBe('quote_used');
  expect((await errorOf(bob, { ...keyed, quote_id })).code).toBe('quote_not_found');
  for (const _ of ['refused', 'and not remembered'])
    expect((await errorOf(poor, keyed)).code).toBe('insufficient_credits');
  const ids = [verdict.debate_id, `dbt_${'0'.repeat(24)}`];
  billing.meddle = (call) => (call === 'fetch' ? DOWN : undefined);
  for (const debate_id of ids)
    expect((await errorOf(bob, { debate_id }, 'e3d_debate_result')).code).toBe('service_unavailable');
  billing.meddle = () => undefined;
  for (const debate_id of [...ids, ...ids, '../x'])
    expect((await errorOf(bob, { debate_id }, 'e3d_debate_result')).code).toBe('not_found');
  expect(billing.bodies('fetch')).toHaveLength(4);
  expect([billing.bodies('release'), models.requests]).toEqual([[], []]);

  // A key is its account's own, and a debate without a verdict shows nothing and costs nothing, however often it is asked for.
  let failSynthesis = () => {};
  models.reply = (request) =>
    isSynthesis(request)
      ? new Promise((resolve) => {
          failSynthesis = () => resolve(refuse(400, `Cannot answer: ${question}`));
        })
      : undefined;
  const failing = errorOf(bob, { question, idempotency_key: 'first-key' });
  await expect.poll(() => models.requests.some(isSynthesis)).toBe(true);
  expect(await errorOf(bob, { question, idempotency_key: 'first-key' })).toMatchObject({
    code: 'in_progress',
    retryable: true,
    retry_after_seconds: 5,
  });
  failSynthesis();
  const failure = await failing;
  expect([failure.code, await errorOf(bob, { question, idempotency_key: 'first-key' })]).toEqual([
    'debate_failed',
    failure,
  ]);
  expect(models.requests.filter(isSynthesis)).toHaveLength(1);
  expect(billing.log.findLast(({ call }) => call === 'pricing/v1/quote').headers['x-e3d-pricing-version']).toBe('2');
  expect(await endOf(bob, /dbt_\w+/.exec(failure.message)[0], { include_transcript: true })).toMatchObject({
    status: 'failed',
    positions: [],
    credits_charged: 0,
  });
  expect(everythingIn(engineFolder(world))).not.toContain('did not store');

  // A key is free again though its release waits in the outbox, and a verdict that is not stored is not given away.
  models.reply = () => undefined;
  const retried = { question, idempotency_key: 'retried-key' };
  billing.meddle = (call, _, pass) => ({ reserve: () => pass().then(() => DOWN), release: () => DOWN })[call]?.();
  expect((await errorOf(cy, retried)).code).toBe('service_unavailable');
  let isLetIn = false;
  billing.meddle = (call) => {
    if (call === 'finalize') return { body: { ok: true, stored: false, charged: 0 } };
    isLetIn ||= liveJobs(world).length > 1;
    return call === 'release' && !isLetIn ? DOWN : undefined;
  };
  const unstored = await errorOf(cy, retried);
  expect(unstored.message).toContain('neither shown nor charged');
  expect(await endOf(cy, /dbt_\w+/.exec(unstored.message)[0])).toMatchObject({ final_answer: null, positions: [] });
  await expect.poll(() => server.log()).toContain('alert: debate_failed: billing did not store');
  expect(everythingIn(engineFolder(world))).toContain('alert: billing did not store');
  billing.meddle = () => undefined;

  await untilSettled(world);
  expect(everythingIn(world.home) + JSON.stringify(finalize.body)).not.toMatch(
    /dummy-(customer-key|service-token|run-token)/,
  );
  expect(everythingIn(engineFolder(world)) + server.log()).not.toContain('zebra');

  // Once the folders have gone, the service has the result and remembers the key, while Temporal still knows the id.
  const later = await hostedServer(world, billing, {
    ...settings,
    E3D_MCP_RUNS_TTL_SEC: '0.01',
    E3D_MCP_AUTH_HEALTH_SEC: '0.3',
  });
  await expect.poll(() => readdirSync(join(world.home, 'jobs'))).toEqual([]);
  await expect.poll(() => readdirSync(join(world.home, 'callers/orders'), { recursive: true }).join()).not.toMatch(/-/);
  await later.kill();
  models.requests = [];
  // A replay needs no room under the server's caps, and no credits.
  const broke = (call) => (call === 'agent/v1/quote' ? { body: { ok: false, code: 'key_cap_daily' } } : undefined);
  for (const [more, meddle] of [[{}], [{ E3D_MCP_DAILY_CALLS: 1 }], [{}, broke]]) {
    world.userConfig({ settings: more });
    billing.meddle = meddle ?? (() => undefined);
    expect(await ann.call('e3d_debate', keyed)).toMatchObject({
      debate_id: verdict.debate_id,
      dissent_items: verdict.dissent_items,
      cost: verdict.cost,
      replayed: true,
    });
  }
  expect(await endOf(ann, verdict.debate_id, { include_transcript: true })).toMatchObject({
    source: 'service',
    credits_charged: 6,
    transcript: expect.stringContaining('## Round 2'),
  });
  expect(models.requests).toEqual([]);
  expect(billing.books().accounts).toMatchObject({ ann: { credits: 994 }, bob: { credits: 1000 } });
});

test('it fails closed, and what billing does not take waits in the outbox, through the loss of the engine', async () => {
  const accounts = { '..': {}, few: { tools: ['e3d_usage'], limits: { rate_per_min: 1 } } };
  const billing = await billingService(world, accounts, { STUB_FEATURES: 'finalize-soon,fetch' });
  const server = await hostedServer(world, billing, { E3D_MCP_AUTH_CACHE_SEC: '0', E3D_MCP_AUTH_HEALTH_SEC: '0.3' });
  const client = await server.as('..');
  expect(client.tools.map(({ name }) => name)).toEqual(['e3d_debate', 'e3d_list_providers', 'e3d_usage']);
  await expect(client.raw('e3d_debate_start', { question })).rejects.toThrow('Unknown tool');
  expect(await client.refusal('e3d_debate', { question, idempotency_key: 'first-key' })).toContain('unknown key');
  expect((await server.post(customerKey('few'), 'tools/list')).result.tools).toHaveLength(1);
  await expect.poll(async () => (await server.post(customerKey('few'), 'tools/list')).status).toBe(429);
  expect((await server.post('stranger', 'tools/list')).status).toBe(401);
  expect(
    await server.run('POST', { body: { reservation_id: 'r', debate_id: `dbt_${'0'.repeat(24)}`, question } }),
  ).toMatchObject({ http: 503, code: 'not_ready' });

  const active = { active: true, principal: 'ann' };
  const elsewhere = await listen(() => ({ body: active }));
  for (const [reply, status] of [
    [DOWN, 503],
    [{ body: 'not json' }, 503],
    [{ body: { ...active, principal: 'a/b' } }, 503],
    [{ body: { ...active, padding: 'x'.repeat(70_000) } }, 503],
    [{ status: 307, headers: { location: elsewhere.url } }, 503],
    [{ body: { ...active, expires_at: '2020-01-01T00:00:00Z' } }, 401],
  ]) {
    billing.meddle = (call) => (call === 'introspect' ? reply : undefined);
    const answer = await server.post(customerKey('..'), 'tools/list');
    expect([answer.status, answer.headers.get('retry-after')]).toEqual([status, status === 503 ? '5' : null]);
  }
  expect(elsewhere.requests).toEqual([]);
  elsewhere.close();
  billing.meddle = (call) => (call === 'health' ? DOWN : undefined);
  await expect.poll(() => server.isReady()).toBe(false);

  // The hold was made, and its answer has a code that means nothing here.
  billing.meddle = (call, _, pass) =>
    call === 'reserve' ? pass().then(() => ({ body: { ok: false, code: 'odd' } })) : undefined;
  expect(await client.refusal('e3d_debate', { question })).toMatch(/^error: service_unavailable/);
  expect(billing.take()).toMatchObject([
    { call: 'reserve' },
    { call: 'release', body: { request_id: billing.holds()[0].requestId } },
  ]);
  expect(models.requests).toEqual([]);
  billing.meddle = () => undefined;
  models.reply = () => refuse(401, 'bad key');
  expect(await client.refusal('e3d_debate', { question })).toMatch(/^error: debate_failed/);
  expect(billing.holds().map(({ state }) => state)).toEqual(['released', 'released']);

  models.reply = () => undefined;
  billing.meddle = (call) => (call === 'settle' ? DOWN : undefined);
  for (const _ of ['to be sent again', 'to be written off'])
    expect((await client.call('e3d_debate', { question })).billing).toMatchObject({
      status: 'pending',
      charged_credits: null,
    });
  expect((await client.call('e3d_usage')).billing.outbox).toEqual({ pending: 2, dead: 0 });
  billing.meddle = (call) => (call === 'settle' ? { body: { ok: false, code: 'conflict' } } : undefined);
  await expect.poll(async () => (await client.call('e3d_usage')).billing.outbox).toEqual({ pending: 0, dead: 2 });
  expect(await client.refusal('e3d_debate', { question })).toMatch(/^error: service_unavailable/);
  await expect.poll(() => server.log()).toContain('the outbox has stopped new debates');
  expect(await server.isReady()).toBe(false);
  await server.kill();

  world.provider('a', { check: 'env >"$SHARED/probed"; exit 0' });
  const mcp = (...args) => runMcp(world, args, { env: hostingSettings(billing) });
  const file = world.fresh('outbox');
  const [status, doctor] = await Promise.all([
    mcp('--outbox-status'),
    mcp('--doctor', '--http'),
    mcp('--outbox-export', file),
    world.pilot(['engine', 'stop']),
  ]);
  expect(status.stdout).toMatch(/^0 pending, 2 dead\n(hosted-\S+ +settle +dead +\d+ s old +\d+ attempts\n?){2}$/);
  expect(doctor.stdout).toMatch(/ok +billing .*\nfail +outbox +0 pending, 2 dead\nok +run store/);
  expect(read(world.shared('probed'))).not.toMatch(/dummy-(service|run)-token/);
  const { records } = JSON.parse(read(file));
  expect([statSync(file).mode & 0o777, records[0].payload.actual.calls]).toEqual([0o600, 3]);
  expect(read(file)).not.toContain('dummy-');
  const [first, second] = records.map(({ record_id }) => record_id);
  const refusals = await Promise.all([mcp('--outbox-export', file), mcp('--outbox-retry-dead', first.slice(0, -1))]);
  expectRefusal(refusals[0], /Name a new file/);
  expectRefusal(refusals[1], /no dead record/);

  await world.json(['gc', '--keep-days', '0']);
  const kept = records.map(({ record_id }) => [
    record_id,
    JSON.parse(read(world.home, 'jobs', record_id, 'order.json')).debateId,
  ]);
  expect(readdirSync(join(world.home, 'jobs')).sort()).toEqual(kept.flat().sort());
  rmSync(join(engineFolder(world), 'temporal.db'));
  billing.meddle = () => undefined;
  expect((await mcp('--outbox-write-off', second)).stdout).toBe(`${second} is written off.`);
  const runsAgain = () =>
    expect
      .poll(() => world.temporal('describe', '--workflow-id', first, '--output', 'json'), { interval: 300 })
      .toContain('STATUS_RUNNING');
  await runsAgain();
  expect(await world.temporal('terminate', '--workflow-id', first)).toContain('terminated');
  await runsAgain();
  expect((await mcp('--outbox-retry-dead', first)).stdout).toBe(`${first} is charged.`);
  await untilSettled(world);
  expect(billing.books().accounts['..'].credits).toBe(997);
  expect(new Set(billing.bodies('settle').map((body) => JSON.stringify(body))).size).toBe(2);
});

test('a question reaches only the panel, and every limit refuses before anything is reserved', async () => {
  const families = { [CLAUDE]: 'anthropic', [GPT]: 'openai', [GEMINI]: 'google', [GROK]: 'xai' };
  const panel = (...ids) => ids.map((id) => ({ id, family: families[id] ?? 'other' }));
  const billing = await billingService(world, {
    ann: { panel: panel(GROK, GEMINI, 'retired', GPT) },
    alone: { panel: panel(GROK) },
    odd: { panel: [{ id: GPT, family: 'google' }] },
    other: {},
    hasty: {},
    patient: {},
    single: { limits: { max_inflight: 1 } },
  });
  world.userConfig({ fallbacks: { [GEMINI]: [GPT] } });
  const settings = {
    ...{ E3D_MCP_PANEL: '1', E3D_MCP_REQUIRED_PROVIDERS: CLAUDE, XAI_API_KEY: '', E3D_DEBATE_SYNTH_FALLBACK: GPT },
    ...{ E3D_MCP_MAX_CONCURRENT: '1', E3D_MCP_MAX_QUEUED: '1', E3D_MCP_CUSTOMER_LIMITS: 'rounds=1,max_words=50' },
    ...{ E3D_MCP_RUNS_MAX_PER_ACCOUNT: '4' },
  };
  const [server, lame, strict] = await Promise.all(
    [
      {},
      { ANTHROPIC_API_KEY: '' },
      {
        E3D_MCP_DAILY_CALLS: '3',
        E3D_MCP_RUNS_MAX_PER_ACCOUNT: '50',
        E3D_MCP_TIMEOUT_SEC: '1',
        E3D_MCP_QUEUE_WAIT_SEC: '0.1',
        E3D_MCP_OUTBOX_MAX_AGE_SEC: '0.3',
      },
    ].map((more) => hostedServer(world, billing, { ...settings, ...more })),
  );
  const [ann, odd, single, other] = await Promise.all(['ann', 'odd', 'single', 'other'].map(server.as));

  models.reply = ({ body }) => body.tools && refuse(400, 'Search is not enabled for org-of-the-operator');
  const { content, structuredContent: verdict } = await ann.raw('e3d_debate', { question });
  expect(content[0].text).toContain('web search was unavailable');
  expect(JSON.stringify([verdict, billing.bodies('finalize')])).not.toContain('org-of-the-operator');
  expect(verdict.panel).toEqual({
    source: 'account',
    requested: [GROK, GEMINI, 'retired', GPT],
    used: [CLAUDE, GEMINI, GPT],
    dropped: [GROK, 'retired'],
    families: { [CLAUDE]: 'anthropic', [GEMINI]: 'google', [GPT]: 'openai' },
    synthesizer: CLAUDE,
    required: [CLAUDE],
  });
  expect(content[0].text).toContain(`Left out of the panel as unavailable: ${GROK}, retired`);
  expect(vendors()).toEqual(['anthropic', 'gemini', 'openai']);
  for (const fails of [isSynthesis, ({ vendor }) => vendor === 'gemini']) {
    models.reply = (request) => (fails(request) ? refuse(429, 'You exceeded your current quota') : undefined);
    expect(await ann.refusal('e3d_debate', { question, providers: [GEMINI, CLAUDE] })).toContain('debate_failed');
    expect(vendors()).toEqual(['anthropic', 'gemini']);
  }

  billing.take();
  expect(await single.refusal('e3d_debate', { question, providers: [GPT, GEMINI] })).toContain('invalid_request');
  // Each order that waits for billing holds a workflow-task slot, of which Temporal's default is 40.
  const [CROWD, gathered] = [42, []];
  billing.meddle = (call) =>
    call === 'panel/v1/resolve'
      ? new Promise((resolve) => {
          if (gathered.push(resolve) === CROWD) for (const answer of gathered) answer(undefined);
        })
      : undefined;
  const alone = await strict.as('alone');
  const crowd = await Promise.all(Array.from({ length: CROWD }, () => alone.refusal('e3d_debate', { question })));
  expect(crowd.filter((refusal) => !refusal.includes('panel_unavailable'))).toEqual([]);
  billing.meddle = () => undefined;
  expect(await odd.refusal('e3d_debate', { question })).toContain('panel_config_mismatch');
  await expect.poll(() => server.log()).toContain('alert: panel_config_mismatch');
  expect(await (await lame.as('single')).refusal('e3d_debate', { question })).toContain(
    'required_provider_unavailable',
  );
  expect(await (await strict.as('ann')).refusal('e3d_debate', { question })).toContain('budget_exhausted');
  billing.meddle = (call) => (call === 'panel/v1/resolve' ? { body: { ok: true, providers: 'all' } } : undefined);
  expect(await single.refusal('e3d_debate', { question })).toContain('service_unavailable');
  expect([new Set(names(billing.take())), vendors()]).toEqual([new Set(['panel/v1/resolve']), []]);

  billing.meddle = () => undefined;
  const open = holdModels();
  const running = await single.call('e3d_debate_start', { question, rounds: 3, max_words: 600 });
  const queued = await ann.call('e3d_debate_start', { question });
  expect([running.status, queued.status]).toEqual(['running', 'queued']);
  expect(await ann.call('e3d_debate_status', { debate_id: queued.debate_id })).toMatchObject({ status: 'queued' });
  expect(await single.refusal('e3d_debate_start', { question })).toMatch(/rate_limited: .* 1 under way/);
  expect(await ann.refusal('e3d_debate_start', { question })).toMatch(/rate_limited: .* 4 recent debates/);
  const last = await other.call('e3d_debate_start', { question });
  expect(await other.refusal('e3d_debate_start', { question })).toMatch(/^error: busy/);
  // A call that waits in the queue holds no credits, whether it is turned away, is withdrawn or gets its turn.
  expect(await (await strict.as('patient')).refusal('e3d_debate', { question })).toMatch(/^error: busy/);
  const [patient, impatience] = [await server.as('patient'), new AbortController()];
  const queueUp = (signal?) =>
    new Promise((resolve) => {
      const onprogress = ({ message }) => message.includes('free debate slot') && resolve({ answer });
      const answer = patient.raw('e3d_debate', { question }, { signal, onprogress }).catch(() => {});
    });
  const live = liveJobs(world);
  await queueUp(impatience.signal);
  impatience.abort();
  await expect.poll(() => liveJobs(world)).toEqual(live);
  const { answer } = await queueUp();
  expect(billing.bodies('reserve')).toHaveLength(3);
  open();
  expect((await answer).structuredContent.billing.charged_credits).toBe(3);
  expect(await endOf(single, running.debate_id)).toMatchObject({
    status: 'done',
    rounds: 1,
    credits_charged: 3,
    source: 'local',
  });
  expect(models.requests[0].text).toContain('at most 50 words');
  expect((await endOf(ann, queued.debate_id)).credits_charged).toBe(4);
  await endOf(other, last.debate_id);

  // A withdrawn call stops its debate. One that only broke off is taken over by its repeat, and one that was answered is not.
  const reopen = holdModels();
  const stopped = await single.call('e3d_debate_start', { question });
  expect(await world.json(['jobs', 'cancel', stopped.debate_id])).toMatchObject({ state: 'cancelled' });
  await untilSettled(world);
  const [withdrawn, broken] = [new AbortController(), new AbortController()];
  for (const [{ signal }, abort] of [
    [withdrawn, () => withdrawn.abort()],
    [broken, () => broken.abort('timed out')],
  ]) {
    models.requests = [];
    other.raw('e3d_debate', { question }, { signal }).catch(() => {});
    await expect.poll(() => models.requests).toHaveLength(2);
    abort();
    if (signal === withdrawn.signal) await untilSettled(world);
  }
  const claim = liveJobs(world)
    .find((name) => name.startsWith('hosted-'))
    .replace('.json', '.0');
  await expect.poll(() => readdirSync(join(world.home, 'callers/unclaimed')).join()).toContain(claim);
  reopen();
  await untilSettled(world);
  for (const _ of ['taken over', 'bought anew']) await other.call('e3d_debate', { question });
  expect(
    billing
      .holds()
      .filter(({ principal }) => principal === 'other')
      .map(({ charged }) => charged),
  ).toEqual([3, 0, 3, 3]);

  // Both the debate and its settlement run out of time.
  models.reply = never;
  billing.meddle = (call) => (call === 'finalize' ? DOWN : undefined);
  expect(await (await strict.as('hasty')).refusal('e3d_debate', { question })).toContain('debate_timeout');
  await expect.poll(async () => (await ann.call('e3d_usage')).billing.outbox.dead).toBe(1);
  billing.meddle = () => undefined;
  await runMcp(world, ['--outbox-retry-dead', liveJobs(world)[0].replace('.json', '')]);
  expect(billing.holds().at(-1)).toMatchObject({
    charged: 0,
    ending: { outcome: 'timeout', actual: { est_output_tokens: 0 } },
  });
});

test('the service runs its own reservations through the listener', async () => {
  const billing = await billingService(world, { ann: {} });
  const settings = {
    ...PER_TOKEN,
    E3D_MCP_PANEL: '1',
    E3D_MCP_RUN_AUTH_FAILS_PER_MIN: '2',
    E3D_MCP_MAX_CONCURRENT: '1',
    E3D_MCP_MAX_QUEUED: '0',
  };
  const server = await hostedServer(world, billing, settings);
  async function reserved(digit) {
    const { body } = await billing.send('reserve', { principal: 'ann', request_id: randomUUID(), units: { calls: 5 } });
    return {
      reservation_id: body.reservation_id,
      debate_id: `dbt_${String(digit).repeat(24)}`,
      question,
      principal: 'bob',
    };
  }
  const post = (body) => server.run('POST', { body });
  const [first, second] = [await reserved(1), await reserved(2)];
  expect(await post({})).toEqual({
    http: 400,
    ok: false,
    code: 'invalid',
    message: expect.stringContaining('"reservation_id" is missing'),
    capabilities: ['per_token_v1'],
  });
  expect((await fetch(new URL('/internal/runs', server.url), { method: 'POST' })).status).toBe(404);
  expect(await post({ ...first, reservation_id: 'res_none' })).toMatchObject({ http: 403, code: 'not_authorized' });
  const limits = {
    rounds: 1,
    max_words: 50,
    max_tokens: { [CLAUDE]: 70, [GPT]: 70 },
    answer_bytes: { [CLAUDE]: 900, [GPT]: 900 },
  };
  for (const bad of [
    { rounds: 9 },
    { answer_bytes: undefined },
    { max_tokens: { [CLAUDE]: 70 } },
    { providers: [CLAUDE, 'local'] },
  ])
    expect(await post({ ...first, ...limits, ...bad })).toMatchObject({ http: 400, code: 'invalid' });

  // The engine takes it up when the listener would have given up, so the service may have released the reservation.
  billing.meddle = (call) => {
    if (call !== 'panel/v1/resolve') return;
    const path = join(world.home, 'jobs', liveJobs(world)[0].replace('.json', ''), 'order.json');
    writeWhole(path, JSON.stringify({ ...JSON.parse(read(path)), startBy: 0 }));
  };
  expect(await post(first)).toMatchObject({ http: 503, code: 'unavailable' });
  billing.meddle = () => undefined;

  models.reply = never;
  const twins = await Promise.all([post(first), post(first)]);
  const { run_token: runToken } = twins[0];
  expect(twins.map(({ http, run_token }) => [http, run_token]).sort()).toEqual([
    [200, runToken],
    [202, runToken],
  ]);
  for (const changed of [
    { question: 'Another?' },
    { debate_id: second.debate_id },
    { reservation_id: second.reservation_id },
  ])
    expect(await post({ ...first, ...changed })).toMatchObject({ http: 409, code: 'conflict' });
  expect(await post(second)).toMatchObject({ http: 429, code: 'busy' });
  const id = first.debate_id;
  for (const method of ['GET', 'DELETE'])
    for (const wrong of [undefined, RUN_TOKEN])
      expect((await server.run(method, { id, runToken: wrong })).http).toBe(404);
  await expect.poll(() => models.requests).toHaveLength(2);
  expect(await server.run('GET', { id, runToken })).toMatchObject({ http: 200, status: 'running', result: null });
  expect(await server.run('DELETE', { id, runToken })).toMatchObject({
    status: 'failed',
    outcome: 'error',
    credits_charged: 0,
  });

  // What no database would take, and more than the service stores.
  models.requests = [];
  models.reply = () => ({ text: `\u0000\ud800${'é'.repeat(150_000)}\n${ANSWER}` });
  const again = await post({ ...second, ...limits });
  const visit = () => server.run('GET', { id: second.debate_id, runToken: again.run_token });
  await expect.poll(visit).toMatchObject({ status: 'done', result: { final_answer: 'Yes.' }, credits_charged: 3 });
  expect(models.to('anthropic')[0].body).toMatchObject({ max_tokens: 70 });
  expect(models.to('anthropic')[0].body.tools).toBeUndefined();
  expect(billing.bodies('finalize')).toMatchObject([
    { source: 'web', outcome: 'error', result: null },
    {
      source: 'web',
      outcome: 'ok',
      truncated: true,
      transcript: expect.stringMatching(/-- anthropic-api\n\n\ufffdé+\n[^#]+$/),
    },
  ]);
  await untilSettled(world);
  expect([billing.bodies('reserve'), billing.bodies('release')]).toEqual([[], []]);
  expect(everythingIn(engineFolder(world)) + server.log()).not.toContain(runToken);

  for (const http of [401, 401, 429]) expect((await server.run('POST', { token: 'wrong' })).http).toBe(http);
  expect((await visit()).http).toBe(429);
});

test('bad settings stop the server, local use shows nothing of it, and the conformance runner tells services apart', async () => {
  const billing = await billingService(world, { ann: {} }, { STUB_RESERVATION_TTL_SEC: '2' });
  const conform = (url) =>
    execa(
      process.execPath,
      [join(PROJECT, 'examples/external-auth-conformance.js'), url, SERVICE_TOKEN, customerKey('ann')],
      { env: world.env, extendEnv: false, reject: false },
    );
  billing.meddle = (call) => (call === 'settle' ? { body: { ok: true } } : undefined);
  const [good, lax] = await Promise.all([billing.direct, billing.url].map(conform));
  expect([good.exitCode, good.stdout.split('\n').at(-1)]).toEqual([0, '15 passed, 0 failed, 0 skipped']);
  expect([lax.exitCode, lax.stdout]).toEqual([1, expect.stringContaining('FAIL  a repeated settle')]);

  const bad = [
    [{ E3D_MCP_AUTH_URL: 'http://billing.invalid' }, /in the clear/],
    [{ E3D_MCP_AUTH_SERVICE_TOKEN: 'short' }, /24 characters/],
    [{ E3D_MCP_RUN_TOKEN: 'short' }, /32 characters/],
    [{ E3D_MCP_AGENT: '1' }, /needs E3D_MCP_PRICING/],
    [{ ...PER_TOKEN, E3D_MCP_AUTH_URL: '' }, /needs a billing service/],
    [{ E3D_MCP_CUSTOMER_LIMITS: 'round=2' }, /unknown key "round"/],
    [{ E3D_MCP_ALLOWED_PROVIDERS: `${CLAUDE},${GPT},a` }, /"a", whose vendor family/],
    [{ E3D_MCP_ALLOWED_PROVIDERS: CLAUDE }, /E3D_MCP_PROVIDERS names "openai-api"/],
    [{ E3D_MCP_REQUIRED_PROVIDERS: 'local' }, /E3D_MCP_REQUIRED_PROVIDERS names "local"/],
  ];
  const starts = bad.map(([env]) =>
    runMcp(world, ['--http', '--port', '0'], { env: { ...hostingSettings(billing), ...env } }),
  );
  for (const [index, start] of starts.entries()) expectRefusal(await start, bad[index][1]);

  const local = await editor(world, { env: { ...hostingSettings(billing), ...PER_TOKEN } });
  expect(JSON.stringify(local.tools)).not.toMatch(/e3d_quote|idempotency_key/);
  expect((await runMcp(world, ['--help'])).stdout).not.toContain('outbox');
});
