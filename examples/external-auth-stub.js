#!/usr/bin/env node
// A billing service to read, and to test against. It is not for production: it has no TLS, and its books are one file.
// docs/hosted-protocol.md lists its settings.
import { createHash, timingSafeEqual } from 'node:crypto';
import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { openBooks, Refusal } from './billing/books.js';

const { STUB_SERVICE_TOKEN: token = '', STUB_STATE_FILE: file, ...env } = process.env;
const BODY_BYTES = 512 * 1024;
const READS = ['health', 'introspect', 'fetch', 'panel/v1/resolve'];

if (token.length < 24) {
  console.error('Set STUB_SERVICE_TOKEN to 24 characters or more. Make one with: openssl rand -hex 32');
  process.exit(1);
}

const list = (text) => text.split(',').filter(Boolean);
const state = existsSync(file ?? '')
  ? JSON.parse(readFileSync(file, 'utf8'))
  : { accounts: { demo: { key: 'demo-key', credits: 10_000 } } };
const books = openBooks(state, {
  holdSeconds: Number(env.STUB_RESERVATION_TTL_SEC ?? 3600),
  features: list(env.STUB_FEATURES ?? 'finalize,fetch,authorize-run'),
  defaultPanel: list(env.STUB_PANEL ?? 'anthropic-api=anthropic,openai-api=openai').map((entry) => {
    const [id, family] = entry.split('=');
    return { id, family };
  }),
});

const digest = (text) => createHash('sha256').update(text).digest();

async function answer(request) {
  const { method, url, headers } = request;
  const call = url.slice(1);
  if (!timingSafeEqual(digest(headers.authorization ?? ''), digest(`Bearer ${token}`)))
    throw new Refusal('unauthorized', 401);
  if (!Object.hasOwn(books, call) || method !== (call === 'health' ? 'GET' : 'POST'))
    throw new Refusal('no_such_call', 404);
  if (Number(headers['content-length']) > BODY_BYTES) throw new Refusal('too_large', 413);
  const result = books[call](method === 'POST' ? await json(request) : {});
  // Before the answer, so that nothing is acknowledged and then lost.
  if (file && !READS.includes(call)) {
    writeFileSync(`${file}.tmp`, JSON.stringify(state), { mode: 0o600 });
    renameSync(`${file}.tmp`, file);
  }
  return result;
}

function refusalFor(error) {
  if (error instanceof Refusal) return error;
  return error instanceof TypeError || error instanceof SyntaxError
    ? new Refusal('invalid', 400)
    : new Refusal('unavailable', 503);
}

const server = createServer(async (request, response) => {
  const [status, body] = await answer(request).then(
    (result) => [200, result],
    (error) => [refusalFor(error).status, { ok: false, code: refusalFor(error).message }],
  );
  response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
});
server.listen(Number(env.STUB_PORT ?? 0), '127.0.0.1', () => console.log(`http://127.0.0.1:${server.address().port}`));
