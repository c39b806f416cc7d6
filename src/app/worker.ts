import { existsSync } from 'node:fs';
import { isAbsolute } from 'node:path';
import { UserError } from '../core/errors.ts';
import { splitHost } from '../core/fleet/names.ts';
import { hostsSettings } from '../core/hosts/settings.ts';
import type { Service } from '../core/hosts/types.ts';
import { providerList } from '../core/provider-spec.ts';
import { engineSettings } from '../core/settings.ts';
import { Engine } from '../engine/engine.ts';
import { runForeground } from '../engine/foreground.ts';
import { openMember, readFleet } from '../fleet/file.ts';
import { offersOf } from '../hosts/offers.ts';
import { hostName, openStore } from '../hosts/open.ts';
import { isUp, readHosts } from '../hosts/presence.ts';
import type { Context } from './context.ts';
import { ownQueue } from './hosts.ts';
import { checkCanStart } from './new-job.ts';
import { repositoryFor } from './repository.ts';

export interface WorkerOptions {
  repos?: string[];
  fleets?: string[];
  providers?: string;
  listen?: string;
}

function addressOf(listen = '127.0.0.1:9464'): Service['listen'] {
  const [, bracketed, plain, port] = /^(?:(?:\[([\da-f:]+)\]|([\w.-]+)):)?(\d{1,5})$/i.exec(listen) ?? [];
  if (!(Number(port) <= 65_535)) throw new UserError('--listen takes a port or address:port, as in 127.0.0.1:9464.');
  return { host: bracketed ?? plain ?? '127.0.0.1', port: Number(port) };
}

/** One fleet file can serve every host, so those of its repositories that are not here are passed over. */
async function reposOf(context: Context, { repos = [], fleets = [] }: WorkerOptions): Promise<string[]> {
  const members = fleets.flatMap((file) => {
    const present = readFleet(file, context.cwd, context.env).repos.flatMap((path) => {
      const { name, repo } = splitHost(path);
      if (existsSync(path)) return [path];
      return name === hostName(context.env) && isAbsolute(repo) ? [repo] : [];
    });
    if (present.length === 0)
      throw new UserError(`None of the repositories in ${file} is on this machine. Clone them.`);
    return present;
  });
  const opened = await Promise.all([
    ...repos.map((repo) => repositoryFor(context, { repo })),
    ...members.map((path) => openMember(path, context.env)),
  ]);
  return [...new Set(opened.map(({ root }) => root))];
}

async function lentOf({ profile }: Context, given: string | undefined): Promise<string[] | undefined> {
  if (given === undefined) return undefined;
  const names = given === 'none' ? [] : providerList(given);
  const offers = await offersOf(profile, names);
  const lacking = names.find((name) => !offers.some((offer) => offer.name === name));
  if (lacking) throw new UserError(`Provider "${lacking}" cannot be lent from here. See "e3d-pilot providers list".`);
  return names;
}

/** Serves this home folder, and other hosts, until it is told to stop. Returns the worker's exit status. */
export async function runWorker(context: Context, options: WorkerOptions): Promise<number> {
  const { env } = context;
  if (!engineSettings.address.read(env)) {
    throw new UserError(
      `A worker joins an external Temporal, so set ${engineSettings.address.name}. The embedded engine starts by itself.`,
    );
  }
  const listen = addressOf(options.listen);
  checkCanStart(context, 0);
  const store = openStore(env);
  const [repos, providers] = await Promise.all([reposOf(context, options), lentOf(context, options.providers)]);
  if (!store && (repos.length > 0 || providers?.length))
    throw new UserError(`Other hosts reach a worker through a store, so set ${hostsSettings.store.name}.`);
  const [name, queue] = [hostName(env), ownQueue(context)];
  if (store && (await readHosts(store)).some((host) => host.name === name && host.queue !== queue && isUp(host)))
    throw new UserError(`Another worker is called ${name}. Give this one its own ${hostsSettings.name.name}.`);
  return runForeground(new Engine(env), { repos, providers, listen });
}
