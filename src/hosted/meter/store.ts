import { existsSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import type { Delivery } from '../../core/hosted/order.ts';
import { accessFolder, Job } from '../../jobs/job.ts';
import { isAccepted } from '../../jobs/registry.ts';
import { footprintOf } from '../../operations/footprint.ts';
import { removeJob } from '../../operations/old-jobs.ts';
import { canonical, sha256 } from '../../system/digest.ts';
import { namesIn, writeWhole } from '../../system/files.ts';
import { lastingRandom } from '../../system/home.ts';
import { withLock } from '../../system/lock.ts';
import { emptyTrash } from '../../system/trash.ts';
import { OrderFile } from './order-file.ts';

const PREFIX = 'hosted-';
/** An order that ran nothing is kept only until its caller has surely read why. */
const UNBOUGHT_MS = 600_000;

/** Homes that share a Temporal share its workflow ids, so each home's are its own. */
const tagOf = (home: string, ...parts: string[]): string =>
  sha256(canonical([lastingRandom(home, 'home-id'), ...parts])).slice(0, 24);

/** How the ids of an account's orders begin. */
export const accountPrefix = (home: string, account: string): string =>
  `${PREFIX}${tagOf(home, account).slice(0, 12)}-`;

/** A reservation's part of an id, which is known before its account is. */
export const reservationTag = (home: string, reservation: string): string => tagOf(home, 'web', reservation);

export const keyTag = (home: string, account: string, key: string): string => tagOf(home, 'key', account, key);

const fileOf = (home: string, id: string): OrderFile => new OrderFile(new Job(home, id));

/** Orders are judged, made and indexed one at a time. */
export const withOrdersLock = <Result>(home: string, work: () => Result): Promise<Result> =>
  withLock(join(home, 'callers', 'orders-lock'), work);

const indexOf = (home: string): string => join(home, 'callers', 'orders');

/** The parts of an id are digests, so their first two digits spread the orders evenly. */
const drawerFor = (home: string, part: string): string => join(indexOf(home), part.replace(PREFIX, '').slice(0, 2));

/** Lets the order be found by this part of its id, with no listing of all jobs. */
export const indexOrder = ({ home, id }: Job, part: string): void => writeWhole(join(drawerFor(home, part), id), '');

/** The orders that were indexed under `part`. Some may have been removed just now. */
export const keptOrders = (home: string, part: string): OrderFile[] =>
  namesIn(drawerFor(home, part)).flatMap((id) => (id.includes(part) ? [fileOf(home, id)] : []));

/** `gc` removes orders too, and knows nothing of the index. */
function pruneIndex(home: string, kept: Set<string>): void {
  for (const drawer of namesIn(indexOf(home)).map((name) => join(indexOf(home), name))) {
    for (const id of namesIn(drawer))
      if (!kept.has(id) && !existsSync(new Job(home, id).path())) rmSync(join(drawer, id), { force: true });
  }
}

const unended = (home: string, prefix: string): OrderFile[] =>
  namesIn(accessFolder(home)).flatMap((name) =>
    name.startsWith(prefix) && name.endsWith('.json') ? [fileOf(home, name.slice(0, -5))] : [],
  );

export const liveOrders = (home: string, prefix = PREFIX): OrderFile[] =>
  unended(home, prefix).filter(({ job }) => isAccepted(job));

/** The orders whose workflows still try to deliver a settlement, or have given up. Oldest first. */
export function outboxOf(home: string): (Delivery & { file: OrderFile })[] {
  return unended(home, PREFIX)
    .flatMap((file) => {
      const delivery = file.find('delivery');
      return delivery && !file.has('receipt') ? [{ ...delivery, file }] : [];
    })
    .sort((one, other) => one.since - other.since);
}

interface Size {
  bytes: number;
  endedAt: number;
  isBought: boolean;
}

/** Undefined until the order has ended. */
function measure(file: OrderFile): Size | undefined {
  const { job } = file;
  const endedAt = statSync(job.path('outcome.json'), { throwIfNoEntry: false })?.mtimeMs;
  if (endedAt === undefined || existsSync(job.accessFile) || !file.has('order')) return undefined;
  const bytes = [job, file.debate ?? []].flat().reduce((total, part) => total + footprintOf(part.path()).bytes, 0);
  return { bytes, endedAt, isBought: file.isBought };
}

/** What the orders of a home and their debates fill. */
export class Shelf {
  /** By id, those that have ended, and so will not grow. */
  #sizes = new Map<string, Size>();
  bytes = 0;
  debates = 0;

  constructor(private readonly home: string) {}

  /** Adds up what is kept, after removing the ended orders that are older than `ttlMs`. */
  async tend(ttlMs?: number): Promise<void> {
    const isDue = (size: Size | undefined): boolean =>
      size !== undefined &&
      ttlMs !== undefined &&
      Date.now() - size.endedAt > (size.isBought ? ttlMs : Math.min(ttlMs, UNBOUGHT_MS));
    const known = this.#sizes;
    this.#sizes = new Map();
    let removed = false;
    const ids = namesIn(join(this.home, 'jobs')).filter((id) => id.startsWith(PREFIX));
    for (const file of ids.map((id) => fileOf(this.home, id))) {
      const before = known.get(file.job.id);
      // Looked at anew before it goes, since a key's next order gets the id of one that has been collected.
      const size = before && !isDue(before) ? before : measure(file);
      if (isDue(size)) {
        for (const job of [file.debate ?? [], file.job].flat()) removeJob(job);
        removed = true;
      } else if (size) this.#sizes.set(file.job.id, size);
    }
    const sizes = [...this.#sizes.values()];
    this.bytes = sizes.reduce((total, { bytes }) => total + bytes, 0);
    this.debates = sizes.filter(({ isBought }) => isBought).length;
    if (ttlMs !== undefined) await withOrdersLock(this.home, () => pruneIndex(this.home, new Set(this.#sizes.keys())));
    if (removed) await emptyTrash(this.home);
  }
}
