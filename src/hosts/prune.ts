import { FOLDERS, type Folder, type Key, type Store } from './store.ts';

const DAY_MS = 86_400_000;

/** Their senders remove these as soon as they are read, so only a crash leaves any. */
const IN_TRANSIT: Folder[] = ['calls', 'commands'];
const TRANSIT_DAYS = 2;

/** Removes what is older than `days`. Any host may, at any time. */
export async function pruneStore(store: Store, days: number): Promise<void> {
  for (const folder of FOLDERS) {
    const oldest = Date.now() - (IN_TRANSIT.includes(folder) ? TRANSIT_DAYS : days) * DAY_MS;
    for (const { key, modifiedAt } of await store.list(folder)) {
      if (modifiedAt < oldest) await store.remove(key as Key);
    }
  }
}
