import { existsSync, lstatSync } from 'node:fs';
import { join } from 'node:path';
import { type IdeaEvents, publishedRuns, runsNamedBy } from '../core/provenance/commits.ts';
import { type Entry, ofType } from '../core/provenance/history.ts';
import { RUN_FILES, type Run, type RunTexts, runOf } from '../core/provenance/run.ts';
import { type Git, GitError } from '../git/git.ts';
import { Job } from '../jobs/job.ts';
import { type LedgerKind, runFolder, stateFolder } from '../ledger/layout.ts';
import { namesIn } from '../system/files.ts';
import { HISTORY, ideaHistoryPath, readHistory, readPlainFile } from './history-file.ts';

/** Ids come from ledgers and commit messages, and become part of a path. */
const isRunId = (id: string): boolean => /^\w[\w.-]{0,199}$/.test(id);

const isFolder = (path: string): boolean => existsSync(path) && lstatSync(path).isDirectory();

/** The runs of one repository, or a fleet's own. */
export class Runs {
  constructor(
    readonly repo: string,
    private readonly home: string,
    readonly kind: LedgerKind = 'repo',
  ) {}

  /** A fleet's ideas are implemented in its repositories, which keep those runs. */
  in(repo: string | undefined): Runs {
    return this.kind === 'fleet' && repo ? new Runs(repo, this.home) : this;
  }

  #folder(id: string): string {
    return runFolder(this.repo, id, this.kind);
  }

  ids(): string[] {
    const names = namesIn(join(stateFolder(this.repo, this.kind), 'runs'));
    return names.filter((id) => isRunId(id) && isFolder(this.#folder(id))).sort();
  }

  #texts(id: string): RunTexts {
    const files = isFolder(this.#folder(id)) ? Object.entries(RUN_FILES) : [];
    const texts = files.map(([key, name]) => [key, readPlainFile(join(this.#folder(id), name))]);
    return Object.fromEntries(texts.filter(([, text]) => text !== undefined));
  }

  #run(id: string, texts: RunTexts): Run | undefined {
    const shown = readHistory(join(this.#folder(id), HISTORY));
    const entries = shown.length > 0 ? shown : readHistory(new Job(this.home, id).path(HISTORY));
    return entries.length > 0 || Object.keys(texts).length > 0 ? runOf(id, entries, texts) : undefined;
  }

  /** Undefined when nothing of it is here. */
  read(id: string): Run | undefined {
    return isRunId(id) ? this.#run(id, this.#texts(id)) : undefined;
  }

  /** The same, but files that the checkout lacks are looked for in these commits, since a published branch holds them. */
  async find(id: string, git: Git, commits: string[]): Promise<Run | undefined> {
    if (!isRunId(id)) return undefined;
    const texts = this.#texts(id);
    for (const commit of commits.filter((sha) => /^[0-9a-f]+$/.test(sha))) {
      if (texts.spec !== undefined) break;
      const fetch = async ([key, name]: [string, string]): Promise<void> => {
        try {
          const text = await git(['cat-file', 'blob', `${commit}:${runFolder('', id)}/${name}`], { cwd: this.repo });
          texts[key as keyof RunTexts] = `${text}\n`;
        } catch (error) {
          if (!(error instanceof GitError)) throw error;
        }
      };
      await fetch(['spec', RUN_FILES.spec]);
      const others = Object.entries(RUN_FILES).filter(([key]) => key !== 'spec');
      if (texts.spec !== undefined) await Promise.all(others.map(fetch));
    }
    return this.#run(id, texts);
  }

  ideaEntries(ideaId: string): Entry[] {
    return readHistory(ideaHistoryPath({ repo: this.repo, ideaId, kind: this.kind }));
  }

  /** The runs that worked on an idea, the debates about it included, as far as they are here. */
  async ofIdea({ idea, events }: IdeaEvents, git: Git, commits: string[] = []): Promise<Run[]> {
    const heads = new Map(publishedRuns(events).map((run) => [run.run_id, String(run.final_pr_head_sha)]));
    const named = runsNamedBy(events);
    for (const { run_id } of ofType(this.ideaEntries(idea.idea_id), 'job'))
      if (!named.has(run_id)) named.set(run_id, undefined);
    const found = [...named].map(([id, repo]) => {
      const [head, store] = [heads.get(id), this.in(repo)];
      return store.find(id, git, head && isFolder(store.repo) ? [head, ...commits] : []);
    });
    return (await Promise.all(found)).flatMap((run) => run ?? []);
  }
}
