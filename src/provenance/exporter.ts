import { existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Client, isGrpcServiceError } from '@temporalio/client';
import type { PayloadCodec } from '@temporalio/common';
import pLimit from 'p-limit';
import { rootMessage } from '../core/errors.ts';
import type { JobInput, JobRecord } from '../core/job.ts';
import { isClosing } from '../jobs/close.ts';
import { Job } from '../jobs/job.ts';
import { isAccepted } from '../jobs/registry.ts';
import { namesIn, readIfPresent, writeWhole } from '../system/files.ts';
import { jsonLines } from '../system/line-reader.ts';
import { type Execution, type ExecutionId, readExecution } from './execution.ts';
import { addToIdea, addToJob, hasHistory, type IdeaPlace } from './history-file.ts';
import { workEntries } from './job-entries.ts';
import { executionEntries, signalsOf } from './workflow-entries.ts';

/** How often a running job is exported. Each time reads its whole history, and its end is exported at once. */
const LIVE_MS = 30_000;
const FETCH_MS = 10_000;
/** How long an ending job or a stopping worker waits for a server that does not answer. The rest is caught up later. */
const PATIENCE_MS = 4000;
const AT_ONCE = 8;
const GRPC_NOT_FOUND = 5;

/** An execution whose history may hold something that has not been exported. */
interface Watch extends ExecutionId {
  job?: string;
  idea?: IdeaPlace;
  /** Counts the starts and ends of its activities since the last export. */
  changes: number;
  dueAt: number;
}

/**
 * Turns workflow histories into `history.jsonl` files. An execution is noted on disk before its first activity runs, so
 * children, continuations and runs that were taken up again are all found, after a crash too.
 */
export class Exporter {
  readonly #watches = new Map<string, Watch>();

  constructor(
    private readonly home: string,
    private readonly folder: string,
    private readonly client: Client,
    private readonly codec: PayloadCodec,
  ) {
    const notes = namesIn(folder).filter((name) => name.endsWith('.json'));
    for (const watch of jsonLines<Watch>(notes.map((name) => readIfPresent(join(folder, name)) ?? '')))
      this.#watches.set(watch.runId, { ...watch, dueAt: 0 });
  }

  #noteOf({ runId }: ExecutionId): string {
    return join(this.folder, `${runId}.json`);
  }

  #watch(id: ExecutionId, { job, repo, ideaId, kind }: Partial<JobInput & IdeaPlace>): Watch | undefined {
    const known = this.#watches.get(id.runId);
    if (known) return known;
    const idea = !job && repo && ideaId ? { repo, ideaId, kind } : undefined;
    const record = job ? new Job(this.home, job).find<JobRecord>('job.json') : undefined;
    // A job without a repository has no gates, guards or checks, so its folder holds all that there is to say.
    if (!idea && !(record?.repo && hasHistory(record))) return undefined;
    const watch = { ...id, job, idea, changes: 1, dueAt: idea ? 0 : Date.now() + LIVE_MS };
    writeWhole(this.#noteOf(id), JSON.stringify(watch));
    this.#watches.set(id.runId, watch);
    return watch;
  }

  /** Runs an activity of that execution. */
  async observe<Result>(id: ExecutionId, input: unknown, activity: () => Promise<Result>): Promise<Result> {
    const watch = this.#watch(id, input ?? {});
    if (!watch) return activity();
    watch.changes++;
    try {
      return await activity();
    } finally {
      watch.changes++;
    }
  }

  /** Undefined when Temporal no longer has it. */
  async #read(watch: Watch): Promise<Execution | undefined> {
    try {
      return await this.client.withDeadline(Date.now() + FETCH_MS, () => readExecution(this.client, this.codec, watch));
    } catch (error) {
      if (isGrpcServiceError(error) && error.code === GRPC_NOT_FOUND) return undefined;
      throw error;
    }
  }

  async #exportGates(idea: IdeaPlace, execution: Execution): Promise<void> {
    const signals = await signalsOf(execution);
    const entries = signals.map(({ entry }) => entry);
    addToIdea(idea, entries);
    for (const { entry, job: id } of signals) {
      const job = id ? new Job(this.home, id) : undefined;
      if (job && isAccepted(job)) addToJob(job, [entry]);
    }
  }

  async #export(watch: Watch, last: boolean): Promise<void> {
    const { changes, idea } = watch;
    const job = watch.job ? new Job(this.home, watch.job) : undefined;
    const over = last || (job !== undefined && !existsSync(job.accessFile));
    watch.dueAt = Date.now() + 2 * FETCH_MS;
    const execution = await this.#read(watch);
    watch.dueAt = idea ? 0 : Date.now() + LIVE_MS;
    if (execution && idea) await this.#exportGates(idea, execution);
    if (execution && job?.has('job.json')) {
      const entries = await executionEntries(job, execution);
      addToJob(job, isClosing(job) || !existsSync(job.accessFile) ? entries : [...workEntries(job), ...entries]);
    }
    // An activity's result reaches the history a moment after the activity ends.
    if (execution?.steps.every(({ ended }) => ended)) watch.changes = Math.max(0, watch.changes - changes);
    if (execution && !execution.closed && (idea ? watch.changes > 0 : !over)) return;
    if (this.#watches.get(watch.runId) !== watch) return;
    this.#watches.delete(watch.runId);
    rmSync(this.#noteOf(watch), { force: true });
  }

  async #exportAll(watches: Watch[], last = false): Promise<void> {
    if (watches.length === 0) return;
    const exported = pLimit(AT_ONCE).map(watches, (watch) =>
      this.#export(watch, last).catch((error) =>
        console.error(`The history of ${watch.workflowId} will be exported later: ${rootMessage(error)}`),
      ),
    );
    await Promise.race([exported, sleep(PATIENCE_MS, undefined, { ref: false })]);
  }

  #changed(): Watch[] {
    return [...this.#watches.values()].filter(({ changes }) => changes > 0);
  }

  /** Exports a few of those that are due. */
  tick(): Promise<void> {
    const due = this.#changed().filter(({ dueAt }) => dueAt <= Date.now());
    return this.#exportAll(due.slice(0, AT_ONCE));
  }

  /** For a worker that is stopping. */
  flush(): Promise<void> {
    return this.#exportAll(this.#changed());
  }

  /** For a job that is closing: its own workflows, and the one that took the decision to start it. */
  finish(job: Job): Promise<void> {
    const { idea_id } = job.record;
    const related = [...this.#watches.values()].filter(({ job: id, idea }) =>
      idea ? idea.ideaId === idea_id : id === job.id,
    );
    return this.#exportAll(related, true);
  }
}
