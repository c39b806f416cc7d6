import { existsSync, lstatSync, mkdirSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { parseSlate } from '../core/discovery/slate.ts';
import { candidateId, FINDINGS, FOCUSES, type Focus, type Slate } from '../core/discovery/types.ts';
import { UserError } from '../core/errors.ts';
import { fieldOf, linesOf } from '../core/replies.ts';
import { oneLine } from '../core/text.ts';
import { runFolder, stateFolder, writeGitFiles } from '../ledger/layout.ts';
import type { IdeaSummary } from '../ledger/summary.ts';
import { readUserText, writeWhole } from '../system/files.ts';

export const CANDIDATES = 'candidates.md';
/** The panel's candidates, before they were checked and ranked. */
export const RESPONSE = 'ideate-response.md';

const RUN_ID = /^\w[\w.-]{0,199}$/;

export const runsFolder = (repo: string): string => dirname(runFolder(repo, 'any'));
const latestRunFile = (repo: string): string => join(stateFolder(repo), 'latest-run');
const isLink = (path: string): boolean => lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink() === true;
const isRunId = (repo: string, runId: string): boolean => RUN_ID.test(runId) && !isLink(runFolder(repo, runId));

export function checkedRunId(repo: string, runId: string, subject = '--run-id'): string {
  if (isRunId(repo, runId)) return runId;
  throw new UserError(
    `${subject} is "${oneLine(runId, 80)}", which is no plain folder in ${runsFolder(repo)}. Use up to 200 letters, digits, ".", "_" and "-".`,
  );
}

/** Runs can be committed, so a file there may be a stranger's link to something private. That counts as absent. */
export function readRunFile(repo: string, runId: string, name: string): string | undefined {
  const path = join(runFolder(repo, runId), name);
  return isRunId(repo, runId) && existsSync(path) && !isLink(path) ? readUserText(path) : undefined;
}

export function latestRun(repo: string): string | undefined {
  const path = latestRunFile(repo);
  const runId = existsSync(path) && readUserText(path).trim();
  return runId ? checkedRunId(repo, runId, path) : undefined;
}

export const setLatestRun = (repo: string, runId: string): void => writeWhole(latestRunFile(repo), `${runId}\n`);

export function makeRunsFolder(repo: string): void {
  if (!existsSync(join(stateFolder(repo), '.gitignore'))) writeGitFiles(repo);
  mkdirSync(runsFolder(repo), { recursive: true });
}

/** `<local date>-<repo slug>[-N]`. The ledger outlives run folders, so an id that its ideas name is taken too. */
export function freeRunId(repo: string, ideas: IdeaSummary[]): string {
  const now = new Date();
  const date = new Date(now.getTime() - now.getTimezoneOffset() * 60_000).toISOString().slice(0, 10);
  const words = basename(repo)
    .normalize('NFD')
    .replace(/\p{M}/gu, '')
    .toLowerCase()
    .slice(0, 100)
    .match(/[a-z0-9]+/g);
  const stem = `${date}-${words?.join('-') ?? 'repo'}`;
  const taken = new Set(ideas.map(({ source_run_id }) => source_run_id));
  for (let number = 1; ; number++) {
    const runId = number === 1 ? stem : `${stem}-${number}`;
    if (!taken.has(runId) && !lstatSync(runFolder(repo, runId), { throwIfNoEntry: false })) return runId;
  }
}

export function focusOfRun(repo: string, runId: string): Focus {
  const stated = readRunFile(repo, runId, 'focus')?.trim() || 'default';
  const focus = FOCUSES.find((known) => known === stated);
  if (!focus)
    throw new UserError(`Run ${runId} has the unknown focus "${oneLine(stated, 60)}". Pass --focus to replace it.`);
  return focus;
}

/** The commit that the run's findings describe. */
export function headOfRun(repo: string, runId: string): string | undefined {
  const stated = linesOf(readRunFile(repo, runId, FINDINGS) ?? '').map((line) => fieldOf(line, 'head_sha'));
  return /\b[0-9a-f]{7,64}\b/.exec(stated.find(Boolean) ?? '')?.[0];
}

/** The candidates in one of the run's files, if it has any or says that there are none. */
export function slateOfRun(repo: string, runId: string, name = CANDIDATES): Slate | undefined {
  const slate = parseSlate(readRunFile(repo, runId, name) ?? '');
  if (slate.suggestions.length === 0 && slate.selected !== null) return undefined;
  return { ...slate, modelSelected: slate.modelSelected === undefined ? slate.selected : slate.modelSelected };
}

/** The idea of an implementation's run. */
export const linkedIdea = (repo: string, runId: string): string | undefined =>
  readRunFile(repo, runId, 'idea-link.txt')?.trim().split('\t').at(-1);

/** The ideas that came from a run, by candidate. They are not found by id, which changes when a repository is moved. */
export function ideasOfRun(ideas: IdeaSummary[], runId: string): (number: number) => string | undefined {
  const own = ideas.filter(({ source_run_id }) => source_run_id === runId);
  return (number) => own.find(({ source_candidate }) => source_candidate === candidateId(number))?.idea_id;
}
