import { once } from 'node:events';
import { createServer, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { Report } from '../app/hosted-reports.ts';
import { runShape, startRun, visitRun } from '../app/hosted-runs.ts';
import type { Host } from '../app/hosted-service.ts';
import { rootMessage, UserError } from '../core/errors.ts';
import type { Code } from '../core/hosted/errors.ts';
import { hostedSettings } from '../core/hosted/settings.ts';
import { validate } from '../core/validate.ts';
import { reply } from '../mcp/http.ts';
import { readJsonBody } from '../mcp/http-guards.ts';
import { bearerOf } from '../mcp/tokens.ts';
import { denialFor } from './alerts.ts';
import { statusOf } from './views.ts';

const BODY_BYTES = 64 * 1024;
const MINUTE_MS = 60_000;

const STATUSES = {
  ...{ invalid: 400, unauthorized: 401, not_authorized: 403, not_found: 404, conflict: 409 },
  ...{ busy: 429, rate_limited: 429, unavailable: 503, not_ready: 503 },
};

/** Anything else may pass, and so is `unavailable`. */
const WIRE_CODES: Partial<Record<Code, keyof typeof STATUSES>> = {
  ...{ invalid_request: 'invalid', not_found: 'not_found', conflict: 'conflict' },
  ...{ busy: 'busy', rate_limited: 'busy', budget_exhausted: 'busy' },
  ...{ suspended: 'not_authorized', unknown_principal: 'not_authorized' },
};

type Answer = [status: number, body: object, headers?: object];

function refusal(code: keyof typeof STATUSES, more: object = {}, wait = 5): Answer {
  const status = STATUSES[code];
  return [status, { ok: false, code, ...more }, status >= 429 ? { 'retry-after': String(wait) } : {}];
}

const matches = (secret: string, authorization?: string): boolean =>
  bearerOf([{ name: 'service', secret }], authorization) !== undefined;

function viewOf(report: Report): object {
  const { result, providers, rounds, credits_charged } = report.debate;
  return { ok: true, ...statusOf(report), result, providers, rounds, credits_charged, panel: report.panel };
}

async function start(host: Host, request: IncomingMessage): Promise<Answer> {
  const run = await readJsonBody(request, BODY_BYTES)
    .then((body) => validate(runShape, body, 'The run'))
    .catch(rootMessage);
  if (typeof run === 'string')
    return [
      400,
      { ok: false, code: 'invalid', message: run, capabilities: host.capabilities },
      { connection: 'close' },
    ];
  const answer = await startRun(host, run);
  if (typeof answer === 'string') return refusal(answer);
  return [answer.isNew ? 202 : 200, { ...viewOf(answer.report), run_token: answer.token }];
}

/** Lets the billing service run debates that it has reserved. Returns the address once it listens. */
export async function serveRuns(host: Host, port: number): Promise<string> {
  const { runToken, runAuthFails, runPort } = hostedSettings;
  let failedAt: number[] = [];

  async function answer(request: IncomingMessage): Promise<Answer> {
    const { method, url = '', headers } = request;
    failedAt = failedAt.filter((at) => at > Date.now() - MINUTE_MS);
    if (failedAt.length >= runAuthFails.read(host.env))
      return refusal('rate_limited', {}, Math.ceil(((failedAt[0] as number) + MINUTE_MS - Date.now()) / 1000));
    if (!matches(runToken.read(host.env) as string, headers.authorization)) {
      failedAt.push(Date.now());
      return refusal('unauthorized');
    }
    const [path, id] = /^\/internal\/runs(?:\/(\w+))?(?=\?|$)/.exec(url) ?? [];
    if (path && !id && method === 'POST') return start(host, request);
    if (!id || (method !== 'GET' && method !== 'DELETE')) return refusal('not_found');
    const isToken = (token: string): boolean => matches(token, `Bearer ${headers['x-e3d-run-token']}`);
    return [200, viewOf(await visitRun(host, id, isToken, method === 'DELETE'))];
  }

  const server = createServer(async (request, response) => {
    const failed = (error: unknown): Answer => {
      const { code, message } = denialFor(error);
      return refusal(WIRE_CODES[code] ?? 'unavailable', { message });
    };
    reply(response, ...(await answer(request).catch(failed)));
  });
  await once(server.listen(port, '127.0.0.1'), 'listening').catch((error) => {
    throw new UserError(`Cannot listen on 127.0.0.1:${port} (${rootMessage(error)}). Choose another ${runPort.name}.`);
  });
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}/internal/runs`;
}
