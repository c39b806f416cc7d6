import {
  accessSync,
  appendFileSync,
  closeSync,
  constants,
  existsSync,
  fstatSync,
  fsyncSync,
  ftruncateSync,
  openSync,
  readFileSync,
  readSync,
} from 'node:fs';
import { join } from 'node:path';
import { UserError } from '../core/errors.ts';
import { applyEvent } from '../core/ideas/apply.ts';
import type { LedgerEvent } from '../core/ideas/types.ts';
import { canonical } from '../system/digest.ts';
import { withLock } from '../system/lock.ts';
import { Derived } from './derived.ts';
import { stateFolder, writeGitFiles } from './layout.ts';
import { type IdeaHistory, type ParsedLedger, parseLedger, replay } from './replay.ts';

/** The ledger as it stands. */
export interface LedgerView {
  ids(): string[];
  history(id: string): IdeaHistory | undefined;
  tornBytes: number;
}

/** An idea whose events contradict each other passes no gate until a person has settled which is right. */
export function conflictMessage({ idea, conflicts }: IdeaHistory): string | undefined {
  if (conflicts.length === 0) return undefined;
  return `${idea.idea_id} has an event that cannot be applied (${conflicts[0]}). Remove the wrong line from .e3d-pilot/events.jsonl.`;
}

/** A repository's `events.jsonl`, the permanent record of its ideas. */
export class Ledger {
  readonly folder: string;
  readonly file: string;
  readonly #derived: Derived;

  constructor(readonly repo: string) {
    this.folder = stateFolder(repo);
    this.file = join(this.folder, 'events.jsonl');
    this.#derived = new Derived(this.folder, this.file);
  }

  #parse(): ParsedLedger {
    return parseLedger(existsSync(this.file) ? readFileSync(this.file) : Buffer.alloc(0), this.file);
  }

  #isWritable(): boolean {
    try {
      accessSync(this.file, constants.W_OK);
      accessSync(this.folder, constants.W_OK);
      return true;
    } catch {
      return false;
    }
  }

  #withFreshIndex<Result>(work: (tornBytes: number) => Result): Promise<Result> {
    return withLock(join(this.folder, 'ideas.lock'), () => {
      if (!this.#derived.stamp()) this.#derived.rebuild(() => this.#parse());
      return work(this.#derived.stamp()?.tornBytes ?? 0);
    });
  }

  async read(): Promise<LedgerView> {
    const derived = this.#derived;
    const indexed = (tornBytes: number): LedgerView => ({
      ids: () => derived.ids(),
      history: (id) => derived.history(id),
      tornBytes,
    });
    const stamp = derived.stamp();
    if (stamp) return indexed(stamp.tornBytes);
    if (this.#isWritable()) return this.#withFreshIndex(indexed);
    const { ideas, tornBytes } = this.#parse();
    const history = (id: string): IdeaHistory | undefined => {
      const events = ideas.get(id)?.events;
      return events && replay(events);
    };
    return { ids: () => [...ideas.keys()], history, tornBytes };
  }

  #write(line: string, tornBytes: number): void {
    const file = openSync(this.file, 'a+');
    try {
      const whole = fstatSync(file).size - tornBytes;
      const from = Math.max(0, whole - 1);
      const end = Buffer.alloc(whole - from + tornBytes);
      readSync(file, end, 0, end.length, from);
      if (tornBytes > 0) {
        appendFileSync(join(this.folder, 'events.torn'), Buffer.concat([end.subarray(-tornBytes), Buffer.from('\n')]), {
          flush: true,
        });
        ftruncateSync(file, whole);
      }
      appendFileSync(file, whole > 0 && end[0] !== 0x0a ? `\n${line}` : line);
      fsyncSync(file);
    } finally {
      closeSync(file);
    }
  }

  /**
   * The one way in. Under the lock, `decide` sees the idea as it stands and returns the events to add. Each is checked
   * against the lifecycle, skipped if its id is already there, written and synced.
   */
  append(ideaId: string, decide: (current: IdeaHistory | undefined) => LedgerEvent[]): Promise<IdeaHistory> {
    return this.#withFreshIndex((torn) => {
      let history = this.#derived.history(ideaId);
      let tornBytes = torn;
      for (const event of decide(history)) {
        if (history?.events.some(({ event_id }) => event_id === event.event_id)) continue;
        const conflict = history && conflictMessage(history);
        if (conflict) throw new UserError(conflict);
        const idea = applyEvent(history?.idea, event);
        const line = `${canonical(event)}\n`;
        if (!existsSync(join(this.folder, '.gitignore'))) writeGitFiles(this.repo);
        this.#write(line, tornBytes);
        this.#derived.add(line, idea);
        tornBytes = 0;
        history = { idea, events: [...(history?.events ?? []), event], conflicts: [] };
      }
      if (!history) throw new UserError(`There is no idea ${ideaId} in ${this.repo}. See "e3d-pilot ideas list".`);
      return history;
    });
  }
}
