// The rules of a billing service, over one plain object. Each function is one call of docs/hosted-protocol.md.
// A real service would do each in one database transaction.
import { randomBytes, randomUUID } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';

const QUOTE_SECONDS = 600;
const MAX_TOKENS = 1000;
const ANSWER_BYTES = 4000;
const PROMPT_TOKENS = 2000;
const CREDITS_PER_SEARCH = 5;

export class Refusal extends Error {
  constructor(code, status = 200) {
    super(code);
    this.status = status;
  }
}

function refuse(code, status) {
  throw new Refusal(code, status);
}

const sum = (items, amount) => items.reduce((total, item) => total + amount(item), 0);
const each = (providers, value) => Object.fromEntries(providers.map((provider) => [provider, value]));
const creditsFor = (tokens, searches) => Math.ceil(tokens / 1000) + searches * CREDITS_PER_SEARCH;

/** What a quote is bound to. */
const termsOf = ({ question_sha256, providers, rounds, max_words, searches, search_enabled }) =>
  JSON.stringify([question_sha256, providers, rounds, max_words, search_enabled ?? searches !== undefined]);

/** Every turn writes all that it may, and rereads every earlier answer. A token is at least a byte. */
function priceOf({ providers, rounds, question_bytes, searches = {} }) {
  const turnAfter = (done) => question_bytes + PROMPT_TOKENS + done * providers.length * ANSWER_BYTES + MAX_TOKENS;
  const turns = Array.from({ length: rounds }, (_, done) => providers.length * turnAfter(done));
  return creditsFor(sum(turns, Number) + turnAfter(rounds), rounds * sum(Object.values(searches), Number));
}

/** `state` has `accounts`, each with its `key` and `credits`, and perhaps `panel`, `tools`, `limits` and `suspended`. */
export function openBooks(state, { holdSeconds, features, defaultPanel }) {
  const table = (name) => {
    state[name] = Object.assign(Object.create(null), state[name]);
    return state[name];
  };
  const [accounts, holds, quotes, keys, debates, voided] = 'accounts holds quotes keys debates voided'
    .split(' ')
    .map(table);

  function accountOf(principal) {
    const account = accounts[principal] ?? refuse('unknown_principal');
    return account.suspended ? refuse('suspended') : account;
  }

  const isHeld = (hold) => hold.state === 'held' && hold.expiresAt > Date.now();
  const holdFor = (requestId) => Object.values(holds).find((hold) => hold.requestId === requestId);

  function chargeFor(hold, { actual, models = [] }) {
    if (!hold.quoted) return Math.min(hold.credits, actual.calls);
    const tokens = hold.rows
      ? sum(hold.rows, (row) => row.input_tokens + row.output_tokens)
      : actual.est_input_tokens + actual.est_output_tokens;
    return Math.min(
      hold.credits,
      creditsFor(
        tokens,
        sum(models, ({ searches = 0 }) => searches),
      ),
    );
  }

  /** Charges once. It does so even after the hold has expired or been released, since the models did run. */
  function end(hold, request, isDue) {
    if (hold.ending) return isDeepStrictEqual(hold.ending, request) ? hold.charged : undefined;
    const charged = isDue ? chargeFor(hold, request) : 0;
    Object.assign(hold, { state: isDue ? 'settled' : 'released', ending: request, charged });
    accounts[hold.principal].credits -= charged;
    return charged;
  }

  function quoteFor(id, request) {
    accountOf(request.principal);
    const expiresAt = Date.now() + QUOTE_SECONDS * 1000;
    quotes[id] ??= { principal: request.principal, terms: termsOf(request), credits: priceOf(request), expiresAt };
    return quotes[id].principal === request.principal && quotes[id].terms === termsOf(request)
      ? quotes[id]
      : refuse('quote_mismatch');
  }

  function storedCopy(id, withTranscript) {
    const { ending, charged } = holds[debates[id]];
    const { outcome, question, providers, rounds, result, actual: usage, finished_at, truncated } = ending;
    return {
      ...{ debate_id: id, outcome, question, providers, rounds, result, usage, finished_at, truncated },
      status: outcome === 'ok' ? 'done' : 'failed',
      credits_charged: charged,
      created_at: ending.started_at,
      transcript: withTranscript ? ending.transcript : undefined,
    };
  }

  return {
    health: () => ({ status: 'ok', features }),

    introspect({ token }) {
      const [principal, account] = Object.entries(accounts).find(([, { key }]) => key === token) ?? [];
      return account
        ? { active: true, principal, features, tools: account.tools, limits: account.limits }
        : { active: false };
    },

    reserve({ principal, request_id: requestId, debate_id: debateId, units }) {
      const account = accountOf(principal);
      const asked = { principal, debateId, units };
      let hold = holdFor(requestId);
      if (hold && Object.keys(asked).some((name) => !isDeepStrictEqual(hold[name], asked[name]))) refuse('conflict');
      if (!hold) {
        // Its release has overtaken it.
        if (voided[requestId]) refuse('conflict');
        const quoted = quotes[requestId]?.principal === principal;
        const credits = quoted ? quotes[requestId].credits : units.calls;
        const own = Object.values(holds).filter((other) => other.principal === principal && isHeld(other));
        if (account.credits - sum(own, (other) => other.credits) < credits) refuse('insufficient_credits');
        const id = `res_${randomBytes(12).toString('hex')}`;
        hold = { ...asked, id, requestId, quoted, credits, state: 'held', expiresAt: Date.now() + holdSeconds * 1000 };
        holds[id] = hold;
      }
      return { ok: true, reservation_id: hold.id, expires_at: new Date(hold.expiresAt).toISOString() };
    },

    settle(request) {
      const hold = holds[request.reservation_id] ?? refuse('conflict');
      return { ok: true, charged: end(hold, request, request.actual.calls > 0) ?? refuse('conflict') };
    },

    release({ reservation_id, request_id }) {
      const hold = reservation_id ? holds[reservation_id] : holdFor(request_id);
      if (hold?.state === 'held') hold.state = 'released';
      if (!hold && request_id) voided[request_id] = true;
      return { ok: true };
    },

    /** Only an answer is charged for. A failure is recorded, so that it can be fetched. */
    finalize(request) {
      const { reservation_id, debate_id, outcome, result } = request;
      if (!/^dbt_[0-9a-f]{24}$/.test(debate_id) || (outcome === 'ok') !== Boolean(result)) refuse('invalid', 400);
      const hold = holds[reservation_id] ?? refuse('not_found', 404);
      if ((hold.debateId ?? debate_id) !== debate_id || (debates[debate_id] ?? hold.id) !== hold.id)
        refuse('conflict', 409);
      const charged = end(hold, request, outcome === 'ok') ?? refuse('conflict', 409);
      debates[debate_id] = hold.id;
      return { ok: true, stored: outcome === 'ok', charged };
    },

    fetch({ debate_id, principal, include_transcript }) {
      if (!principal || holds[debates[debate_id]]?.principal !== principal) refuse('not_found', 404);
      return { ok: true, debate: storedCopy(debate_id, include_transcript) };
    },

    'authorize-run'({ reservation_id, debate_id }) {
      const hold = holds[reservation_id];
      if (!hold || !isHeld(hold)) refuse('not_found', 404);
      if ((hold.debateId ?? debate_id) !== debate_id) refuse('conflict', 409);
      const status = hold.isBound ? 'bound' : 'reserved';
      Object.assign(hold, { debateId: debate_id, isBound: true });
      return { ok: true, principal: hold.principal, price_credits: hold.credits, status };
    },

    'panel/v1/resolve'({ principal }) {
      const { panel } = accountOf(principal);
      return { ok: true, source: panel ? 'account' : 'default', providers: panel ?? defaultPanel };
    },

    'pricing/v1/quote'(request) {
      const { credits } = quoteFor(request.request_id, request);
      return {
        ok: true,
        max_tokens: each(request.providers, MAX_TOKENS),
        answer_bytes: each(request.providers, ANSWER_BYTES),
        credits,
        max_credits: credits,
        rate_version: 'example-1',
        search: request.searches && { max_searches: Math.max(...Object.values(request.searches)) },
      };
    },

    'usage/v1/report'({ reservation_id, rows }) {
      const hold = holds[reservation_id] ?? refuse('not_found', 404);
      hold.rows ??= rows;
      return { ok: true };
    },

    'agent/v1/quote'(request) {
      const quote_id = randomUUID();
      const { credits, expiresAt } = quoteFor(quote_id, request);
      const expires_at = new Date(expiresAt).toISOString();
      return {
        ok: true,
        quote: { quote_id, max_credits: credits, expires_at, ttl_seconds: QUOTE_SECONDS, schema_version: 1 },
        key_limits: {},
      };
    },

    'agent/v1/begin'(request) {
      const { principal, idempotency_key, quote_id, debate_id } = request;
      accountOf(principal);
      const key = `${principal} ${idempotency_key}`;
      const before = keys[key] && holdFor(keys[key]);
      const isTaken = before && (before.ending || before.state === 'held');
      if (isTaken && quotes[keys[key]].terms !== termsOf(request)) refuse('idempotency_conflict');
      if (before?.ending) {
        if (!debates[before.ending.debate_id]) refuse('idempotency_conflict');
        return {
          ok: true,
          status: 'replayed',
          debate: storedCopy(before.ending.debate_id, true),
          max_credits: before.credits,
        };
      }
      // Even a hold that has expired may still be finalized.
      if (isTaken && before.debateId !== debate_id) refuse('in_progress');

      const quote = quotes[quote_id]?.principal === principal ? quotes[quote_id] : refuse('quote_not_found');
      if (quote.terms !== termsOf(request)) refuse('quote_mismatch');
      if ((quote.key ?? key) !== key || voided[quote_id] || holdFor(quote_id)?.state === 'released')
        refuse('quote_used');
      if (quote.expiresAt < Date.now()) refuse('quote_expired');
      quote.key = key;
      keys[key] = quote_id;
      return { ok: true, status: 'new', request_id: quote_id, max_credits: quote.credits };
    },
  };
}
