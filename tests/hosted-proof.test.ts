import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { expect, test } from 'vitest';
import { mayhem } from './chaos/mayhem.ts';
import { billingService, customerKey, engineFolder, hostedServer, untilSettled } from './support/hosted.ts';
import { never, refuse, useModels } from './support/mock-models.ts';
import { everythingIn, useWorld } from './support/world.ts';

// `npm test` runs a slice. docs/hosted.md has the command for the whole.
const debates = Number(process.env.HOSTED_DEBATES ?? 12);
const seed = Number(process.env.HOSTED_SEED ?? 1);
const isFull = debates >= 100;

const ACCOUNTS = Array.from({ length: 10 }, (_, index) => `account-${index}`);
/** The last account runs out in the full run. */
const creditsOf = (account) => (account === ACCOUNTS.at(-1) ? 50 : 10_000);
const WAYS = ['keyed', 'keyed', 'quoted', 'plain', 'started', 'web'];
const BLOWS = isFull
  ? ['billing', 'worker', 'mcp', 'billing', 'worker', 'server', 'billing', 'database', 'worker']
  : ['billing', 'worker'];
const TIMEOUT_MS = 1000;
const PATIENCE_MS = isFull ? 1_200_000 : 150_000;

const models = await useModels();
const world = useWorld(models.settings);

/** The question's number decides whether its synthesis fails, and is in its answer. */
function model({ text }) {
  const number = /zebra (\d+)/.exec(text)[1];
  if (number % 7 === 3 && text.includes('You are the synthesizer')) return refuse(400, 'no');
  return {
    text: `POSITION: okapi ${number}\nstatus: revise\nFINAL ANSWER: okapi ${number}\nCONSENSUS: full\nDISSENT: none`,
  };
}

const FAULTS = {
  'is lost': never,
  'is refused': () => ({ status: 503, body: { ok: false, code: 'unavailable' } }),
  'loses its answer': (pass) => pass().then(never),
  'fails once it is done': (pass) => pass().then(() => ({ status: 500, body: 'Internal error' })),
  'is answered twice': (pass) => Promise.all([pass(), pass()]).then(([, second]) => second),
  'comes late': (pass) => sleep(2 * TIMEOUT_MS).then(pass),
};

/** Tries until there is a result, as a client would after a broken connection or a retryable error. */
async function insist(attempt) {
  for (const end = Date.now() + PATIENCE_MS; Date.now() < end; await sleep(200)) {
    const result = await attempt().catch((error) =>
      error instanceof TypeError || error instanceof SyntaxError ? undefined : Promise.reject(error),
    );
    if (result) return result;
  }
  throw new Error('A customer never got an answer.');
}

/** The questions whose connection broke. */
const cutOff = new Set();

/** Each way returns the debate's result, or an error that trying again would not mend. */
function customer(account, number, billing, server) {
  const ask = { question: `Is zebra ${number} right?`, web_search: false };
  const once = async (name, input) => {
    const answer = await server()
      .post(customerKey(account), 'tools/call', { name, arguments: input })
      .catch((error) => cutOff.add(number) && Promise.reject(error));
    expect(answer.status).toBeOneOf([200, 503]);
    const data = answer.result?.structuredContent;
    return data?.error?.retryable ? undefined : data;
  };
  const call = (name, input) => insist(() => once(name, input));
  const resultOf = (debate_id) =>
    insist(() =>
      once('e3d_debate_result', { debate_id }).then((result) => (result?.error || result?.finished_at) && result),
    );
  const keyed = { ...ask, idempotency_key: `key-number-${number}` };
  return {
    async keyed() {
      const [first, twin] = await Promise.all([call('e3d_debate', keyed), call('e3d_debate', keyed)]);
      if (first.debate_id && twin.debate_id) expect(twin.debate_id).toBe(first.debate_id);
      return first.debate_id ? first : twin;
    },
    quoted: () =>
      insist(async () => {
        const { quote_id, max_credits } = await call('e3d_quote', ask);
        const result = await call('e3d_debate', { ...keyed, quote_id });
        if (result.cost) expect(result.cost.quote_credits).toBe(max_credits);
        return result.error?.code === 'quote_used' ? undefined : result;
      }),
    plain: () => call('e3d_debate', ask),
    async started() {
      const started = await call('e3d_debate_start', ask);
      return started.error ? started : resultOf(started.debate_id);
    },
    async web() {
      const reserve = { principal: account, request_id: randomUUID(), units: { calls: 3 } };
      const { reservation_id, code } = await insist(() =>
        billing.send('reserve', reserve).then(({ status, body }) => status === 200 && body),
      );
      if (code) return { error: { code } };
      const body = { ...ask, rounds: 1, reservation_id, debate_id: `dbt_${String(number).padStart(24, '0')}` };
      const { http } = await insist(() =>
        server()
          .run('POST', { body })
          .then((answer) => answer.http < 429 && answer),
      );
      expect(http).toBeOneOf([200, 202]);
      return resultOf(body.debate_id);
    },
  };
}

test(`${debates} debates keep the books right through faults and kills (seed ${seed})`, {
  timeout: 2 * PATIENCE_MS,
}, async () => {
  const { roll, strikes } = mayhem(world, seed);
  const plan = Array.from({ length: debates }, (_, number) => ({
    number,
    account: ACCOUNTS[number % 10],
    way: WAYS[roll(WAYS.length)],
  }));
  const blows = BLOWS.map((victim, index) => ({
    victim,
    after: Math.floor(((index + roll(100) / 100) * debates * 0.7) / BLOWS.length) + 1,
  }));
  const billing = await billingService(
    world,
    Object.fromEntries(ACCOUNTS.map((name) => [name, { credits: creditsOf(name) }])),
  );
  const settings = {
    E3D_MCP_AUTH_HEALTH_SEC: '1',
    ...{ E3D_MCP_PRICING: 'per_token', E3D_MCP_PANEL: '1', E3D_MCP_MAX_CONCURRENT: '8', E3D_MCP_AUTH_CACHE_SEC: '2' },
    ...{ E3D_MCP_AUTH_TIMEOUT_SEC: String(TIMEOUT_MS / 1000), E3D_MCP_SETTLE_TIMEOUT_SEC: String(TIMEOUT_MS / 1000) },
  };
  const servers = [await hostedServer(world, billing, settings)];
  await expect.poll(() => servers[0].isReady()).toBe(true);
  models.reply = model;

  const [faults, late] = [[], []];
  billing.meddle = (call, _, pass) => {
    if (call === 'health' || roll(100) >= (['reserve', 'finalize', 'release'].includes(call) ? 30 : 5))
      return undefined;
    const [name, fault] = Object.entries(FAULTS)[roll(6)];
    faults.push(`${call} ${name}`);
    const answer = fault(pass);
    if (name === 'comes late') late.push(answer);
    return answer;
  };
  const victims = {
    ...strikes,
    billing: () => billing.restart().then(() => true),
    async mcp() {
      await servers.at(-1).kill();
      return servers.push(await hostedServer(world, billing, settings));
    },
  };

  const results = [];
  async function strike() {
    for (const { victim, after } of blows) {
      await insist(async () => results.length >= after && (await victims[victim]()));
    }
  }
  const buy = async (order) => {
    const { account, number, way } = order;
    results.push({ ...order, ...(await customer(account, number, billing, () => servers.at(-1))[way]()) });
  };
  await Promise.all([pLimit(isFull ? 20 : 8).map(plan, buy), strike()]);
  await untilSettled(world, PATIENCE_MS);
  billing.meddle = () => undefined;
  await Promise.all(late);

  // Each hold ends exactly once: however often its ending was sent, there was only one.
  const holds = billing.holds();
  const endings = billing.log.filter(({ call }) => ['finalize', 'settle', 'release'].includes(call));
  for (const { id, requestId, state, charged = 0, credits, ending } of holds) {
    const own = endings.filter(({ body }) => body.reservation_id === id || body.request_id === requestId);
    expect([state, new Set(own.map(({ call, body }) => JSON.stringify([call, body]))).size], id).toEqual([
      expect.toBeOneOf(['settled', 'released']),
      1,
    ]);
    // No stored answer is free, and no missing answer is charged.
    expect(charged > 0, id).toBe(Boolean(ending?.result?.final_answer));
    expect(charged).toBeLessThanOrEqual(credits);
  }

  // The balances add up, by the customers' own count: each paid once for each answer that it got, and for nothing else.
  const answers = results.filter(({ final_answer }) => final_answer);
  const paid = holds.filter(({ charged }) => charged > 0);
  const unheard = paid.filter(({ debateId }) => !answers.some(({ debate_id }) => debate_id === debateId));
  expect(paid).toHaveLength(answers.length + unheard.length);
  // Only without a key can a server die just as it answers, and so make a second debate of the retry.
  const twice = unheard.map(({ ending }) => plan[/\d+/.exec(ending.question)[0]]);
  for (const { way, number } of twice)
    expect([way, cutOff.has(number)]).toEqual([expect.toBeOneOf(['plain', 'started']), true]);
  for (const { number, account, debate_id, final_answer, cost, credits_charged } of answers) {
    const { principal, charged, ending } = paid.find(({ debateId }) => debateId === debate_id);
    expect([principal, final_answer, ending.result.final_answer]).toEqual([account, `okapi ${number}`, final_answer]);
    expect(cost?.charged_credits ?? credits_charged).toBeOneOf([charged, null, undefined]);
  }
  for (const [account, { credits }] of Object.entries(billing.books().accounts)) {
    // Three calls of 1100 tokens cost 4 credits, and a web run is priced by its calls.
    const prices = [...answers, ...twice]
      .filter((answer) => answer.account === account)
      .map(({ way }) => (way === 'web' ? 3 : 4));
    expect(credits, account).toBe(prices.reduce((left, price) => left - price, creditsOf(account)));
  }

  // No fault cost a customer an answer, and no model ran without a hold.
  for (const { number, account, error, status } of results.filter(({ final_answer }) => !final_answer)) {
    const isBroke = error?.code === 'insufficient_credits' && account === ACCOUNTS.at(-1);
    expect(
      isBroke || (number % 7 === 3 && (error?.code === 'debate_failed' || status === 'failed')),
      `${number}: ${error?.code}`,
    ).toBe(true);
  }
  const questionsIn = (texts) => [...new Set(texts.flatMap((text) => /zebra \d+/.exec(text) ?? []))].sort();
  expect(questionsIn(models.requests.map(({ text }) => text))).toEqual(
    questionsIn(holds.map(({ ending }) => ending?.question)),
  );

  expect(everythingIn(engineFolder(world)) + servers.map((server) => server.log())).not.toMatch(/zebra|okapi|dummy-/);
  expect(everythingIn(world.home)).not.toMatch(/dummy-(customer-key|service-token|run-token)/);
  if (isFull) {
    const repeats = models.requests.length - 3 * holds.filter(({ ending }) => ending).length;
    console.log(
      `seed ${seed}: ${answers.length} answers, ${holds.length} holds, ${endings.length} endings sent, ${faults.length} faults, ${blows.length} kills, ${repeats} model calls made again, ${twice.length} bought twice without a key`,
    );
  }
});
