import { join } from 'node:path';
import { shortSha } from '../core/ideas/pull.ts';
import {
  type Attribution,
  type Background,
  type Commit,
  candidatesFor,
  directAttribution,
  indirectAttribution,
  isAuditFile,
} from '../core/provenance/attribution.ts';
import { commitsOf, publishedRuns } from '../core/provenance/commits.ts';
import { groupBy, type Run } from '../core/provenance/run.ts';
import { type Trailers, trailersIn } from '../core/provenance/trailers.ts';
import { commitOf, type Repository } from '../git/repository.ts';
import type { LedgerView } from '../ledger/ledger.ts';
import type { IdeaHistory } from '../ledger/replay.ts';
import { readIfPresent } from '../system/files.ts';
import { type Blamed, blameThrough, filesOf, nameIn, readCommits } from './blame.ts';
import type { Runs } from './runs.ts';

const once = <Value>(cache: Map<string, Value>, key: string, make: () => Value): Value =>
  cache.get(key) ?? (cache.set(key, make()).get(key) as Value);

/** Works out who wrote commits and lines, from their messages, the ledger and the runs' files. */
export class Origins {
  #byCommit?: Map<string, string>;
  readonly #shallow: string;
  readonly #ideaRuns = new Map<string, Promise<Run[]>>();
  readonly #otherRuns = new Map<string, Promise<Run | undefined>>();

  constructor(
    private readonly repository: Repository,
    private readonly view: LedgerView,
    private readonly store: Runs,
  ) {
    this.#shallow = readIfPresent(join(repository.gitDir, 'shallow')) ?? '';
  }

  /** A squash made on a forge's page has no trailers, so the ledger is asked too. */
  #ideaOf(sha: string, trailers: Trailers): IdeaHistory | undefined {
    if (trailers.idea) return this.view.history(trailers.idea);
    this.#byCommit ??= new Map(
      this.view.summaries().flatMap(({ idea_id, commits }) => commits.map((commit) => [commit, idea_id] as const)),
    );
    const id = this.#byCommit.get(shortSha(sha));
    return id ? this.view.history(id) : undefined;
  }

  async background(commit: Commit): Promise<Background> {
    const { git } = this.repository;
    const trailers = trailersIn(commit.message);
    const history = this.#ideaOf(commit.sha, trailers);
    const known = history
      ? await once(this.#ideaRuns, history.idea.idea_id, () => this.store.ofIdea(history, git, [commit.sha]))
      : [];
    const named = trailers.runs
      .filter((id) => !known.some(({ run_id }) => run_id === id))
      .map((id) => once(this.#otherRuns, id, () => this.store.find(id, git, trailers.idea ? [commit.sha] : [])));
    const runs = [...known, ...(await Promise.all(named)).flatMap((run) => run ?? [])];
    const link = history && commitsOf(history).find(({ commit: sha }) => sha === commit.sha);
    return { commit, trailers, history, link, runs };
  }

  /** The tip of the commits that this one was made from, if it is here. */
  async #formerHead(background: Background): Promise<string | undefined> {
    const { history, link, trailers, commit } = background;
    const ideaId = history?.idea.idea_id ?? trailers.idea;
    const lastNamed = trailers.tasks.length > 0 && candidatesFor(background).findLast((task) => task.commit)?.commit;
    const kept = ideaId && `refs/e3d-pilot/merged/${ideaId}`;
    const published = publishedRuns(history?.events ?? []).at(-1)?.final_pr_head_sha;
    for (const head of link?.merged ? [link.merged.head, kept] : [lastNamed, kept, published]) {
      const sha = typeof head === 'string' && (await commitOf(this.repository.git, head));
      if (sha && sha !== commit.sha) return sha;
    }
    return undefined;
  }

  /** A file's name in this commit, and those that it had where the idea's runs began, by which their tasks know it. */
  async #namesOf(path: string, { commit, history }: Background): Promise<string[]> {
    const { git } = this.repository;
    const earlier = publishedRuns(history?.events ?? []).map(async ({ actual_start_sha: start }) => {
      const [base, parent] = await Promise.all([commitOf(git, String(start)), commitOf(git, `${commit.sha}^`)]);
      return base && parent ? nameIn(git, path, parent, base) : path;
    });
    return [path, ...(await Promise.all(earlier))];
  }

  async #ofSource(source: Commit, { history }: Background): Promise<Attribution> {
    const background = await this.background(source);
    const found = directAttribution(background) ?? indirectAttribution(background);
    return { ...found, source, authorship: found.authorship === 'other' && history ? 'observed' : found.authorship };
  }

  async ofCommit(background: Background): Promise<Attribution> {
    const found = directAttribution(background) ?? indirectAttribution(background);
    if (found.authorship !== 'produced' || background.trailers.tasks.length > 0) return found;
    // After a rebase, the commit that holds only the audit files has the same trailers as a squash of the whole run.
    const files = await filesOf(this.repository.git, background.commit.sha);
    return files.length > 0 && files.every(isAuditFile) ? { ...found, tasks: [] } : found;
  }

  /** Splits lines of one file, all last changed by this commit, by who wrote them. */
  async ofLines(background: Background, path: string, lines: Blamed[]): Promise<[Attribution, Blamed[]][]> {
    const { git } = this.repository;
    const { sha } = background.commit;
    const unknown = (caveat: string): Attribution => ({ authorship: 'unknown', tasks: [], caveat });
    if (this.#shallow.includes(sha))
      return [
        [unknown('This clone is shallow, and its history ends at that commit. Run "git fetch --unshallow".'), lines],
      ];
    const direct = directAttribution(background);
    if (direct) return [[direct, lines]];
    const head = await this.#formerHead(background);
    if (!head) return [[indirectAttribution(background, await this.#namesOf(path, background)), lines]];

    const sourceOf = await blameThrough(git, path, sha, head);
    const groups = groupBy(lines, ({ lineThere }) => sourceOf(lineThere));
    const shas = [...groups.keys()].filter((source) => source !== undefined);
    const explain = async (source: Commit): Promise<[Attribution, Blamed[]]> => [
      await this.#ofSource(source, background),
      groups.get(source.sha) ?? [],
    ];
    const found = await Promise.all((await readCommits(git, shas)).map(explain));
    const changed = groups.get(undefined);
    const caveat = `It is not in ${shortSha(head)}, from which that commit was made.`;
    return changed ? [...found, [unknown(caveat), changed]] : found;
  }
}
