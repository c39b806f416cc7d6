import { once } from 'node:events';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import type { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { execa } from 'execa';
import { PROJECT } from '../scripts/scratch.ts';
import { listen } from '../tests/support/listener.ts';
import { type Figure, median, type Rig, time } from './measure.ts';

const REPLY = 'FINAL ANSWER: Yes\nCONSENSUS: split\nDISSENT: none\nPOSITION: Yes\nstatus: revise';
const SEATS = ['a', 'b', 'c'];
const CALLERS = 50;
const [SERVICE_TOKEN, TOKEN] = ['dummy-service-token-0123456789', 'dummy-token-0123456789'];

async function urlIn(output: Readable): Promise<string> {
  const [line] = await once(createInterface(output), 'line');
  return /http:\S+/.exec(line)?.[0] ?? Promise.reject(new Error(line));
}

/** Three seats, two rounds and the synthesis, so the models' own time is that of three calls. */
function debateAt(url: string, token: string, more: object = {}): Promise<number> {
  const params = { name: 'e3d_debate', arguments: { question: 'Which store?', mode: 'thorough', ...more } };
  return time(async () => {
    const response = await fetch(url, {
      method: 'POST',
      headers: {
        authorization: `Bearer ${token}`,
        'content-type': 'application/json',
        accept: 'application/json, text/event-stream',
      },
      body: JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'tools/call', params }),
    });
    const text = await response.text();
    if (!text.includes('"final_answer":"Yes"')) throw new Error(text);
  });
}

export async function hosted(rig: Rig): Promise<Figure[]> {
  let callSeconds = 0;
  const chunk = { choices: [{ index: 0, delta: { role: 'assistant', content: REPLY }, finish_reason: 'stop' }] };
  const models = await listen(async () => {
    await sleep(callSeconds * 1000);
    return { headers: { 'content-type': 'text/event-stream' }, body: `data: ${JSON.stringify(chunk)}\n\n` };
  });
  const home = join(rig.env.HOME as string, '.e3d-pilot');
  mkdirSync(home);
  const endpoints = Object.fromEntries(
    SEATS.map((name) => [name, { base_url: models.url, model: name, family: name }]),
  );
  writeFileSync(join(home, 'config.json'), JSON.stringify({ endpoints }));
  const books = join(rig.dir, 'books.json');
  const accounts = Array.from({ length: CALLERS }, (_, index) => [
    `c${index}`,
    { key: `key-of-${index}`, credits: 1e6 },
  ]);
  writeFileSync(books, JSON.stringify({ accounts: Object.fromEntries(accounts) }));

  const stop = new AbortController();
  const run = (program: string, args: string[], env: object) =>
    execa(process.execPath, [join(PROJECT, program), ...args], {
      env: { ...rig.env, ...env },
      extendEnv: false,
      reject: false,
      cancelSignal: stop.signal,
    });
  const serve = (env: object): Promise<string> =>
    urlIn(
      run('dist/e3d-mcp.cjs', ['--http', '--port', '0'], {
        ...{ E3D_MCP_PROVIDERS: SEATS.join(), E3D_MCP_ALLOWED_PROVIDERS: SEATS.join() },
        ...{ E3D_MCP_MAX_CONCURRENT: `${CALLERS}`, E3D_PILOT_CONCURRENCY: `${CALLERS}` },
        ...{ E3D_MCP_DAILY_CALLS: '100000', E3D_MCP_DAILY_EST_TOKENS: '1000000000', ...env },
      }).stderr,
    );
  try {
    const stub = { STUB_SERVICE_TOKEN: SERVICE_TOKEN, STUB_STATE_FILE: books, STUB_PANEL: 'a=a,b=b,c=c' };
    const billing = await urlIn(run('examples/external-auth-stub.js', [], stub).stdout);
    const hook = {
      E3D_MCP_AUTH_URL: billing,
      E3D_MCP_AUTH_TIMEOUT_SEC: '30',
      E3D_MCP_AUTH_SERVICE_TOKEN: SERVICE_TOKEN,
    };
    const [plain, paid] = await Promise.all([
      serve({ E3D_MCP_AUTH_TOKENS: `someone:${TOKEN}` }),
      serve({ ...hook, E3D_MCP_PRICING: 'per_token', E3D_MCP_PANEL: '1' }),
    ]);
    let serial = 0;
    const paidDebate = (caller: number): Promise<number> =>
      debateAt(paid, `key-of-${caller}`, { idempotency_key: `bench-key-${++serial}` });

    const [without, added]: [number[], number[]] = [[], []];
    while (added.length < 31) {
      without.push(await debateAt(plain, TOKEN));
      added.push((await paidDebate(0)) - (without.at(-1) as number));
    }
    const figures: Figure[] = [
      { name: 'A debate of 7 instant API calls over HTTP, without billing', amount: median(without) },
      {
        name: 'What hosting adds to it: panel, quote, key, reserve, usage and finalize',
        amount: median(added),
        target: 0.15,
      },
    ];
    for (callSeconds of [1, 3, 5]) {
      const all = await Promise.all(Array.from({ length: CALLERS }, (_, caller) => paidDebate(caller)));
      figures.push({
        name: `${CALLERS} paying callers at once, ${callSeconds} s calls: the 95th percentile`,
        amount: all.sort((one, other) => one - other)[Math.ceil(CALLERS * 0.95) - 1] as number,
        limit: 3 * callSeconds,
        target: 1.5 * 3 * callSeconds,
      });
    }
    return figures;
  } finally {
    stop.abort();
    models.close();
  }
}
