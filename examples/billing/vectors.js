// What the conformance runner checks. A check that returns a text was skipped, for that reason.
import { randomBytes, randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';

const LONGEST_WAIT_MS = 10_000;
const hex = (characters) => randomBytes(characters / 2).toString('hex');
const debateId = () => `dbt_${hex(24)}`;

/** Each field of `wanted` is a value, or a test of one. */
function expect(answer, wanted) {
  for (const [field, rule] of Object.entries(wanted)) {
    const isRight = typeof rule === 'function' ? rule(answer[field]) : isDeepStrictEqual(answer[field], rule);
    const instead = typeof rule === 'function' ? '' : `, not ${JSON.stringify(rule)}`;
    if (!isRight) throw new Error(`"${field}" is ${JSON.stringify(answer[field])}${instead} (HTTP ${answer.http})`);
  }
  return answer;
}

const OK = { http: 200, ok: true };
const refused = (code, http) => ({ ok: false, code, ...(http && { http }) });
const isText = (value) => typeof value === 'string' && value !== '';
const isAmount = (value) => typeof value === 'number' && value >= 0;

const reservation = (principal, more) => ({
  ...{ principal, request_id: randomUUID(), kind: 'debate', tool: 'e3d_debate' },
  units: { calls: 3, est_tokens: 9000 },
  ...more,
});

const hold = async ({ send, principal }, more) =>
  expect(await send('reserve', reservation(principal, more)), { ...OK, reservation_id: isText });

const settlement = ({ reservation_id }, calls = 3, tokens = 300) => ({
  ...{ reservation_id, outcome: 'ok', duration_ms: 1000, models: [] },
  actual: { calls, est_input_tokens: calls * tokens, est_output_tokens: calls * 100 },
});

const finalization = (held, providers, more) => ({
  ...settlement(held),
  ...{ debate_id: debateId(), source: 'connector', question: 'Which store?', providers, rounds: 1 },
  result: { final_answer: 'SQLite.', consensus: 'full', dissent: 'none', positions: [] },
  ...{ transcript: '# Debate\n', truncated: false },
  ...{ started_at: new Date(Date.now() - 1000).toISOString(), finished_at: new Date().toISOString() },
  ...more,
});

const terms = ({ principal, providers }) => ({
  ...{ principal, providers, rounds: 1, max_words: 80 },
  ...{ question_bytes: 12, question_sha256: hex(64), prompt_version: 'v2' },
});

/** A charge shows in the protocol only as the refusal of a second, different one. */
async function expectCharged(send, held) {
  expect(await send('settle', settlement(held)), OK);
  expect(await send('settle', settlement(held, 2)), refused('conflict'));
}

export const VECTORS = [
  {
    name: 'health answers ok',
    check: async ({ send }) => void expect(await send('health'), { http: 200, status: 'ok' }),
  },
  {
    name: 'a wrong service token is refused',
    check: async ({ send }) =>
      void expect(await send('introspect', { token: hex(32) }, hex(32)), { http: (http) => [401, 403].includes(http) }),
  },
  {
    name: 'an unknown key is inactive, and a principal is well formed',
    async check({ send, principal }) {
      expect(await send('introspect', { token: hex(32), later_field: 1 }), { http: 200, active: false });
      expect({ principal }, { principal: (name) => /^[\w.:-]{1,80}$/.test(name) });
    },
  },
  {
    name: 'a reserve for an unknown principal is refused with HTTP 200',
    check: async ({ send }) =>
      void expect(await send('reserve', reservation(`nobody-${hex(8)}`)), refused('unknown_principal', 200)),
  },
  {
    name: 'a repeated reserve returns the same hold, even at once, and one with other units conflicts',
    async check(service) {
      const same = { request_id: randomUUID() };
      const [{ reservation_id }, second] = await Promise.all([hold(service, same), hold(service, same)]);
      expect(second, { reservation_id });
      const other = reservation(service.principal, { ...same, units: { calls: 4, est_tokens: 9000 } });
      expect(await service.send('reserve', other), refused('conflict', 200));
      expect(await service.send('release', { ...same, reason: 'conformance' }), OK);
    },
  },
  {
    name: 'a repeated settle is ok, and a different or unknown one conflicts',
    async check(service) {
      const held = await hold(service);
      expect(await service.send('settle', settlement(held)), OK);
      await expectCharged(service.send, held);
      expect(await service.send('settle', settlement({ reservation_id: `res_${hex(24)}` })), refused('conflict'));
    },
  },
  {
    name: 'a release is always ok, and does not undo a charge',
    async check(service) {
      const held = await hold(service);
      await expectCharged(service.send, held);
      for (const id of [
        { reservation_id: held.reservation_id },
        { reservation_id: `res_${hex(24)}` },
        { request_id: randomUUID() },
      ])
        expect(await service.send('release', { ...id, reason: 'conformance' }), OK);
      expect(await service.send('settle', settlement(held, 2)), refused('conflict'));
    },
  },
  {
    name: 'a released hold is still charged for calls that ran',
    async check(service) {
      const held = await hold(service);
      expect(await service.send('release', { reservation_id: held.reservation_id, reason: 'conformance' }), OK);
      await expectCharged(service.send, held);
    },
  },
  {
    name: 'an expired hold is still charged for calls that ran',
    async check(service) {
      const held = await hold(service);
      const waitMs =
        (typeof held.expires_at === 'number' ? held.expires_at * 1000 : Date.parse(held.expires_at)) - Date.now();
      if (!(waitMs < LONGEST_WAIT_MS)) {
        expect(await service.send('settle', settlement(held, 0)), OK);
        return 'it needs holds that last under 10 s';
      }
      await sleep(waitMs + 200);
      await expectCharged(service.send, held);
    },
  },
  {
    name: 'finalize stores and charges once, and only the owner can fetch',
    needs: ['finalize', 'fetch'],
    async check(service) {
      const { send, principal, providers } = service;
      const body = finalization(await hold(service), providers);
      const { charged } = expect(await send('finalize', body), { ...OK, stored: true, charged: isAmount });
      expect(await send('finalize', body), { ...OK, stored: true, charged });
      expect(await send('finalize', { ...body, ...settlement(body, 2) }), refused('conflict', 409));
      const wanted = { debate_id: body.debate_id, include_transcript: true };
      const { debate } = expect(await send('fetch', { ...wanted, principal }), OK);
      expect(debate, { status: 'done', result: body.result, credits_charged: charged, transcript: body.transcript });
      expect(await send('fetch', { ...wanted, principal: `nobody-${hex(8)}` }), refused('not_found', 404));
      expect(await send('fetch', { ...wanted, principal, debate_id: debateId() }), refused('not_found', 404));
    },
  },
  {
    name: 'finalize charges nothing when nothing ran, and does not know a made-up hold',
    needs: ['finalize'],
    async check(service) {
      const held = await hold(service);
      const body = finalization(held, service.providers, { ...settlement(held, 0), outcome: 'error', result: null });
      expect(await service.send('finalize', body), { ...OK, charged: 0 });
      const unknown = finalization({ reservation_id: `res_${hex(24)}` }, service.providers);
      expect(await service.send('finalize', unknown), refused('not_found', 404));
    },
  },
  {
    name: 'authorize-run does not authorize a made-up hold',
    needs: ['authorize-run'],
    check: async ({ send }) =>
      void expect(
        await send('authorize-run', { reservation_id: `res_${hex(24)}`, debate_id: debateId() }),
        refused('not_found', 404),
      ),
  },
  {
    name: 'a panel names its source, and each provider with its family',
    needs: ['panel/v1/resolve'],
    check: async ({ send, principal }) =>
      void expect(await send('panel/v1/resolve', { principal }), {
        ...OK,
        source: (source) => ['account', 'default'].includes(source),
        providers: (all) => all?.length >= 2 && all.every(({ id, family }) => isText(id) && isText(family)),
      }),
  },
  {
    name: 'a quote limits every provider, and no use is charged above it',
    needs: ['pricing/v1/quote', 'finalize'],
    async check(service) {
      const { send, providers } = service;
      const request_id = randomUUID();
      const covers = (limits) => providers.every((provider) => limits?.[provider] > 0);
      const quote = await send('pricing/v1/quote', { ...terms(service), request_id });
      expect(quote, { max_tokens: covers, answer_bytes: covers, max_credits: isAmount });
      const held = await hold(service, { request_id });
      const body = finalization(held, providers, settlement(held, 3, 10_000_000));
      const row = { provider: providers[0], model: null, answered: true, searches: 0, estimated: false };
      const rows = [{ ...row, key: 'synth', input_tokens: 30_000_000, output_tokens: 300 }];
      expect(
        await send('usage/v1/report', { reservation_id: held.reservation_id, debate_id: body.debate_id, rows }),
        OK,
      );
      expect(await send('finalize', body), { ...OK, charged: (charged) => charged <= quote.max_credits });
    },
  },
  {
    name: 'a key runs once, is replayed after that, and fits no other request',
    needs: ['agent/v1/begin', 'finalize'],
    async check(service) {
      const { send, providers } = service;
      const asked = terms(service);
      const { quote_id } = expect(await send('agent/v1/quote', asked), {
        quote: (quote) => isAmount(quote?.max_credits),
      }).quote;
      const debate_id = debateId();
      const begin = (more) =>
        send('agent/v1/begin', {
          ...asked,
          idempotency_key: `key-${quote_id}`,
          quote_id,
          debate_id,
          search_enabled: false,
          ...more,
        });
      expect(await begin({ rounds: 2 }), refused('quote_mismatch'));
      for (const _ of ['sent', 'sent again']) expect(await begin(), { status: 'new', request_id: quote_id });
      expect(await begin({ idempotency_key: `other-${quote_id}` }), refused('quote_used'));
      await send('pricing/v1/quote', { ...asked, request_id: quote_id });
      const held = await hold(service, { request_id: quote_id, debate_id });
      expect(await begin({ debate_id: debateId() }), refused('in_progress'));
      expect(await send('finalize', finalization(held, providers, { debate_id })), OK);
      expect(await begin({ debate_id: debateId() }), {
        status: 'replayed',
        debate: (debate) => debate?.debate_id === debate_id,
      });
      expect(await begin({ question_sha256: hex(64) }), refused('idempotency_conflict'));
    },
  },
];
