import { appendFileSync, mkdirSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { LedgerEvent } from '../core/ideas/types.ts';
import { canonical, sha256 } from '../system/digest.ts';
import { readIfPresent, writeWhole } from '../system/files.ts';
import { jsonLines } from '../system/line-reader.ts';
import { eventsIn, type IdeaHistory, type ParsedLedger, replay, textOf } from './replay.ts';
import { type IdeaSummary, summarize } from './summary.ts';

/** Raised when the index changes its form, so that one made by another version counts as stale. */
const FORMAT = 7;

/** Which ledger file the derived files were made from, and what was found in it. */
interface Stamp {
  fingerprint: string;
  tornBytes: number;
  compactAt: number;
}

const snapshotOf = ({ idea }: IdeaHistory): string => `${canonical(idea)}\n`;
const checksum = (snapshot: string): string => sha256(snapshot).slice(0, 16);
const summaryOf = (history: IdeaHistory, snapshot: string): IdeaSummary => ({
  ...summarize(history),
  snapshot: checksum(snapshot),
});
const summaryLine = (summary: IdeaSummary): string => `${JSON.stringify(summary)}\n`;

/**
 * Files made from the ledger: each idea's `idea.json`, and an index with a copy of each idea's own lines, so that
 * working on one idea costs the same however long the ledger is, and a summary of each, for lists.
 */
export class Derived {
  readonly #index: string;
  readonly #summaries: string;

  constructor(
    readonly folder: string,
    readonly ledgerFile: string,
  ) {
    this.#index = join(folder, 'index');
    this.#summaries = join(this.#index, 'summaries');
  }

  /** Changes with any write to the ledger, a `git pull` included. */
  #fingerprint(): string {
    const stat = statSync(this.ledgerFile, { bigint: true, throwIfNoEntry: false });
    return stat ? `${FORMAT} ${stat.ino} ${stat.size} ${stat.mtimeNs} ${stat.ctimeNs}` : `${FORMAT} none`;
  }

  /** Undefined when the derived files are stale. */
  stamp(): Stamp | undefined {
    const [stamp] = jsonLines<Stamp>([readIfPresent(join(this.#index, 'stamp')) ?? '']);
    return stamp?.fingerprint === this.#fingerprint() ? stamp : undefined;
  }

  #writeStamp(stamp: Stamp): void {
    writeWhole(join(this.#index, 'stamp'), JSON.stringify(stamp));
  }

  #snapshotPath(id: string): string {
    return join(this.folder, 'ideas', id, 'idea.json');
  }

  #linesPath(id: string): string {
    return join(this.#index, `${id}.jsonl`);
  }

  ids(): string[] {
    return readdirSync(this.#index).flatMap((name) => (name.endsWith('.jsonl') ? [name.slice(0, -6)] : []));
  }

  /** All of the idea's lines, those that replay passes over included. */
  lines(id: string): LedgerEvent[] {
    return jsonLines((readIfPresent(this.#linesPath(id)) ?? '').split('\n'));
  }

  history(id: string): IdeaHistory | undefined {
    const lines = this.lines(id);
    return lines.length > 0 ? replay(lines) : undefined;
  }

  /** An `idea.json` that someone has changed is not believed. */
  json({ idea_id, snapshot }: IdeaSummary): string {
    const text = readIfPresent(this.#snapshotPath(idea_id)) ?? '';
    return checksum(text) === snapshot ? text.trimEnd() : canonical(this.history(idea_id)?.idea ?? {});
  }

  /** The file is a log, in which an idea's last line counts. */
  summaries(): IdeaSummary[] {
    const logged = jsonLines<IdeaSummary>((readIfPresent(this.#summaries) ?? '').split('\n'));
    return [...new Map(logged.map((summary) => [summary.idea_id, summary])).values()];
  }

  /** Returns the size at which the log is worth shortening again. Waiting for it to grow by half keeps appends cheap. */
  #writeSummaries(summaries: IdeaSummary[]): number {
    const text = summaries.map(summaryLine).join('');
    writeWhole(this.#summaries, text, { flush: true });
    return Math.ceil(Buffer.byteLength(text) * 1.5) + 8192;
  }

  /** Each idea's files that do not hold what its lines call for. `seen` gets every idea. */
  *#outdated(
    { ideas }: ParsedLedger,
    seen?: (history: IdeaHistory, snapshot: string) => void,
  ): Generator<[path: string, text: string]> {
    for (const [id, idea] of ideas) {
      const history = replay(eventsIn(idea));
      const snapshot = snapshotOf(history);
      seen?.(history, snapshot);
      const files: [string, string][] = [
        [this.#linesPath(id), `${idea.lines.map(textOf).join('\n')}\n`],
        [this.#snapshotPath(id), snapshot],
      ];
      yield* files.filter(([path, text]) => readIfPresent(path) !== text);
    }
  }

  /** Files that were changed behind our back. Stale ones are not among them, since the next read replaces those. */
  altered(ledger: ParsedLedger): string[] {
    return this.stamp() ? Array.from(this.#outdated(ledger), ([path]) => path) : [];
  }

  /** Call with the lock held. Returns how many ideas there are. */
  rebuild(read: () => ParsedLedger): number {
    const fingerprint = this.#fingerprint();
    const ledger = read();
    rmSync(join(this.#index, 'stamp'), { force: true });
    mkdirSync(this.#index, { recursive: true });
    writeFileSync(join(this.#index, '.gitignore'), '*\n');
    for (const id of this.ids().filter((id) => !ledger.ideas.has(id))) {
      rmSync(this.#linesPath(id));
      rmSync(this.#snapshotPath(id), { force: true });
    }
    const summaries: IdeaSummary[] = [];
    for (const [path, text] of this.#outdated(ledger, (...made) => summaries.push(summaryOf(...made))))
      writeWhole(path, text);
    this.#writeStamp({ fingerprint, tornBytes: ledger.tornBytes, compactAt: this.#writeSummaries(summaries) });
    return summaries.length;
  }

  /** Call with the lock held. `write` adds `line` to the ledger, which makes `history` that idea's history. */
  add(line: string, history: IdeaHistory, write: () => void): void {
    let compactAt = this.stamp()?.compactAt ?? 0;
    write();
    const [id, snapshot] = [history.idea.idea_id, snapshotOf(history)];
    appendFileSync(this.#linesPath(id), line, { flush: true });
    appendFileSync(this.#summaries, summaryLine(summaryOf(history, snapshot)), { flush: true });
    if (statSync(this.#summaries).size > compactAt) compactAt = this.#writeSummaries(this.summaries());
    writeWhole(this.#snapshotPath(id), snapshot);
    this.#writeStamp({ fingerprint: this.#fingerprint(), tornBytes: 0, compactAt });
  }
}
