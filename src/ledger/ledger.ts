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
import { chained } from './chain.ts';
import { Derived } from './derived.ts';
import { type LedgerKind, stateFolder, writeGitFiles } from './layout.ts';
import { eventsIn, type IdeaHistory, type IdeaLines, type ParsedLedger, parseLedger, replay } from './replay.ts';
import { type IdeaSummary, summarize } from './summary.ts';
import { checkLedger, type LedgerCheck, type LedgerProblem } from './verify.ts';

/** The ledger as it stands. */
export interface LedgerView {
  ids(): string[];
  history(id: string): IdeaHistory | undefined;
  /** Every idea in brief, from one file. */
  summaries(): IdeaSummary[];
  /** The whole idea as one line of JSON, which is far cheaper than its history. */
  json(summary: IdeaSummary): string;
  tornBytes: number;
}

/** An idea whose events contradict each other passes no gate until a person has settled which is right. */
export function conflictMessage({
  idea,
  conflicts,
}: {
  idea: { idea_id: string; workspace_kind?: string };
  conflicts: string[];
}): string | undefined {
  if (conflicts.length === 0) return undefined;
  const folder = stateFolder('', idea.workspace_kind === 'fleet' ? 'fleet' : 'repo');
  return `${idea.idea_id} has an event that cannot be applied (${conflicts[0]}). Remove the wrong line from ${folder}/events.jsonl.`;
}

/** A repository's or a fleet's `events.jsonl`, the permanent record of its ideas. */
export class Ledger {
  readonly folder: string;
  readonly file: string;
  readonly #derived: Derived;

  /** For a fleet, `repo` is the folder that holds its file. */
  constructor(
    readonly repo: string,
    readonly kind: LedgerKind = 'repo',
  ) {
    this.folder = stateFolder(repo, kind);
    this.file = join(this.folder, 'events.jsonl');
    this.#derived = new Derived(this.folder, this.file);
  }

  noSuchIdea(name: string): UserError {
    const list = this.kind === 'fleet' ? 'fleet ideas <fleet file> list' : 'ideas list';
    return new UserError(`There is no idea ${name} in ${this.repo}. See "e3d-pilot ${list}".`);
  }

  #bytes(): Buffer {
    return existsSync(this.file) ? readFileSync(this.file) : Buffer.alloc(0);
  }

  #parse(): ParsedLedger {
    return parseLedger(this.#bytes(), (line, problem) => {
      throw new UserError(
        `Line ${line} of ${this.file} is damaged: ${problem}. Restore it from git, or correct that line.`,
      );
    });
  }

  #locked<Result>(work: () => Result): Promise<Result> {
    return withLock(join(this.folder, 'ideas.lock'), work);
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
    return this.#locked(() => {
      if (!this.#derived.stamp()) this.#derived.rebuild(() => this.#parse());
      return work(this.#derived.stamp()?.tornBytes ?? 0);
    });
  }

  async read(): Promise<LedgerView> {
    const derived = this.#derived;
    const indexed = (tornBytes: number): LedgerView => ({
      ids: () => derived.ids(),
      history: (id) => derived.history(id),
      summaries: () => derived.summaries(),
      json: (summary) => derived.json(summary),
      tornBytes,
    });
    const stamp = derived.stamp();
    if (stamp) return indexed(stamp.tornBytes);
    if (this.#isWritable()) return this.#withFreshIndex(indexed);
    const { ideas, tornBytes } = this.#parse();
    return {
      ids: () => [...ideas.keys()],
      history: (id) => {
        const lines = ideas.get(id);
        return lines && replay(eventsIn(lines));
      },
      summaries: () => [...ideas.values()].map((lines) => summarize(replay(eventsIn(lines)))),
      json: ({ idea_id }) => canonical(replay(eventsIn(ideas.get(idea_id) as IdeaLines)).idea),
      tornBytes,
    };
  }

  /** Every idea, read from the ledger itself, so that a stale index need not be made again first. */
  *histories(): Generator<IdeaHistory> {
    for (const lines of this.#parse().ideas.values()) yield replay(eventsIn(lines));
  }

  /** Makes every derived file again, whether or not it looks stale. Returns how many ideas there are. */
  async rebuild(): Promise<number> {
    if (!existsSync(this.folder)) return 0;
    return this.#locked(() => this.#derived.rebuild(() => this.#parse()));
  }

  /** Names every fault, where reading stops at the first. It changes nothing. `committed` is git's copy of the file. */
  async verify(committed: Buffer): Promise<LedgerCheck> {
    const found: LedgerProblem[] = [];
    const inspect = (): ParsedLedger => {
      const parsed = parseLedger(this.#bytes(), (line, message) => found.push({ kind: 'damaged', line, message }));
      for (const path of this.#derived.altered(parsed))
        found.push({ kind: 'derived', message: `${path} does not match the ledger; run "e3d-pilot ideas rebuild"` });
      return parsed;
    };
    return checkLedger(
      this.#isWritable() ? await this.#locked(inspect) : inspect(),
      parseLedger(committed, () => {}),
      found,
    );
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
   * against the lifecycle, skipped if its id is already there, chained to the idea's earlier events, written and synced.
   */
  append(ideaId: string, decide: (current: IdeaHistory | undefined) => LedgerEvent[]): Promise<IdeaHistory> {
    return this.#withFreshIndex((torn) => {
      const lines = this.#derived.lines(ideaId);
      let history = lines.length > 0 ? replay(lines) : undefined;
      let tornBytes = torn;
      for (const decided of decide(history)) {
        if (lines.some(({ event_id }) => event_id === decided.event_id)) continue;
        const conflict = history && conflictMessage(history);
        if (conflict) throw new UserError(conflict);
        const event = chained(decided, lines);
        history = {
          idea: applyEvent(history?.idea, event),
          events: [...(history?.events ?? []), event],
          conflicts: [],
        };
        lines.push(event);
        const line = `${canonical(event)}\n`;
        if (!existsSync(join(this.folder, '.gitignore'))) writeGitFiles(this.repo, this.kind);
        this.#derived.add(line, history, () => this.#write(line, tornBytes));
        tornBytes = 0;
      }
      if (!history) throw this.noSuchIdea(ideaId);
      return history;
    });
  }
}

/** A ledger, or the top folder of the repository that has it. */
export type LedgerPlace = Ledger | string;

export const ledgerAt = (place: LedgerPlace): Ledger => (typeof place === 'string' ? new Ledger(place) : place);
