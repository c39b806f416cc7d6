import { existsSync } from 'node:fs';
import { UserError } from '../core/errors.ts';
import type { Place } from '../core/fleet/batch.ts';
import { hostsSettings } from '../core/hosts/settings.ts';
import type { Amounts, Elsewhere, Presence, Route } from '../core/hosts/types.ts';
import type { Profile } from '../core/profile.ts';
import { timestamp } from '../core/text.ts';
import { Engine } from '../engine/engine.ts';
import { taskQueueOf } from '../engine/lifecycle.ts';
import { openStore } from '../hosts/open.ts';
import { describeAbsence, destinationOf, findRepository, isUp, readHosts, stateOf } from '../hosts/presence.ts';
import { readDay, sumOf } from '../hosts/spend.ts';
import { StoreError } from '../hosts/store.ts';
import { termsOf } from '../hosts/terms.ts';
import { allProviders, resolveVoice, whyUnavailable } from '../providers/registry.ts';
import { NO_AMOUNTS } from '../spend/pool.ts';
import type { Context } from './context.ts';

export const ownQueue = ({ env }: Context): string => taskQueueOf(new Engine(env));

async function isUsableHere(name: string, profile: Profile): Promise<boolean> {
  if (!allProviders(profile).some((provider) => provider.name === name)) return false;
  const voice = resolveVoice(name, profile);
  // One that lacks only a model is ours: the caller may name one.
  return !(await whyUnavailable({ ...voice, model: voice.model ?? 'any' }, profile));
}

async function borrowable(hosts: Presence[], profile: Profile): Promise<Elsewhere['providers']> {
  const names = [...new Set(hosts.flatMap(({ providers }) => providers.map(({ name }) => name)))];
  const entries = names.sort().map(async (name): Promise<Elsewhere['providers']> => {
    const lenders = hosts.flatMap((host) =>
      host.providers.filter((offer) => offer.name === name).map((offer) => ({ host, offer })),
    );
    const up = lenders.filter(({ host }) => isUp(host));
    const best = up.find(({ offer }) => offer.volunteers) ?? up[0] ?? lenders[0];
    if (!best || (await isUsableHere(name, profile))) return [];
    // Any of them may get a call, even one that is away just now.
    const limits = lenders
      .filter(({ host }) => hosts.find((newest) => newest.name === host.name) === host || isUp(host))
      .flatMap(({ host }) => host.limits.map((limit) => ({ ...limit, host: host.name })));
    return [{ ...best.offer, limits, absent: up.length > 0 ? undefined : describeAbsence(best.host) }];
  });
  return (await Promise.all(entries)).flat();
}

/** The caller's context, knowing which providers other hosts lend and what they have spent today. */
export async function withOtherHosts<Caller extends Context>(context: Caller): Promise<Caller> {
  const store = openStore(context.env);
  if (!store || context.profile.elsewhere) return context;
  const queue = ownQueue(context);
  try {
    const [hosts, day] = await Promise.all([readHosts(store), readDay(store, queue)]);
    const providers = await borrowable(
      hosts.filter((host) => host.queue !== queue),
      context.profile,
    );
    return { ...context, profile: { ...context.profile, elsewhere: { providers, used: sumOf(day) } } };
  } catch (error) {
    if (!(error instanceof StoreError)) throw error;
    // A daily cap is checked again before each call, which is then refused.
    context.say(`warning: Other hosts are left out. ${error.message}`);
    return context;
  }
}

/** Gives each place that is not on this machine the host that serves it. One that none serves stays, and fails in its turn. */
export async function routePlaces(
  { env }: Context,
  listed: Place[],
): Promise<{ places: Place[]; routes?: Record<string, Route> }> {
  const store = listed.some(({ path }) => !existsSync(path)) ? openStore(env) : undefined;
  if (!store) return { places: listed };
  const hosts = await readHosts(store);
  const routes: Record<string, Route> = {};
  const places = listed.map((place) => {
    const found = existsSync(place.path) ? undefined : findRepository(hosts, place.path);
    if (!found) return place;
    const { host, path } = found;
    const absent = isUp(host) ? undefined : describeAbsence(host);
    routes[host.name] = { ...destinationOf(host, env), terms: termsOf(env), absent };
    return { ...place, path, host: host.name };
  });
  return { places: [...new Map(places.map((place) => [`${place.host} ${place.path}`, place])).values()], routes };
}

export interface HostView {
  name: string;
  /** `client`: it runs no `e3d-pilot worker`, and is known only by what it has spent. */
  state: ReturnType<typeof stateOf> | 'client';
  last_seen: string;
  version: string | null;
  task_queue: string;
  repos: string[];
  providers: string[];
  today: Amounts;
}

/** Every host that the store knows. */
export async function listHosts({ env, say }: Context): Promise<HostView[]> {
  const store = openStore(env);
  if (!store) throw new UserError(`This machine works alone. To join others, set ${hostsSettings.store.name}.`);
  const [{ values: hosts, unsigned }, day] = await Promise.all([store.all<Presence>('hosts'), readDay(store)]);
  for (const key of unsigned) say(`warning: ${key} in the store is not signed with our key, and is ignored.`);
  const usedBy = (queue: string): Amounts => day.find((record) => record.queue === queue)?.settled ?? NO_AMOUNTS;
  const view = (name: string, queue: string, at: number) => ({
    name,
    last_seen: timestamp(new Date(at)),
    task_queue: queue,
    today: usedBy(queue),
  });
  const workers = hosts.map((host): HostView => {
    const { name, queue, seenAt, version, repos } = host;
    const providers = host.providers.map((offer) => offer.name);
    return { ...view(name, queue, seenAt), state: stateOf(host), version, repos, providers };
  });
  const clients = day
    .filter(({ queue }) => !hosts.some((host) => host.queue === queue))
    .map(
      ({ host, queue, at }): HostView => ({
        ...view(host, queue, at),
        state: 'client',
        version: null,
        repos: [],
        providers: [],
      }),
    );
  return [...workers, ...clients].sort((one, other) => one.name.localeCompare(other.name));
}
