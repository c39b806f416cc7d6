import { appendFileSync, existsSync, readFileSync, renameSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { Artifacts } from '../core/asks/ask.ts';
import { UserError } from '../core/errors.ts';
import type { JobOutcome, JobRecord, Progress, Ref } from '../core/job.ts';
import type { Profile } from '../core/profile.ts';
import { redactor } from '../core/redact.ts';
import { ensureFolder, readJsonIfPresent, writeWhole } from '../system/files.ts';
import { despiteFullDisk } from '../system/room.ts';

/** The private part of a live job, deleted when it ends. */
export interface JobAccess {
  profile: Profile;
  /** Values that are hidden wherever they turn up. */
  secrets: string[];
  /** Variables that hold our keys, which agents' commands do not get. */
  keyVariables: string[];
  /** Files that hold our keys, which the sandbox hides. */
  keyFiles: string[];
  /** The engine that the job belongs to. */
  engine: string;
}

export const accessFolder = (home: string): string => join(home, 'active');

/** One job's folder: its artifact store, progress and outcome. */
export class Job implements Artifacts {
  #access?: JobAccess;

  constructor(
    readonly home: string,
    readonly id: string,
  ) {}

  path(ref: Ref = ''): string {
    return join(this.home, 'jobs', this.id, ref);
  }

  has(ref: Ref): boolean {
    return existsSync(this.path(ref));
  }

  read(ref: Ref): string {
    return readFileSync(this.path(ref), 'utf8');
  }

  readJson<Value>(ref: Ref): Value {
    return JSON.parse(this.read(ref));
  }

  find<Value>(ref: Ref): Value | undefined {
    return readJsonIfPresent(this.path(ref));
  }

  write(ref: Ref, text: string, flush = false): Ref {
    writeWhole(this.path(ref), text, { flush });
    return ref;
  }

  writeJson(ref: Ref, value: unknown, flush = false): Ref {
    return this.write(ref, JSON.stringify(value), flush);
  }

  /** Writes something that was paid for, so that it survives a power cut. Other calls go on while the disk catches up. */
  async keep(ref: Ref, text: string): Promise<Ref> {
    await despiteFullDisk(() => {
      ensureFolder(dirname(this.path(ref)));
      return writeFile(`${this.path(ref)}.tmp`, text, { flush: true });
    });
    renameSync(`${this.path(ref)}.tmp`, this.path(ref));
    return ref;
  }

  /** Does a step once for good: a retry, or a run started again on a new engine, gets the stored result. */
  async once<Result>(step: string, work: () => Promise<Result>): Promise<Result> {
    const ref = `steps/${step}.json`;
    const stored = this.find<{ result: Result }>(ref);
    if (stored) return stored.result;
    const result = await work();
    // A step that goes with a worktree is no paid work, so it need not survive a power cut.
    this.writeJson(ref, { result }, !step.startsWith('local/'));
    return result;
  }

  /** The result of a step that `once` has finished. */
  done<Result>(step: string): Result | undefined {
    return this.find<{ result: Result }>(`steps/${step}.json`)?.result;
  }

  get record(): JobRecord {
    return this.readJson('job.json');
  }

  outcome<Result>(): JobOutcome<Result> | undefined {
    return this.find('outcome.json');
  }

  get accessFile(): string {
    return join(accessFolder(this.home), `${this.id}.json`);
  }

  get access(): JobAccess {
    this.#access ??= readJsonIfPresent(this.accessFile);
    if (!this.#access) throw new UserError(`Job ${this.id} has ended, or was not started from this home folder.`);
    return this.#access;
  }

  get env(): Profile['env'] {
    return this.access.profile.env;
  }

  redact(text: string): string {
    return redactor(this.access.secrets)(text);
  }

  report(progress: Omit<Progress, 'at'>): void {
    appendFileSync(this.path('progress.jsonl'), `${JSON.stringify({ at: Date.now(), ...progress })}\n`);
  }
}
