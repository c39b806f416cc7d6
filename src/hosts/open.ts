import { hostname } from 'node:os';
import { join, posix } from 'node:path';
import { UserError } from '../core/errors.ts';
import { BUCKET_URL, hostsSettings } from '../core/hosts/settings.ts';
import type { Env } from '../core/setting.ts';
import { engineSettings } from '../core/settings.ts';
import { openSigner } from '../system/signer.ts';
import { folderShelf } from './folder-shelf.ts';
import { type Shelf, Store } from './store.ts';

/** All our objects lie below this, so pruning can touch nothing else that is in the folder or bucket. */
const OURS = 'e3d-store';

/** Where the store is. Undefined on a machine that works alone. */
export function storeLocation(env: Env): string | undefined {
  const location = hostsSettings.store.read(env);
  const lacking = location && [engineSettings.address, engineSettings.signingKeyFile].find(({ read }) => !read(env));
  if (lacking) {
    throw new UserError(
      `${hostsSettings.store.name} is set without ${lacking.name}. Hosts that share a store share one Temporal and one signing key, so set both.`,
    );
  }
  return location;
}

/** The store's files on this machine, which agents have no business reading. */
export function storeFolder(env: Env): string | undefined {
  const location = hostsSettings.store.read(env);
  return location?.startsWith('/') ? join(location, OURS) : undefined;
}

/** What a process needs of this environment to open the same store. */
export function storeVariables(env: Env): Env {
  const location = storeLocation(env);
  if (!location) return {};
  const usesChain = BUCKET_URL.test(location) && !hostsSettings.keyId.read(env);
  const names = Object.values(hostsSettings).map(({ name }) => name);
  return Object.fromEntries(
    Object.entries(env).filter(([name]) => names.includes(name) || (usesChain && name.startsWith('AWS_'))),
  );
}

export const hostName = (env: Env): string => hostsSettings.name.read(env) ?? hostname().slice(0, 63);

export const hostWaitMs = (env: Env): number => hostsSettings.wait.read(env) * 1000;

async function shelfAt(location: string, env: Env): Promise<Shelf> {
  const [, bucket, prefix = ''] = BUCKET_URL.exec(location) ?? [];
  if (!bucket) return folderShelf(location, OURS);
  const { bucketShelf } = await import('./bucket-shelf.ts');
  return bucketShelf(bucket, posix.join('.', prefix, OURS), env);
}

const opened = new Map<string, Store>();

/**
 * The store that `env` names, if any. Nothing is contacted yet. A process opens it once, so a worker's own keys serve its
 * jobs, whose environments hold none for it.
 */
export function openStore(env: Env): Store | undefined {
  const location = hostsSettings.store.read(env);
  if (!location || opened.has(location)) return opened.get(location ?? '');
  storeLocation(env);
  let shelf: Promise<Shelf> | undefined;
  const connect = (): Promise<Shelf> =>
    (shelf ??= shelfAt(location, env).catch((error) => {
      shelf = undefined;
      throw error;
    }));
  const store = new Store(location, connect, openSigner(env));
  opened.set(location, store);
  return store;
}
