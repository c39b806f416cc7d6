import { appendFileSync, existsSync, lstatSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { IdeaAddress } from '../core/ideas/decision.ts';
import type { JobRecord } from '../core/job.ts';
import type { Entry } from '../core/provenance/history.ts';
import type { Job } from '../jobs/job.ts';
import { type LedgerKind, runFolder, stateFolder } from '../ledger/layout.ts';
import { writeWhole } from '../system/files.ts';
import { jsonLines } from '../system/line-reader.ts';

export const HISTORY = 'history.jsonl';

export type IdeaPlace = Omit<IdeaAddress, 'kind'> & { kind?: LedgerKind };

export const ideaHistoryPath = ({ repo, ideaId, kind }: IdeaPlace): string =>
  join(stateFolder(repo, kind), 'ideas', ideaId, HISTORY);

/** A run's folder may have come in a commit, so a link in it is not followed. */
export function readPlainFile(path: string): string | undefined {
  return existsSync(path) && lstatSync(path).isFile() ? readFileSync(path, 'utf8') : undefined;
}

const byId = (entries: Entry[]): Map<string, Entry> => new Map(entries.map((entry) => [entry.id, entry]));
const entriesIn = (text = ''): Map<string, Entry> => byId(jsonLines<Entry>(text.split('\n')));

export const readHistory = (path: string): Entry[] => [...entriesIn(readPlainFile(path)).values()];

/** Appends the entries that say something new. A step that is only found again later has another time, and no news. */
function appendNews(path: string, entries: Entry[]): void {
  const text = readPlainFile(path);
  const known = entriesIn(text);
  const isNews = (entry: Entry): boolean => {
    const before: Record<string, unknown> = known.get(entry.id) ?? {};
    const differs = ([field, value]: [string, unknown]): boolean =>
      field !== 'at' && value !== undefined && JSON.stringify(value) !== JSON.stringify(before[field]);
    return Object.entries(entry).some(differs);
  };
  const news = [...byId(entries).values()].filter(isNews);
  if (news.length === 0) return;
  const lines = news.map((entry) => `${JSON.stringify(entry)}\n`).join('');
  if (text === undefined) writeWhole(path, lines);
  else appendFileSync(path, text.endsWith('\n') ? lines : `\n${lines}`);
}

export function addToIdea(place: IdeaPlace, entries: Entry[]): void {
  if (existsSync(stateFolder(place.repo, place.kind))) appendNews(ideaHistoryPath(place), entries);
}

/** A batch, a hosted order or a fleet's idea only starts other jobs, and all that a merge does is in the ledger. */
export const hasHistory = ({ kind }: JobRecord): boolean =>
  !['batch', 'fleetImplement', 'fleetMerge', 'hosted', 'merge'].includes(kind);

/** The job's own folder gets them too, since a debate may have no repository, and `git clean` empties a run's folder. */
export function addToJob(job: Job, entries: Entry[]): void {
  const { record } = job;
  if (!hasHistory(record)) return;
  appendNews(job.path(HISTORY), entries);
  const { fleet, repo = fleet && dirname(fleet), run_id = job.id } = record;
  if (!repo || !existsSync(repo)) return;
  const folder = runFolder(repo, run_id, fleet ? 'fleet' : 'repo');
  if (!existsSync(folder)) writeWhole(join(folder, '.gitignore'), '*\n');
  appendNews(join(folder, HISTORY), readHistory(job.path(HISTORY)));
}
