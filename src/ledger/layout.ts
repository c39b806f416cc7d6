import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { UserError } from '../core/errors.ts';
import { readIfPresent, writeWhole } from '../system/files.ts';

export const STATE_FOLDER = '.e3d-pilot';

export const stateFolder = (repo: string): string => join(repo, STATE_FOLDER);
export const runFolder = (repo: string, runId: string): string => join(stateFolder(repo), 'runs', runId);

const GIT_FILES = {
  '.gitignore': ['/runs/', '/ideas/', '/index/', '/ideas.lock*', '/latest-run', '/paused', '/events.torn', '*.tmp'],
  '.gitattributes': ['/events.jsonl merge=union'],
};

/** Keeps run state and derived files out of `git status`, and lets ledgers from two branches merge. */
export function writeGitFiles(repo: string): void {
  for (const [name, lines] of Object.entries(GIT_FILES)) {
    const path = join(stateFolder(repo), name);
    const present = readIfPresent(path)?.trimEnd().split(/\r?\n/) ?? [];
    const absent = lines.filter((line) => !present.includes(line));
    if (absent.length > 0) writeWhole(path, `${[...present, ...absent].join('\n')}\n`);
  }
}

export function requireUnpaused(repo: string): void {
  const paused = join(stateFolder(repo), 'paused');
  if (existsSync(paused)) throw new UserError(`This repository is paused. Remove ${paused} to let work start.`);
}
