import { once } from 'node:events';
import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';

/**
 * A server on loopback that records its requests. `answer` returns `{ status, headers, body }`, and a body that is no
 * text or buffer is sent as JSON.
 */
export async function listen(answer) {
  const requests = [];
  const faults = [];
  let traps = [];
  const server = createServer(async (incoming, response) => {
    const { method, url, headers } = incoming;
    const request = { method, url, headers, body: await buffer(incoming), line: `${method} ${url}` };
    requests.push(request);
    const trap = traps.find(({ pattern }) => pattern.test(request.line));
    traps = traps.filter((other) => other !== trap);
    const proceed = () => answer(request);
    const reply = await (async () => (await trap?.act(proceed)) ?? proceed())().catch((error) => {
      faults.push(`${request.line}: ${error.message}`);
      return { status: 400, body: { message: error.message } };
    });
    const { status = 200, body = '' } = reply;
    const isJson = typeof body !== 'string' && !Buffer.isBuffer(body);
    response.writeHead(status, { ...(isJson && { 'content-type': 'application/json' }), ...reply.headers });
    response.end(isJson ? JSON.stringify(body) : body);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    requests,
    /** What went wrong in `answer`. */
    faults,
    matching: (pattern) => requests.filter(({ line }) => pattern.test(line)),
    /** `act` runs before the next matching request is answered, and answers it if it returns something. */
    onNext: (pattern, act) => traps.push({ pattern, act }),
    close: () => server.close().closeAllConnections(),
  };
}

export const never = () => new Promise(() => {});
