import { appendFileSync, mkdirSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Idea, LedgerEvent } from '../core/ideas/types.ts';
import { canonical } from '../system/digest.ts';
import { readIfPresent, writeWhole } from '../system/files.ts';
import { jsonLines } from '../system/line-reader.ts';
import { type IdeaHistory, type ParsedLedger, replay } from './replay.ts';

/** Which ledger file the derived files were made from, and what was found in it. */
interface Stamp {
  fingerprint: string;
  tornBytes: number;
}

/**
 * Files made from the ledger: each idea's `idea.json`, and an index with a copy of each idea's own lines, so that
 * working on one idea costs the same however long the ledger is.
 */
export class Derived {
  readonly #index: string;

  constructor(
    readonly folder: string,
    readonly ledgerFile: string,
  ) {
    this.#index = join(folder, 'index');
  }

  /** Changes with any write to the ledger, a `git pull` included. */
  #fingerprint(): string {
    const stat = statSync(this.ledgerFile, { bigint: true, throwIfNoEntry: false });
    return stat ? `${stat.ino} ${stat.size} ${stat.mtimeNs} ${stat.ctimeNs}` : 'none';
  }

  /** Undefined when the derived files are stale. */
  stamp(): Stamp | undefined {
    const [stamp] = jsonLines<Stamp>([readIfPresent(join(this.#index, 'stamp')) ?? '']);
    return stamp?.fingerprint === this.#fingerprint() ? stamp : undefined;
  }

  #writeStamp(stamp: Stamp): void {
    writeWhole(join(this.#index, 'stamp'), JSON.stringify(stamp));
  }

  #writeSnapshot(idea: Idea): void {
    const [path, text] = [join(this.folder, 'ideas', idea.idea_id, 'idea.json'), `${canonical(idea)}\n`];
    if (readIfPresent(path) !== text) writeWhole(path, text);
  }

  ids(): string[] {
    return readdirSync(this.#index).flatMap((name) => (name.endsWith('.jsonl') ? [name.slice(0, -6)] : []));
  }

  history(id: string): IdeaHistory | undefined {
    const text = readIfPresent(join(this.#index, `${id}.jsonl`));
    return text ? replay(jsonLines<LedgerEvent>(text.split('\n'))) : undefined;
  }

  /** Call with the lock held. */
  rebuild(read: () => ParsedLedger): void {
    const fingerprint = this.#fingerprint();
    const { ideas, tornBytes } = read();
    rmSync(join(this.#index, 'stamp'), { force: true });
    mkdirSync(this.#index, { recursive: true });
    writeFileSync(join(this.#index, '.gitignore'), '*\n');
    for (const id of this.ids().filter((id) => !ideas.has(id))) {
      rmSync(join(this.#index, `${id}.jsonl`));
      rmSync(join(this.folder, 'ideas', id, 'idea.json'), { force: true });
    }
    for (const [id, { lines, events }] of ideas) {
      const [path, text] = [join(this.#index, `${id}.jsonl`), `${lines.join('\n')}\n`];
      if (readIfPresent(path) !== text) writeWhole(path, text);
      this.#writeSnapshot(replay(events).idea);
    }
    this.#writeStamp({ fingerprint, tornBytes });
  }

  /** Call with the lock held, after `line` has been added to the ledger. */
  add(line: string, idea: Idea): void {
    appendFileSync(join(this.#index, `${idea.idea_id}.jsonl`), line, { flush: true });
    this.#writeSnapshot(idea);
    this.#writeStamp({ fingerprint: this.#fingerprint(), tornBytes: 0 });
  }
}
