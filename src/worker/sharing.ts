import { existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { runStatus } from '../autopilot/status.ts';
import { rootMessage } from '../core/errors.ts';
import { hostsSettings } from '../core/hosts/settings.ts';
import type { Engine } from '../engine/engine.ts';
import { pruneGuests } from '../hosts/guest.ts';
import { type JobList, listKey, resultKey, type SharedResult } from '../hosts/jobs.ts';
import { hostName } from '../hosts/open.ts';
import { BEAT_MS } from '../hosts/presence.ts';
import { pruneStore } from '../hosts/prune.ts';
import { SharedDay } from '../hosts/spend.ts';
import type { Store } from '../hosts/store.ts';
import { type JobSummary, summarise } from '../jobs/catalog.ts';
import { Job } from '../jobs/job.ts';
import { isAccepted, liveJobs } from '../jobs/registry.ts';
import { shared } from '../spend/pool.ts';
import { namesIn, readJsonIfPresent, writeWhole } from '../system/files.ts';
import { inTurn } from '../system/in-turn.ts';
import { news } from '../system/news.ts';

const TICK_MS = 1000;
const PRUNE_MS = 3_600_000;
const LISTED_JOBS = 200;

/** Keeps the store told of this host's spend and jobs. All of it is read from the home folder, so an outage loses nothing. */
export class Sharing {
  /** Why the store could not be used when it was last tried. */
  trouble?: string;
  readonly #host: string;
  readonly #day: SharedDay;
  /** Holds a mark for each job whose result is owed to the store. */
  readonly #owed: string;
  #listed = { at: 0, jobs: '' };
  #isDue = false;

  constructor(
    private readonly engine: Engine,
    private readonly store: Store,
    private readonly queue: string,
  ) {
    this.#host = hostName(engine.env);
    this.#owed = engine.file('unshared');
    this.#day = new SharedDay(store, { home: engine.home, host: this.#host, queue });
    shared.pool = this.#day;
    news.on('usage', () => void this.flush());
    news.on('ending', (job) => {
      const { id } = job;
      try {
        if (this.#isShared(job)) writeWhole(join(this.#owed, id), '');
      } catch (error) {
        console.error(`The result of job ${id} will not be shared: ${rootMessage(error)}`);
      }
      void this.flush();
    });
  }

  /** A live job from a shell that names no store stays private. */
  #isShared(job: Job): boolean {
    return (
      existsSync(job.accessFile) &&
      job.access.engine === this.engine.name &&
      hostsSettings.store.read(job.env) !== undefined
    );
  }

  async #shareResult(job: Job): Promise<JobSummary | undefined> {
    const [outcome, summary] = job.has('job.json') ? [job.outcome(), summarise(job)] : [];
    if (!outcome || !summary) return undefined;
    const result = summary.kind === 'autopilot' ? runStatus(job) : outcome.result;
    const record: SharedResult = { host: this.#host, queue: this.queue, summary, outcome: { ...outcome, result } };
    await this.store.put(resultKey(job.id), record);
    return summary;
  }

  async #shareJobs(): Promise<void> {
    const { home, env } = this.engine;
    const file = this.engine.file('shared-jobs.json');
    // Before the marks are read: a job is marked before it stops being live, so it cannot slip between the two.
    const running = liveJobs(home)
      .filter((job) => isAccepted(job) && this.#isShared(job))
      .map(summarise)
      .filter(({ state }) => state === 'running');
    let ended = readJsonIfPresent<JobSummary[]>(file) ?? [];
    for (const job of namesIn(this.#owed).map((id) => new Job(home, id))) {
      const summary = await this.#shareResult(job);
      if (summary) {
        ended = [summary, ...ended.filter(({ id }) => id !== job.id)].slice(0, LISTED_JOBS);
        writeWhole(file, JSON.stringify(ended));
      }
      if (summary ? job.outcome()?.finished_at === summary.finished_at : !job.has('job.json'))
        rmSync(join(this.#owed, job.id), { force: true });
    }
    const oldest = Date.now() - hostsSettings.days.read(env) * 86_400_000;
    const isListed = ({ id, finished_at }: JobSummary): boolean =>
      !running.some((job) => job.id === id) && Date.parse(finished_at ?? '') > oldest;
    const jobs = [...running, ...ended.filter(isListed)];
    const text = JSON.stringify(jobs);
    // While a job runs, the list's age tells those who wait for it that this host is alive.
    if (text === this.#listed.jobs && (running.length === 0 || Date.now() - this.#listed.at < BEAT_MS)) return;
    const list: JobList = { host: this.#host, queue: this.queue, at: Date.now(), jobs };
    await this.store.put(listKey(this.queue), list);
    this.#listed = { at: list.at, jobs: text };
  }

  /** Says each trouble once, and not on every try. */
  note(error?: unknown): void {
    const trouble = error === undefined ? undefined : rootMessage(error);
    if (trouble && trouble !== this.trouble) console.error(trouble);
    this.trouble = trouble;
  }

  /** Shares all that has changed. Many calls at once are served by one round. */
  flush(): Promise<void> {
    this.#isDue = true;
    return inTurn('sharing', async () => {
      if (!this.#isDue) return;
      this.#isDue = false;
      await Promise.all([this.#day.share(), this.#shareJobs()]).catch((error) => this.note(error));
    });
  }

  async #prune(): Promise<void> {
    pruneGuests(this.engine.home);
    await pruneStore(this.store, hostsSettings.days.read(this.engine.env));
  }

  /** Goes on for as long as the process does, a drain included. */
  async keepUp(): Promise<never> {
    for (let prunedAt = 0; ; await sleep(TICK_MS)) {
      await this.flush();
      if (Date.now() - prunedAt < PRUNE_MS) continue;
      prunedAt = Date.now();
      this.#prune().catch((error) => this.note(error));
    }
  }
}
