import { type CommitLink, type IdeaEvents, publishedRuns } from './commits.ts';
import { bareTask, type Run, type RunTask } from './run.ts';
import type { Trailers } from './trailers.ts';

export interface Commit {
  sha: string;
  author: string;
  date: string;
  message: string;
}

export interface Attribution {
  /**
   * `produced`: we wrote it. `observed`: it came with an idea's pull request, from someone else. `other`: no record ties
   * it to us. `unknown`: the records at hand cannot tell.
   */
  authorship: 'produced' | 'observed' | 'other' | 'unknown' | 'uncommitted';
  /** The commit that held it before a squash or rebase. */
  source?: Commit;
  /** For lines, more than one means that it was one of these. */
  tasks: RunTask[];
  /** What limits the answer. */
  caveat?: string;
}

/** What the records have on a commit. */
export interface Background {
  commit: Commit;
  trailers: Trailers;
  history?: IdeaEvents;
  link?: CommitLink;
  runs: Run[];
}

/** The tasks whose work the commit may hold: those that it names, or else all that were published. */
export function candidatesFor({ trailers, history, link, runs }: Background): RunTask[] {
  const recorded = runs.flatMap(({ tasks }) => tasks);
  if (trailers.tasks.length > 0 && !link?.merged) {
    const named = new Map(trailers.tasks.map(({ run, task }) => [`${run} ${task}`, bareTask(run, task)]));
    const known = recorded.filter(({ run_id, task }) => named.delete(`${run_id} ${task}`));
    return [...known, ...named.values()];
  }
  const published = history ? publishedRuns(history.events).map(({ run_id }) => run_id) : trailers.runs;
  // The original tool's manifest names no commits or files.
  return recorded.filter(
    ({ run_id, commit, status, files }) => published.includes(run_id) && (commit || !(status || files)),
  );
}

/** The answer for a commit that holds no other commits' work, or undefined for one that may. */
export function directAttribution(background: Background): Attribution | undefined {
  const { commit, trailers, link, runs } = background;
  const tasks = runs.flatMap((run) => run.tasks).filter((task) => task.commit === commit.sha);
  if (tasks.length > 0) return { authorship: 'produced', tasks };
  if (link?.merged && link.merged.head !== commit.sha) return undefined;
  if (link?.relation === 'produced_commit') {
    // The original tool makes one commit for a whole run. One of ours that names no task holds only the audit files.
    const holdsWork = trailers.runs.length === 0 || trailers.tasks.length > 0;
    return { authorship: 'produced', tasks: holdsWork ? candidatesFor({ ...background, link: undefined }) : [] };
  }
  return trailers.runs.length > 0 ? undefined : { authorship: link ? 'observed' : 'other', tasks: [] };
}

/** Whether all that was merged is what our runs published, each on top of the one before. */
function isAllOurs({ history, link }: Background): boolean {
  const runs = publishedRuns(history?.events ?? []);
  return (
    !history?.events.some(({ event }) => event === 'pr_adopted') &&
    runs.at(-1)?.final_pr_head_sha === link?.merged?.head &&
    runs.slice(1).every((run, index) => run.actual_start_sha === runs[index]?.final_pr_head_sha)
  );
}

const UNRECORDED =
  'Only its message says so. The records here do not have this commit, so it may have been amended, rebased or squashed.';

const UNRECORDED_SQUASH =
  'That commit is a squash that this ledger has not recorded, and may hold work by others too. Pull the ledger, or run "e3d-pilot ideas sync".';

export const isAuditFile = (path: string): boolean => path.startsWith('.e3d-pilot/runs/');

/** As much as can be said of a squashed or rewritten commit, or a line in it of the file with these names, without the commits that it was made from. */
export function indirectAttribution(background: Background, names: string[] = []): Attribution {
  const [path] = names;
  const { history, link, trailers } = background;
  const all = candidatesFor(background);
  const tasks = all.filter(({ files }) => !path || !files || names.some((name) => files.includes(name)));
  if (link?.merged && publishedRuns(history?.events ?? []).length === 0) return { authorship: 'observed', tasks: [] };
  if (path && isAuditFile(path)) return { authorship: 'produced', tasks: [] };
  if (all.length > 0 && tasks.length === 0) {
    const authorship = link?.merged && !isAllOurs(background) ? 'observed' : 'unknown';
    return { authorship, tasks, caveat: 'None of its tasks changed a file of this name.' };
  }
  if (!link?.merged && path && !trailers.ofOneTask) {
    const caveat = trailers.idea ? UNRECORDED_SQUASH : 'That commit is a squash, and may hold work by others too.';
    return { authorship: 'unknown', tasks, caveat };
  }
  if (!link?.merged) return { authorship: 'produced', tasks, caveat: UNRECORDED };
  if (!isAllOurs(background)) {
    const caveat = 'The pull request also held commits that e3d-pilot did not make.';
    return { authorship: 'unknown', tasks, caveat: path ? `${caveat} Its branch is not in this clone.` : caveat };
  }
  const caveat = `Its commits were squashed. To tell which task wrote it, fetch ${link.merged.head}.`;
  return { authorship: 'produced', tasks, caveat: path && tasks.length > 1 ? caveat : undefined };
}
