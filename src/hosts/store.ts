import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { rootMessage, UserError } from '../core/errors.ts';
import { hostsSettings } from '../core/hosts/settings.ts';
import { oneLine } from '../core/text.ts';
import type { Signer } from '../system/signer.ts';

export interface Entry {
  key: string;
  modifiedAt: number;
}

/** Whole objects by key. Once a write has returned, every host's reads and lists must show it: spend caps rest on that. */
export interface Shelf {
  get(key: string): Promise<string | undefined>;
  put(key: string, text: string): Promise<void>;
  remove(key: string): Promise<void>;
  /** The objects directly in `folder`. */
  list(folder: string): Promise<Entry[]>;
}

export const FOLDERS = ['hosts', 'spend', 'jobs', 'results', 'calls', 'commands'] as const;
export type Folder = (typeof FOLDERS)[number];
export type Key = `${Folder}/${string}`;

export class StoreError extends UserError {}

/** Tries `work` again while the store is out, for at most `waitMs`. */
export async function despiteOutage<Result>(
  work: () => Promise<Result>,
  waitMs: number,
  signal: AbortSignal,
): Promise<Result> {
  for (const deadline = Date.now() + waitMs; ; await sleep(Math.min(1000, waitMs), undefined, { signal })) {
    try {
      return await work();
    } catch (error) {
      if (!(error instanceof StoreError) || Date.now() > deadline) throw error;
    }
  }
}

export const REQUEST_MS = 20_000;
const READS_AT_ONCE = 16;

/** What hosts share. Each value is signed together with its key, so whoever can write to the store still cannot speak in it. */
export class Store {
  constructor(
    readonly location: string,
    private readonly shelf: () => Promise<Shelf>,
    private readonly signer: Signer,
  ) {}

  async #use<Result>(request: (shelf: Shelf) => Promise<Result>): Promise<Result> {
    let timer: NodeJS.Timeout | undefined;
    // A mount whose server has gone blocks for ever.
    const late = new Promise<never>((_, reject) => {
      timer = setTimeout(() => reject(new Error(`no answer in ${REQUEST_MS / 1000} s`)), REQUEST_MS);
    });
    try {
      return await Promise.race([this.shelf().then(request), late]);
    } catch (error) {
      const cause = oneLine(rootMessage(error) || (error as Error).name, 200).replace(/\.$/, '');
      throw new StoreError(`The store ${this.location} cannot be used (${cause}). Check ${hostsSettings.store.name}.`);
    } finally {
      clearTimeout(timer);
    }
  }

  put(key: Key, value: object): Promise<void> {
    const json = JSON.stringify(value);
    return this.#use((shelf) => shelf.put(key, `${this.signer.sign('store', { key, json })}\n${json}\n`));
  }

  /** Null for an object that was not signed with our key. */
  async #read<Value>(key: string): Promise<Value | null | undefined> {
    const text = await this.#use((shelf) => shelf.get(key));
    if (text === undefined) return undefined;
    const [signature, json = ''] = text.split('\n', 2);
    return this.signer.verify('store', { key, json }, signature) ? JSON.parse(json) : null;
  }

  async get<Value>(key: Key): Promise<Value | undefined> {
    return (await this.#read<Value>(key)) ?? undefined;
  }

  list(folder: Folder): Promise<Entry[]> {
    return this.#use((shelf) => shelf.list(folder));
  }

  /** The values in a folder whose keys are wanted, and the keys of those that fail the check. */
  async all<Value>(
    folder: Folder,
    isWanted = (_key: string) => true,
  ): Promise<{ values: Value[]; unsigned: string[] }> {
    const keys = (await this.list(folder)).map(({ key }) => key).filter(isWanted);
    const found = await pLimit(READS_AT_ONCE).map(keys, (key) => this.#read<Value>(key));
    return {
      values: found.filter((value) => value !== null && value !== undefined),
      unsigned: keys.filter((_, index) => found[index] === null),
    };
  }

  remove(key: Key): Promise<void> {
    return this.#use((shelf) => shelf.remove(key));
  }

  /** Removes what is no longer needed. Whatever this fails to remove is pruned later. */
  async discard(...keys: Key[]): Promise<void> {
    try {
      for (const key of keys) await this.remove(key);
    } catch {}
  }
}
