import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { Counter, collectDefaultMetrics, Gauge, register } from 'prom-client';
import { rootMessage } from '../core/errors.ts';
import type { Service } from '../core/hosts/types.ts';
import { isAccepted, liveJobs } from '../jobs/registry.ts';
import { news } from '../system/news.ts';

function countWork(home: string): void {
  const counter = (name: string, help: string, ...labelNames: string[]) =>
    new Counter({ name: `e3d_pilot_${name}_total`, help, labelNames });
  const jobs = counter('jobs', 'Jobs that have ended.', 'kind', 'state');
  const calls = counter('calls', "Model calls of this host's jobs, wherever they were made.", 'provider');
  const tokens = counter('tokens', 'Tokens of those calls.', 'provider', 'direction');
  const dollars = counter('dollars', 'Cost of those calls whose price is known.', 'provider');
  const unpriced = counter('unpriced_calls', 'Those calls whose price is unknown.', 'provider');
  const guests = counter('guests', 'Calls and commands taken from other hosts.', 'kind');
  new Gauge({
    name: 'e3d_pilot_jobs_running',
    help: 'Jobs that have not ended.',
    collect() {
      this.set(liveJobs(home).filter(isAccepted).length);
    },
  });
  news.on('ending', ({ record }, { state }) => jobs.inc({ kind: record.kind, state }));
  news.on('guest', (kind) => guests.inc({ kind }));
  news.on('usage', (row) => {
    if (!row.settled) return;
    const { provider } = row;
    // A counter throws on anything else, and these figures come from providers.
    const counted = (amount: number | null): number => (amount && Number.isFinite(amount) ? Math.max(0, amount) : 0);
    calls.inc({ provider }, row.calls);
    tokens.inc({ provider, direction: 'input' }, counted(row.input_tokens));
    tokens.inc({ provider, direction: 'output' }, counted(row.output_tokens));
    dollars.inc({ provider }, counted(row.usd));
    unpriced.inc({ provider }, row.usd === null ? row.calls : 0);
  });
  collectDefaultMetrics();
}

export interface Watched {
  home: string;
  /** Where Temporal's SDK serves its own metrics. */
  temporalMetrics: string;
  /** What keeps the worker from taking work, in a word each. */
  obstacles(): Promise<string[]>;
}

/** Serves /metrics, /healthz and /readyz, and returns the address. */
export async function serveMonitor({ host, port }: Service['listen'], watched: Watched): Promise<string> {
  countWork(watched.home);
  const json = (status: number, body: object) => ({ status, type: 'application/json', text: JSON.stringify(body) });
  async function answer(path?: string) {
    if (path === '/healthz') return json(200, { status: 'ok' });
    if (path === '/readyz') {
      const obstacles = await watched.obstacles();
      return obstacles.length > 0 ? json(503, { status: 'not_ready', obstacles }) : json(200, { status: 'ready' });
    }
    if (path !== '/metrics') return json(404, { error: 'There are /metrics, /healthz and /readyz.' });
    const temporal = fetch(`http://${watched.temporalMetrics}/metrics`).then((response) => response.text());
    return {
      status: 200,
      type: register.contentType,
      text: (await Promise.all([register.metrics(), temporal])).join('\n'),
    };
  }
  const server = createServer(async (request, response) => {
    const { status, type, text } = await answer(request.url?.split('?')[0]).catch(() => json(500, { status: 'error' }));
    response.writeHead(status, { 'content-type': type, 'cache-control': 'no-store' }).end(text);
  });
  await once(server.listen(port, host), 'listening').catch((error) => {
    throw new Error(`Cannot listen on ${host}:${port} (${rootMessage(error)}). Choose another --listen.`);
  });
  return `http://${host.includes(':') ? `[${host}]` : host}:${(server.address() as AddressInfo).port}`;
}
