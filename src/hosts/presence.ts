import { basename } from 'node:path';
import { UserError } from '../core/errors.ts';
import { splitHost } from '../core/fleet/names.ts';
import { hostsSettings } from '../core/hosts/settings.ts';
import type { Destination, Presence } from '../core/hosts/types.ts';
import type { Env } from '../core/setting.ts';
import { timestamp } from '../core/text.ts';
import { hostWaitMs } from './open.ts';
import type { Key, Store } from './store.ts';

/** How often a worker says that it is there. */
export const BEAT_MS = 4000;
/** Several missed beats, and room for clocks that differ a little. */
const SILENT_MS = 30_000;

export const isRecent = (at: number): boolean => Date.now() - at < SILENT_MS;

export const presenceKey = (queue: string): Key => `hosts/${queue}`;

export const stateOf = ({ state, seenAt }: Presence): Presence['state'] | 'silent' =>
  state === 'stopped' || isRecent(seenAt) ? state : 'silent';

export const isUp = (host: Presence): boolean => stateOf(host) === 'serving';

/** The most recently seen first. */
export async function readHosts(store: Store): Promise<Presence[]> {
  return (await store.all<Presence>('hosts')).values.sort((one, other) => other.seenAt - one.seenAt);
}

export const describeAbsence = (host: Presence): string =>
  `host ${host.name} is ${stateOf(host)} (last seen ${timestamp(new Date(host.seenAt))}). Start "e3d-pilot worker" there`;

export const destinationOf = ({ name, queue }: Presence, env: Env): Destination => ({
  name,
  queue,
  waitMs: hostWaitMs(env),
});

/**
 * Which host serves a repository, given as its path there, as its folder's name, or as either after `host:`. Each clone
 * has a ledger of its own, so of several none is ever picked.
 */
export function findRepository(hosts: Presence[], given: string): { host: Presence; path: string } | undefined {
  const { name, repo } = splitHost(given);
  const wanted = repo.replace(/(?<=.)\/+$/, '');
  const matches = hosts
    .filter((host) => name === undefined || host.name === name)
    // A host that was set up anew leaves its earlier self behind under the same name.
    .filter((host) => isUp(host) || hosts.find((other) => other.name === host.name) === host)
    .flatMap((host) =>
      host.repos.filter((path) => path === wanted || basename(path) === wanted).map((path) => ({ host, path })),
    );
  if (matches.length <= 1) return matches[0];
  const names = [...new Set(matches.map(({ host, path }) => `${host.name}:${path}`))];
  const fix = names.length > 1 ? `Write one of: ${names.join(', ')}` : `Give each its own ${hostsSettings.name.name}`;
  throw new UserError(`"${given}" is served in ${matches.length} places. ${fix}.`);
}
