import { once } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { afterAll, beforeEach } from 'vitest';
import { Tally } from '../../src/spend/tally.ts';
import { PROTOCOLS } from './mock-protocols.ts';

/** Serves as a debater's answer and as a synthesis. */
export const ANSWER = 'POSITION: Yes.\nstatus: approved\nFINAL ANSWER: Yes.\nCONSENSUS: full\nDISSENT: none';

export const keyOf = (vendor) => `dummy-${vendor}-key-0123456789`;

export const never = () => new Promise(() => {});

/** What the governor recorded for each attempt of a job's calls. */
export const usageRows = ({ home }, job) => [
  ...new Tally(join(home, 'jobs', job, 'usage.jsonl')).refresh().rows.values(),
];

/** A reply with an HTTP error, in the shape that OpenAI and Anthropic share. */
export const refuse = (status, message, headers = {}) => ({
  status,
  headers,
  body: { type: 'error', error: { type: 'error', message } },
});

/** Points every built-in API provider at the mock, each below a path of its own. */
function settingsFor(url) {
  const vendor = (prefix, name, path, model) => ({
    [`${prefix}_KEY`]: keyOf(name),
    [`${prefix}_BASE_URL`]: `${url}/${name}${path}`,
    [`${prefix}_MODEL`]: model,
  });
  return {
    ...vendor('ANTHROPIC_API', 'anthropic', '', ''),
    ...vendor('OPENAI_API', 'openai', '/v1', 'gpt-5'),
    ...vendor('GEMINI_API', 'gemini', '/v1beta/openai', 'gemini-2.5-pro'),
    ...vendor('XAI_API', 'xai', '/v1/', 'grok-4'),
    AZURE_OPENAI_API_KEY: keyOf('azure'),
    AZURE_OPENAI_ENDPOINT: `${url}/azure`,
    AZURE_OPENAI_DEPLOYMENT: 'gpt-4o',
    BEDROCK_MODEL_ID: 'us.anthropic.claude-sonnet-4-5-20250929-v1:0',
    AWS_REGION: 'us-east-1',
    AWS_ENDPOINT_URL_BEDROCK_RUNTIME: `${url}/bedrock`,
    AWS_ACCESS_KEY_ID: 'DUMMYID1',
    AWS_SECRET_ACCESS_KEY: keyOf('bedrock'),
    AWS_EC2_METADATA_DISABLED: 'true',
    LOCAL_MODEL_ENDPOINT: `${url}/local/v1`,
    LOCAL_MODEL_NAME: 'qwen3',
  };
}

function send(response, reply, request) {
  const [, render] = Object.entries(PROTOCOLS).find(([ending]) => request.path.endsWith(ending)) ?? [];
  const { status = render ? 200 : 404, headers, brokenOff, unstreamed } = reply;
  const asked = unstreamed ? { ...request, body: {} } : request;
  const body = reply.body ?? render?.(reply, asked) ?? {};
  const streams = status === 200 && Array.isArray(body);
  response.writeHead(status, { 'content-type': streams ? 'text/event-stream' : 'application/json', ...headers });
  const events = streams && (brokenOff ? body.slice(0, -brokenOff) : body);
  response.end(events ? events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join('') : JSON.stringify(body));
}

/**
 * One loopback server that stands in for every vendor. A test sets `reply`, a function of the request, which may wait.
 * Where it returns nothing, the model gives `ANSWER`.
 */
export async function useModels() {
  const server = createServer(async (incoming, response) => {
    const { pathname, search } = new URL(incoming.url, models.url);
    const body = await json(incoming);
    const path = decodeURIComponent(pathname);
    const request = {
      vendor: path.split('/')[1],
      path,
      query: search,
      headers: incoming.headers,
      body,
      model: body.model,
      text: JSON.stringify(body),
      at: Date.now(),
    };
    models.requests.push(request);
    send(response, (await models.reply(request)) ?? { text: ANSWER }, request);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${server.address().port}`;
  const models = {
    url,
    settings: settingsFor(url),
    requests: [],
    reply: (_request) => undefined,
    /** The requests to one vendor, or for one model. */
    to: (name) => models.requests.filter(({ vendor, model }) => vendor === name || model === name),
  };
  beforeEach(() => {
    Object.assign(models, { requests: [], reply: () => undefined });
  });
  afterAll(() => {
    server.close().closeAllConnections();
  });
  return models;
}
