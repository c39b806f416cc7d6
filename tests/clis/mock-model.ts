// A model server on loopback that speaks three vendors' protocols. It is not aimock, because these checks need the raw
// requests, each vendor's own error bodies, and replies that hang or stop short.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';

/** What every reply reports. `input` includes `cached`. */
export const TOKENS = { input: 120, cached: 20, output: 7 };

function anthropic({ text = '', tool, cut }, id, model) {
  const usage = {
    input_tokens: TOKENS.input - TOKENS.cached,
    cache_read_input_tokens: TOKENS.cached,
    output_tokens: 1,
  };
  const [block, delta] = tool
    ? [
        { type: 'tool_use', id: `toolu_${id}`, name: tool[0], input: {} },
        { type: 'input_json_delta', partial_json: JSON.stringify(tool[1]) },
      ]
    : [
        { type: 'text', text: '' },
        { type: 'text_delta', text },
      ];
  const stop_reason = cut ? 'max_tokens' : tool ? 'tool_use' : 'end_turn';
  return [
    {
      type: 'message_start',
      message: { id: `msg_${id}`, type: 'message', role: 'assistant', model, content: [], usage },
    },
    { type: 'content_block_start', index: 0, content_block: block },
    { type: 'content_block_delta', index: 0, delta },
    { type: 'content_block_stop', index: 0 },
    { type: 'message_delta', delta: { stop_reason }, usage: { output_tokens: TOKENS.output } },
    { type: 'message_stop' },
  ];
}

function openai({ text = '', tool, cut }, id) {
  const item = tool
    ? { type: 'function_call', call_id: `call_${id}`, name: tool[0], arguments: JSON.stringify(tool[1]) }
    : { type: 'message', id: `msg_${id}`, role: 'assistant', content: [{ type: 'output_text', text }] };
  const usage = {
    input_tokens: TOKENS.input,
    input_tokens_details: { cached_tokens: TOKENS.cached },
    output_tokens: TOKENS.output,
    total_tokens: TOKENS.input + TOKENS.output,
  };
  const response = { id: `resp_${id}`, usage };
  return [
    { type: 'response.created', response: { id: response.id } },
    { type: 'response.output_item.done', output_index: 0, item },
    cut
      ? { type: 'response.incomplete', response: { ...response, incomplete_details: { reason: 'max_output_tokens' } } }
      : { type: 'response.completed', response },
  ];
}

function google({ text = '', tool, cut }) {
  const parts = [tool ? { functionCall: { name: tool[0], args: tool[1] } } : { text }];
  const usageMetadata = {
    promptTokenCount: TOKENS.input,
    cachedContentTokenCount: TOKENS.cached,
    candidatesTokenCount: TOKENS.output,
    totalTokenCount: TOKENS.input + TOKENS.output,
  };
  return [
    { candidates: [{ content: { role: 'model', parts } }] },
    {
      candidates: [{ content: { role: 'model', parts: [] }, finishReason: cut ? 'MAX_TOKENS' : 'STOP' }],
      usageMetadata,
    },
  ];
}

const PROTOCOLS = [
  [/\/messages(?:\?|$)/, anthropic],
  [/\/responses$/, openai],
  [/:streamGenerateContent/, google],
];

/**
 * `script(request, number)` gives each reply: `{ text }`, `{ tool: [name, arguments] }`, `{ text, cut: true }`,
 * `{ text, broken: true }`, `{ status, error, headers }` or `{ hang: true }`.
 */
export async function startMockModel(script) {
  const requests = [];
  const server = createServer(async (incoming, response) => {
    const body = String(await buffer(incoming));
    if (incoming.url === '/ping') return response.end('pong from the network');
    const [, protocol] = PROTOCOLS.find(([path]) => path.test(incoming.url)) ?? [];
    if (!protocol) return response.writeHead(404).end();
    const request = { url: incoming.url, headers: incoming.headers, body };
    const reply = script(request, requests.push(request) - 1);
    if (reply.hang) return;
    if (reply.status) {
      response.writeHead(reply.status, { 'content-type': 'application/json', ...reply.headers });
      return response.end(
        JSON.stringify({
          type: 'error',
          error: { ...(protocol === google && { code: reply.status }), ...reply.error },
        }),
      );
    }
    const events = protocol(reply, requests.length, /"model":"([^"]+)"/.exec(body)?.[1]);
    response.writeHead(200, { 'content-type': 'text/event-stream' });
    for (const event of reply.broken ? events.slice(0, Math.ceil(events.length / 2)) : events) {
      response.write(`${event.type ? `event: ${event.type}\n` : ''}data: ${JSON.stringify(event)}\n\n`);
    }
    response.end();
  });
  // It is also the proxy for every other host, and lets nothing through.
  const refusedHosts = [];
  server.on('connect', ({ url }, socket) => {
    refusedHosts.push(url);
    socket.on('error', () => {}).end('HTTP/1.1 502 Bad Gateway\r\n\r\n');
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    requests,
    refusedHosts,
    /** Everything that the model has been sent. */
    seen: () => requests.map(({ body }) => body).join('\n'),
    close() {
      server.closeAllConnections();
      server.close();
    },
  };
}
