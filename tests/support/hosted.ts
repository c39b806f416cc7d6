import { once } from 'node:events';
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, onTestFinished } from 'vitest';
import { PROJECT } from '../../scripts/scratch.ts';
import { listen } from './listener.ts';
import { httpServer } from './mcp.ts';
import { read, write } from './world.ts';

export const SERVICE_TOKEN = 'dummy-service-token-0123456789';
export const RUN_TOKEN = 'dummy-run-token-0123456789-0123456789';
export const [CLAUDE, GPT, GEMINI, GROK] = ['anthropic-api', 'openai-api', 'gemini-api', 'xai-api'];

export const customerKey = (account) => `dummy-customer-key-of-${account.replaceAll('.', '_')}-0123`;

/**
 * The reference billing service, behind a proxy that records every call. A test may set `meddle(call, body, pass)`, which
 * answers in the service's place if it returns something.
 */
export async function billingService(world, accounts, env = {}) {
  const file = world.fresh('books');
  const entries = Object.entries(accounts).map(([name, more]) => [
    name,
    { key: customerKey(name), credits: 1000, ...more },
  ]);
  write(file, JSON.stringify({ accounts: Object.fromEntries(entries) }));
  let stub: ReturnType<typeof execa>;
  async function start() {
    const settings = { STUB_SERVICE_TOKEN: SERVICE_TOKEN, STUB_STATE_FILE: file, ...env };
    const options = { env: { ...world.env, ...settings }, extendEnv: false, reject: false };
    stub = execa(process.execPath, [join(PROJECT, 'examples/external-auth-stub.js')], options);
    service.direct = String((await once(stub.stdout, 'data'))[0]).trim();
  }
  async function send(call, body, authorization = `Bearer ${SERVICE_TOKEN}`) {
    const request = { headers: { authorization }, ...(body && { method: 'POST', body: JSON.stringify(body) }) };
    return fetch(`${service.direct}/${call}`, request)
      .then(async (response) => ({ status: response.status, body: await response.json() }))
      .catch(() => ({ status: 502, body: 'Bad gateway' }));
  }
  const proxy = await listen(async ({ url, headers, body: bytes }) => {
    const [call, body] = [url.slice(1), bytes.length > 0 ? JSON.parse(bytes) : undefined];
    service.log.push({ call, body, headers });
    const pass = () => send(call, body, headers.authorization);
    return (await service.meddle(call, body, pass)) ?? pass();
  });
  const service = {
    url: proxy.url,
    direct: '',
    log: [],
    meddle: (..._args) => undefined,
    send,
    bodies: (name) => service.log.filter(({ call }) => call === name).map(({ body }) => body),
    /** The calls about debates since this was last asked. */
    take: () => service.log.splice(0).filter(({ call }) => !['health', 'introspect'].includes(call)),
    books: () => JSON.parse(read(file)),
    holds: () => Object.values(service.books().holds ?? {}),
    async restart() {
      stub.kill('SIGKILL');
      await stub;
      await start();
    },
  };
  await start();
  onTestFinished(() => {
    stub.kill();
    proxy.close();
  });
  return service;
}

export const hostingSettings = (billing) => ({
  E3D_MCP_AUTH_URL: billing.url,
  E3D_MCP_AUTH_SERVICE_TOKEN: SERVICE_TOKEN,
  E3D_MCP_ALLOWED_PROVIDERS: [CLAUDE, GPT, GEMINI, GROK].join(),
  E3D_MCP_PROVIDERS: [CLAUDE, GPT].join(),
  E3D_MCP_OUTBOX_RETRY_SEC: '0.1',
  E3D_MCP_RATE_PER_MIN: '100000',
  E3D_MCP_DAILY_CALLS: '100000',
  E3D_MCP_DAILY_EST_TOKENS: '100000000',
  E3D_MCP_RUN_PORT: '0',
  E3D_MCP_RUN_TOKEN: RUN_TOKEN,
  // A busy machine must not look like an outage.
  E3D_MCP_AUTH_TIMEOUT_SEC: '20',
});

export async function hostedServer(world, billing, env = {}) {
  const server = await httpServer(world, { ...hostingSettings(billing), ...env });
  const runs = /web runs at (\S+)/.exec(server.log())[1];
  return {
    ...server,
    as: (account) => server.connect(customerKey(account)),
    isReady: async () => (await fetch(new URL('/readyz', server.url))).ok,

    /** One JSON-RPC request without a session. */
    async post(key, method, params?) {
      const response = await fetch(server.url, {
        method: 'POST',
        headers: {
          authorization: `Bearer ${key}`,
          'content-type': 'application/json',
          accept: 'application/json, text/event-stream',
        },
        body: JSON.stringify({ jsonrpc: '2.0', id: 1, method, params }),
      });
      const text = await response.text();
      return {
        status: response.status,
        headers: response.headers,
        ...JSON.parse(/^data: (.*)/m.exec(text)?.[1] ?? text),
      };
    },

    /** A request to the run listener. */
    async run(method, { id, body, token = RUN_TOKEN, runToken } = {}) {
      const headers = { authorization: `Bearer ${token}`, ...(runToken && { 'x-e3d-run-token': runToken }) };
      const response = await fetch(id ? `${runs}/${id}` : runs, {
        method,
        headers,
        body: body && JSON.stringify(body),
      });
      return { ...(await response.json()), http: response.status };
    },
  };
}

export const liveJobs = ({ home }) => (existsSync(join(home, 'active')) ? readdirSync(join(home, 'active')) : []);

export const untilSettled = (world, timeout?) => expect.poll(() => liveJobs(world), timeout && { timeout }).toEqual([]);

/** What the engine has written, which is its logs and its database of histories. */
export const engineFolder = ({ home }) => join(home, 'engine');
