import { setTimeout as sleep } from 'node:timers/promises';
import { CallError } from '../core/errors.ts';
import type { Amounts, DayUse } from '../core/hosts/types.ts';
import { dayTally, today } from '../spend/governor.ts';
import { type Claim, NO_AMOUNTS, NO_USE, type Pool, plus, together } from '../spend/pool.ts';
import { inTurn } from '../system/in-turn.ts';
import { hostWaitMs } from './open.ts';
import { isRecent } from './presence.ts';
import { despiteOutage, type Key, type Store, StoreError } from './store.ts';

/** A host's own total of a day. Only that host writes it, from its usage file. */
export interface DayRecord extends DayUse {
  host: string;
  queue: string;
  at: number;
}

const dayKey = (queue: string): Key => `spend/${today()}.${queue}`;

/** Today's records, but for that of the host with this queue. */
export async function readDay(store: Store, except = ''): Promise<DayRecord[]> {
  const isWanted = (key: string): boolean => key.startsWith(dayKey('')) && key !== dayKey(except);
  const { values, unsigned } = await store.all<DayRecord>('spend', isWanted);
  // Passing over it would count that host's spend as nothing.
  if (unsigned[0]) {
    throw new StoreError(
      `${unsigned[0]} in the store ${store.location} is not signed with our key. Give all hosts one key, and delete that object.`,
    );
  }
  return values;
}

/** What a silent host had reserved may have been spent, and will not be given back while it is away. */
export const sumOf = (records: DayRecord[]): DayUse =>
  records
    .map((use) => (isRecent(use.at) ? use : { settled: plus(use.settled, use.reserved), reserved: NO_AMOUNTS }))
    .reduce<DayUse>((sum, use) => together(sum, use), NO_USE);

/** Within this time, a reading is good enough to tell whether a claim is worth making. */
const FRESH_MS = 500;
const BACK_OFF_MS = 200;

/**
 * Keeps the day's caps across hosts without a lock, which a dead host could hold, or conditional writes, which not every
 * store has. A host first writes its claim and then reads the others'. Of two that claim at once, at least one sees the
 * other, so both cannot take the last room. One that finds too little takes its claim back, and tries again.
 */
export class SharedDay implements Pool {
  others = NO_USE;
  #readAt = 0;
  #written = '';

  constructor(
    private readonly store: Store,
    private readonly self: { home: string; host: string; queue: string },
  ) {}

  #record(claim: Amounts): Omit<DayRecord, 'at'> {
    const { home, host, queue } = this.self;
    return { host, queue, ...together(dayTally(home), { settled: NO_AMOUNTS, reserved: claim }) };
  }

  async #write(claim = NO_AMOUNTS): Promise<void> {
    const [key, record] = [dayKey(this.self.queue), this.#record(claim)];
    this.#written = '';
    await this.store.put(key, { ...record, at: Date.now() });
    this.#written = JSON.stringify([key, record]);
  }

  async #read(): Promise<void> {
    this.others = sumOf(await readDay(this.store, this.self.queue));
    this.#readAt = Date.now();
  }

  /** Tells the others what has changed. With calls in flight it is also a sign of life, and a look at what they have used. */
  share(): Promise<void> {
    // In turn with claims, or this could write over one.
    return inTurn(this.self.queue, async () => {
      const record = this.#record(NO_AMOUNTS);
      const isBusy = record.reserved.calls > 0;
      if (isBusy || this.#written !== JSON.stringify([dayKey(this.self.queue), record])) await this.#write();
      if (isBusy && Date.now() - this.#readAt > FRESH_MS) await this.#read();
    });
  }

  async #claimOnce<Taken>({ need, fits, take, signal }: Claim<Taken>): Promise<Taken | undefined> {
    signal.throwIfAborted();
    if (Date.now() - this.#readAt > FRESH_MS) await this.#read();
    if (!fits()) return undefined;
    let taken: Taken | undefined;
    try {
      await this.#write(need);
      await this.#read();
      taken = await take();
      return taken;
    } finally {
      if (!taken) await this.#write().catch(() => {});
    }
  }

  async claim<Taken>(claim: Claim<Taken>): Promise<Taken | undefined> {
    const { env, signal } = claim;
    const attempt = () => inTurn(this.self.queue, () => this.#claimOnce(claim));
    const taken = await despiteOutage(attempt, hostWaitMs(env), signal).catch((error) => {
      if (!(error instanceof StoreError)) throw error;
      throw new CallError('budget', `the day's cap cannot be checked, so no call is made. ${error.message}`);
    });
    // Two that gave way to each other must not meet again.
    if (!taken) await sleep(Math.random() * BACK_OFF_MS, undefined, { signal });
    return taken;
  }
}
