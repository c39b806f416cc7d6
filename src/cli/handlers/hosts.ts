import { json } from 'node:stream/consumers';
import { type HostView, listHosts } from '../../app/hosts.ts';
import { asGuest } from '../../app/sent-commands.ts';
import { runWorker } from '../../app/worker.ts';
import type { SentCommand } from '../../core/hosts/types.ts';
import { dollars } from '../../core/text.ts';
import { report, table } from '../output.ts';
import { runHere } from './elsewhere.ts';
import type { Handler } from './handler.ts';

function renderHosts(all: HostView[]): string {
  if (all.length === 0) return 'No host yet. Start one with "e3d-pilot worker".';
  const rows = all.map(({ name, state, last_seen, version, providers, today }) => [
    ...[name, state, last_seen, version ?? '', providers.join(',')],
    ...[String(today.calls), dollars(today.usd)],
  ]);
  const repos = all.flatMap(({ name, repos }) => repos.map((path) => `${name}:${path}`));
  const heading = ['HOST', 'STATE', 'LAST SEEN', 'VERSION', 'PROVIDERS', 'CALLS TODAY', 'COUNTED'];
  return [table([heading, ...rows]), ...(repos.length > 0 ? ['', 'REPOSITORIES', ...repos] : [])].join('\n');
}

export const hosts: Handler = async (context, options) => report(options, await listHosts(context), renderHosts);

export const worker: Handler = async (context, options) => {
  const { repo, fleet, ...rest } = options as { repo?: string[]; fleet?: string[] };
  process.exitCode = await runWorker(context, { ...rest, repos: repo, fleets: fleet });
};

export const sentCommand: Handler = async (context) =>
  runHere(asGuest(context), (await json(process.stdin)) as SentCommand);
