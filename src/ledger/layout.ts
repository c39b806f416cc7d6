import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { UserError } from '../core/errors.ts';
import { readIfPresent, writeWhole } from '../system/files.ts';

export const STATE_FOLDER = '.e3d-pilot';

/** A ledger belongs to one repository, or to the folder that holds a fleet's file. */
export type LedgerKind = 'repo' | 'fleet';

export const stateFolder = (root: string, kind: LedgerKind = 'repo'): string =>
  join(root, kind === 'fleet' ? `${STATE_FOLDER}-fleet` : STATE_FOLDER);
export const runFolder = (root: string, runId: string, kind?: LedgerKind): string =>
  join(stateFolder(root, kind), 'runs', runId);

const GIT_FILES = {
  '.gitignore': [
    '/runs/',
    '/ideas/',
    '/index/',
    '/ideas.lock*',
    '/latest-run',
    '/paused',
    '/events.torn',
    '/provenance.*',
    '*.tmp',
  ],
  '.gitattributes': ['/events.jsonl merge=union', '/events.jsonl text eol=lf'],
};

/** Keeps run state and derived files out of `git status`, and lets ledgers from two branches merge, on any system. */
export function writeGitFiles(root: string, kind?: LedgerKind): void {
  for (const [name, lines] of Object.entries(GIT_FILES)) {
    const path = join(stateFolder(root, kind), name);
    const present = readIfPresent(path)?.trimEnd().split(/\r?\n/) ?? [];
    const absent = lines.filter((line) => !present.includes(line));
    if (absent.length > 0) writeWhole(path, `${[...present, ...absent].join('\n')}\n`);
  }
}

const pauseFile = (root: string, kind?: LedgerKind): string => join(stateFolder(root, kind), 'paused');

export const isPaused = (root: string, kind?: LedgerKind): boolean => existsSync(pauseFile(root, kind));

export class Paused extends UserError {}

export function requireUnpaused(root: string, kind?: LedgerKind): void {
  if (isPaused(root, kind))
    throw new Paused(
      `This ${kind === 'fleet' ? 'fleet' : 'repository'} is paused. Remove ${pauseFile(root, kind)} to let work start.`,
    );
}
