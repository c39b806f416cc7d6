import { existsSync, lstatSync, mkdirSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { countCandidates, parseSlate } from '../core/discovery/slate.ts';
import { candidateId, FINDINGS, FOCUSES, type Focus, type Slate } from '../core/discovery/types.ts';
import { UserError } from '../core/errors.ts';
import { LIMITS } from '../core/limits.ts';
import { fieldOf, linesOf } from '../core/replies.ts';
import { oneLine } from '../core/text.ts';
import { runFolder, writeGitFiles } from '../ledger/layout.ts';
import { type LedgerPlace, ledgerAt } from '../ledger/ledger.ts';
import type { IdeaSummary } from '../ledger/summary.ts';
import { readUserText, writeWhole } from '../system/files.ts';

export const CANDIDATES = 'candidates.md';
/** The panel's candidates, before they were checked and ranked. */
export const RESPONSE = 'ideate-response.md';

const RUN_ID = /^\w[\w.-]{0,199}$/;
/** What the largest panel could propose. */
const MOST_CANDIDATES = LIMITS.candidates * LIMITS.seats;

export function folderOfRun(place: LedgerPlace, runId: string): string {
  const { repo, kind } = ledgerAt(place);
  return runFolder(repo, runId, kind);
}

export const runsFolder = (place: LedgerPlace): string => dirname(folderOfRun(place, 'any'));
const latestRunFile = (place: LedgerPlace): string => join(ledgerAt(place).folder, 'latest-run');
const isLink = (path: string): boolean => lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink() === true;
const isRunId = (place: LedgerPlace, runId: string): boolean =>
  RUN_ID.test(runId) && !isLink(folderOfRun(place, runId));

export function checkedRunId(place: LedgerPlace, runId: string, subject = '--run-id'): string {
  if (isRunId(place, runId)) return runId;
  throw new UserError(
    `${subject} is "${oneLine(runId, 80)}", which is no plain folder in ${runsFolder(place)}. Use up to 200 letters, digits, ".", "_" and "-".`,
  );
}

/** Runs can be committed, so a file there may be a stranger's link to something private. That counts as absent. */
export function readRunFile(place: LedgerPlace, runId: string, name: string): string | undefined {
  const path = join(folderOfRun(place, runId), name);
  return isRunId(place, runId) && existsSync(path) && !isLink(path) ? readUserText(path) : undefined;
}

export function latestRun(place: LedgerPlace): string | undefined {
  const path = latestRunFile(place);
  const runId = existsSync(path) && readUserText(path).trim();
  return runId ? checkedRunId(place, runId, path) : undefined;
}

export const setLatestRun = (place: LedgerPlace, runId: string): void => writeWhole(latestRunFile(place), `${runId}\n`);

export function makeRunsFolder(place: LedgerPlace): void {
  const { folder, repo, kind } = ledgerAt(place);
  if (!existsSync(join(folder, '.gitignore'))) writeGitFiles(repo, kind);
  mkdirSync(runsFolder(place), { recursive: true });
}

/** `<local date>-<repo slug>[-N]`. The ledger outlives run folders, so an id that its ideas name is taken too. */
export function freeRunId(place: LedgerPlace, ideas: IdeaSummary[]): string {
  const now = new Date();
  const date = new Date(now.getTime() - now.getTimezoneOffset() * 60_000).toISOString().slice(0, 10);
  const { repo, kind } = ledgerAt(place);
  const words = (kind === 'fleet' ? kind : basename(repo))
    .normalize('NFD')
    .replace(/\p{M}/gu, '')
    .toLowerCase()
    .slice(0, 100)
    .match(/[a-z0-9]+/g);
  const stem = `${date}-${words?.join('-') ?? 'repo'}`;
  const taken = new Set(ideas.map(({ source_run_id }) => source_run_id));
  for (let number = 1; ; number++) {
    const runId = number === 1 ? stem : `${stem}-${number}`;
    if (!taken.has(runId) && !lstatSync(folderOfRun(place, runId), { throwIfNoEntry: false })) return runId;
  }
}

export function focusOfRun(place: LedgerPlace, runId: string): Focus {
  const stated = readRunFile(place, runId, 'focus')?.trim() || 'default';
  const focus = FOCUSES.find((known) => known === stated);
  if (!focus)
    throw new UserError(`Run ${runId} has the unknown focus "${oneLine(stated, 60)}". Pass --focus to replace it.`);
  return focus;
}

/** The commit that the run's findings describe. */
export function headOfRun(place: LedgerPlace, runId: string): string | undefined {
  const stated = linesOf(readRunFile(place, runId, FINDINGS) ?? '').map((line) => fieldOf(line, 'head_sha'));
  return /\b[0-9a-f]{7,64}\b/.exec(stated.find(Boolean) ?? '')?.[0];
}

/** The candidates in one of the run's files, if it has any or says that there are none. */
export function slateOfRun(place: LedgerPlace, runId: string, name = CANDIDATES): Slate | undefined {
  const text = readRunFile(place, runId, name) ?? '';
  if (countCandidates(text) > MOST_CANDIDATES)
    throw new UserError(`Run ${runId} has more than ${MOST_CANDIDATES} candidates. Split them between several runs.`);
  const slate = parseSlate(text);
  if (slate.suggestions.length === 0 && slate.selected !== null) return undefined;
  return { ...slate, modelSelected: slate.modelSelected === undefined ? slate.selected : slate.modelSelected };
}

/** The idea of an implementation's run. */
export const linkedIdea = (place: LedgerPlace, runId: string): string | undefined =>
  readRunFile(place, runId, 'idea-link.txt')?.trim().split('\t').at(-1);

/** The ideas that came from a run, by candidate. They are not found by id, which changes when a repository is moved. */
export function ideasOfRun(ideas: IdeaSummary[], runId: string): (number: number) => string | undefined {
  const own = ideas.filter(({ source_run_id }) => source_run_id === runId);
  return (number) => own.find(({ source_candidate }) => source_candidate === candidateId(number))?.idea_id;
}
