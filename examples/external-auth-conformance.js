#!/usr/bin/env node
// Checks a billing service against docs/hosted-protocol.md. It spends credits, so give it a test account.
import { VECTORS } from './billing/vectors.js';

const [url, token, key = process.env.CONFORMANCE_KEY ?? 'demo-key'] = process.argv.slice(2);
if (!URL.canParse(url ?? '') || !token) {
  console.error("Usage: external-auth-conformance.js <service URL> <service token> [a test account's key]");
  process.exit(2);
}

async function send(call, body, bearer = token) {
  const area = /^(\w+)\/v1\//.exec(call)?.[1];
  const response = await fetch(`${url.replace(/\/+$/, '')}/${call}`, {
    ...(body && { method: 'POST', body: JSON.stringify(body) }),
    headers: {
      authorization: `Bearer ${bearer}`,
      'content-type': 'application/json',
      'x-e3d-auth-version': '1',
      ...(area && { [`x-e3d-${area}-version`]: '1' }),
    },
    redirect: 'manual',
    signal: AbortSignal.timeout(['settle', 'release', 'finalize'].includes(call) ? 10_000 : 3000),
  });
  return { ...(await response.json().catch(() => ({}))), http: response.status };
}

const identity = await send('introspect', { token: key }).catch((error) => ({
  http: error.cause?.message ?? error.message,
}));
if (!identity.active) {
  console.error(
    `The service does not take the key "${key.slice(0, 4)}…" as active (${identity.http}). Check all three arguments.`,
  );
  process.exit(1);
}

const { principal, features = [] } = identity;
const providers = (process.env.CONFORMANCE_PROVIDERS ?? 'anthropic-api,openai-api').split(',');
const offers = async (need) => (need.includes('/') ? (await send(need, {})).http !== 404 : features.includes(need));

const tally = { ok: 0, FAIL: 0, skip: 0 };
for (const { name, needs = [], check } of VECTORS) {
  let [verdict, note] = ['ok', undefined];
  try {
    const offered = await Promise.all(needs.map(offers));
    const lacking = needs.find((_, index) => !offered[index]);
    note = lacking ? `it does not offer ${lacking}` : await check({ send, principal, providers });
    if (note) verdict = 'skip';
  } catch (error) {
    [verdict, note] = ['FAIL', error.message];
  }
  tally[verdict]++;
  console.log(`${verdict.padEnd(4)}  ${name}${note ? `: ${note}` : ''}`);
}
console.log(`${tally.ok} passed, ${tally.FAIL} failed, ${tally.skip} skipped`);
process.exitCode = tally.FAIL > 0 ? 1 : 0;
