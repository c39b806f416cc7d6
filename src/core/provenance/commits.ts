import { lastName } from '../fleet/batch.ts';
import type { Idea, LedgerEvent } from '../ideas/types.ts';

export interface IdeaEvents {
  idea: Idea;
  events: LedgerEvent[];
}

/** A commit that an event names. */
export interface CommitLink {
  /** `.` for an idea's own repository, and a folder's name in a fleet. */
  repo: string;
  commit: string;
  pr: string | number | null;
  relation: 'produced_commit' | 'observed_commit';
  /** For the commit that merged a pull request: the head that it merged. */
  merged?: { head: string | null };
  event: LedgerEvent;
}

type Fields = Record<string, unknown>;

const isSha = (value: unknown): value is string => typeof value === 'string' && /^[0-9a-f]{7,64}$/.test(value);

/** Ledgers hold other things in these lists too, such as bare strings. */
export const recordsIn = (list: unknown): Fields[] =>
  Array.isArray(list) ? list.filter((item) => item !== null && typeof item === 'object') : [];

export const folderName = (path: unknown): string => lastName(String(path));

const MERGES = new Set<string>(['merge_target_merged', 'merge_completed', 'merge_partially_completed']);
const NAMING_COMMITS = new Set([
  ...MERGES,
  'implementation_completed',
  'pr_adopted',
  'changes_requested',
  'merge_approved',
]);

/**
 * The commits that we made for an idea, and those that we only saw: an adopted pull request, a head that someone else
 * pushed, a merge made elsewhere. Each is listed once, at the first event that names it.
 */
export function commitsOf({ idea, events }: IdeaEvents): CommitLink[] {
  const links = new Map<string, CommitLink>();
  const [ours, branches] = [new Set<string>(), new Set<string>()];
  for (const event of events) {
    if (!event.observations && !NAMING_COMMITS.has(event.event)) continue;
    const completed = event.event === 'implementation_completed';
    const targets = [event.outcome?.targets, event.observations, event.targets].flatMap(recordsIn);
    for (const target of targets) {
      const repo = idea.workspace_kind === 'fleet' ? folderName(target.repo) : '.';
      const pr = (target.pr_url ?? target.pr_number ?? null) as CommitLink['pr'];
      const add = (commit: unknown, produced: boolean): CommitLink | undefined => {
        if (!isSha(commit)) return undefined;
        const relation = produced ? 'produced_commit' : 'observed_commit';
        const link = links.get(`${repo}@${commit}`) ?? { repo, commit, pr, relation, event };
        links.set(`${repo}@${commit}`, link);
        return link;
      };
      // A later run on the same branch starts from its head, whoever pushed that.
      if (completed && branches.has(`${repo} ${target.branch}`)) add(target.actual_start_sha, false);
      if (completed) {
        ours.add(repo);
        branches.add(`${repo} ${target.branch}`);
      }
      for (const commit of [target.commit_shas, target.final_pr_head_sha].flat()) add(commit, completed);
      add(target.head_sha ?? target.reviewed_head_sha, false);
      // GitHub also names a trial merge commit while a pull request is open.
      const isMerged = MERGES.has(event.event) || /^merged$/i.test(String(target.pr_state));
      const merge = isMerged && add(target.merge_sha, MERGES.has(event.event) && ours.has(repo));
      if (merge) merge.merged = { head: isSha(target.head_sha) ? target.head_sha : null };
    }
  }
  return [...links.values()];
}

/** The runs that were published, oldest first, as the ledger describes them. */
export const publishedRuns = (events: LedgerEvent[]): Fields[] =>
  events.flatMap(({ event, outcome }) => (event === 'implementation_completed' ? recordsIn(outcome?.targets) : []));

/** The ids of all runs that worked on the idea, oldest first, each with its repository's path where that is recorded. */
export function runsNamedBy(events: LedgerEvent[]): Map<string, string | undefined> {
  const runs = new Map<string, string | undefined>();
  for (const event of events) {
    const mentions = [
      { run_id: event.run_id } as Fields,
      ...recordsIn(event.targets),
      ...recordsIn(event.outcome?.targets),
    ];
    for (const { run_id, repo, path = repo } of mentions)
      if (typeof run_id === 'string') runs.set(run_id, typeof path === 'string' ? path : runs.get(run_id));
  }
  return runs;
}
