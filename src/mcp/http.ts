import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import { isInitializeRequest, isJSONRPCNotification } from '@modelcontextprotocol/sdk/types.js';
import { type CallerContext, type ContextFor, countRequests } from '../app/caller.ts';
import { checkCanStart } from '../app/new-job.ts';
import { checkPanelSettings, panelFor } from '../app/panel.ts';
import { rootMessage, UserError } from '../core/errors.ts';
import { mcpSettings } from '../core/mcp/settings.ts';
import type { Env } from '../core/setting.ts';
import { corsHeaders, doorOf, Refusal, readJsonBody } from './http-guards.ts';
import { type Connection, connectServer, type Terms } from './server.ts';
import { PRINCIPALS } from './tokens.ts';
import { REMOTE_TOOLS } from './tools/index.ts';

const SESSIONS_PER_CALLER = 64;
const READY_CHECK_MS = 2000;

interface Session extends Connection {
  principal: string;
  transport: StreamableHTTPServerTransport;
}

/** What a server whose callers are known to another service has in place of tokens. */
export interface Hosting {
  /** Throws a `Refusal` for a stranger. */
  admit(request: IncomingMessage): Promise<{ principal: string; terms: Terms }>;
  /** Throws when no debate could start. */
  checkReady(): Promise<unknown>;
}

export function reply(response: ServerResponse, status: number, body: object, headers: object = {}): void {
  response.writeHead(status, { 'content-type': 'application/json', 'cache-control': 'no-store', ...headers });
  response.end(JSON.stringify(body));
}

/** Whether a debate could start. Anyone may ask, so the check runs at most once in a while, and only the log says why not. */
function readiness(context: () => CallerContext, hosting?: Hosting): () => Promise<boolean> {
  let last = { until: 0, ready: Promise.resolve(false), problem: '' };
  const check = async (): Promise<boolean> => {
    const problem = await Promise.resolve(context)
      .then((make) => Promise.all([make().keepEngineUp(), hosting ? hosting.checkReady() : panelFor(make())]))
      .then(() => '', rootMessage);
    if (problem && problem !== last.problem) console.error(`Not ready: ${problem}`);
    last = { ...last, until: Date.now() + READY_CHECK_MS, problem };
    return !problem;
  };
  return () => {
    if (Date.now() > last.until) last = { ...last, until: Infinity, ready: check() };
    return Promise.race([last.ready, sleep(READY_CHECK_MS, false)]);
  };
}

/** Serves debates over streamable HTTP at /mcp, and returns the address once it listens. `env` still holds the tokens. */
export async function serveHttp(
  contextFor: ContextFor,
  env: Env,
  host: string,
  port: number,
  hosting?: Hosting,
): Promise<string> {
  const door = doorOf(env, host, hosting !== undefined);
  const contextOf = (principal: string): CallerContext => contextFor({ principal, remote: true });
  checkCanStart(contextOf(PRINCIPALS.anonymous), 0);
  checkPanelSettings(contextOf(PRINCIPALS.anonymous));
  const isReady = readiness(() => contextOf(PRINCIPALS.anonymous), hosting);
  /** The least recently used first. A session holds no result, so a client that loses one only has to begin again. */
  const sessions = new Map<string, Session>();

  async function open(principal: string, id?: string): Promise<Session> {
    const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: id ? () => id : undefined });
    const connection = await connectServer(transport, {
      ...{ contextFor, principal, secrets: door.secrets },
      tools: REMOTE_TOOLS,
      remote: true,
      termsOf: ({ authInfo }) => authInfo?.extra?.terms as Terms | undefined,
      connectionOf({ authInfo, signal, requestId }) {
        // A cancelled call gets no response, so nothing else would end its stream.
        signal.addEventListener('abort', () => transport.closeSSEStream(requestId));
        return authInfo?.extra?.closed as AbortSignal;
      },
    });
    const session = { ...connection, principal, transport };
    if (!id) return session;
    const own = [...sessions.values()].filter((other) => other.principal === principal);
    if (own.length >= SESSIONS_PER_CALLER) await (own.find(({ isBusy }) => !isBusy()) ?? own[0])?.server.close();
    connection.server.onclose = () => sessions.delete(id);
    sessions.set(id, session);
    return session;
  }

  /** A request that names no session is served alone, and so cannot be cancelled by a later one. */
  async function sessionFor(id: string | undefined, principal: string, body: unknown): Promise<Session> {
    if (id === undefined) return open(principal, isInitializeRequest(body) ? randomUUID() : undefined);
    const session = sessions.get(id);
    if (session?.principal !== principal) throw new Refusal(404, 'There is no such session. Initialize again.');
    sessions.delete(id);
    sessions.set(id, session);
    return session;
  }

  async function handle(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const path = request.url?.split('?')[0];
    if (path === '/healthz') return reply(response, 200, { status: 'ok' });
    if (path === '/readyz')
      return (await isReady())
        ? reply(response, 200, { status: 'ready' })
        : reply(response, 503, { status: 'not_ready' });
    if (path !== '/mcp') throw new Refusal(404, 'The MCP endpoint is /mcp.');
    const closed = new AbortController();
    response.once('close', () => closed.abort());
    door.checkAddress(request);
    // A browser asks first, with no token, and hides every answer from a page that is not named in it.
    for (const [name, value] of Object.entries(corsHeaders(request))) response.setHeader(name, value);
    if (request.method === 'OPTIONS') return void response.writeHead(204).end();
    const { principal, terms } = (await hosting?.admit(request)) ?? { principal: door.identify(request) };
    if (request.method !== 'POST' && request.method !== 'DELETE')
      throw new Refusal(405, 'This server sends nothing unasked. Use POST.', { allow: 'POST, DELETE' });

    const context = (terms?.contextFor ?? contextFor)({ principal, remote: true });
    const body =
      request.method === 'POST' ? await readJsonBody(request, mcpSettings.bodyBytes.read(context.env)) : undefined;
    const id = request.headers['mcp-session-id'] as string | undefined;
    // A caller that is over its limit must still be able to cancel.
    const counted = [body].flat().filter((message) => !id || !isJSONRPCNotification(message)).length;
    const wait = counted > 0 && countRequests(context, counted);
    if (wait) throw new Refusal(429, `Too many requests. Try again in ${wait} s.`, { 'retry-after': String(wait) });

    const { transport } = await sessionFor(id, principal, body);
    const auth = { token: '', clientId: principal, scopes: [], extra: { closed: closed.signal, terms } };
    await transport.handleRequest(Object.assign(request, { auth }), response, body);
  }

  const server = createServer((request, response) =>
    handle(request, response).catch((error) => {
      const isRefusal = error instanceof Refusal;
      if (!isRefusal && !response.destroyed) console.error(`A request failed: ${rootMessage(error)}`);
      const { status, code, message, headers } = isRefusal ? error : new Refusal(500, 'The server failed.');
      if (response.headersSent) response.end();
      else reply(response, status, { jsonrpc: '2.0', id: null, error: { code, message } }, headers);
    }),
  );
  await once(server.listen(port, host), 'listening').catch((error) => {
    throw new UserError(`Cannot listen on ${host}:${port} (${rootMessage(error)}). Choose another --host or --port.`);
  });
  // Wakes the engine, so that the first caller does not wait for it.
  void isReady();
  return `http://${host.includes(':') ? `[${host}]` : host}:${(server.address() as AddressInfo).port}/mcp`;
}
