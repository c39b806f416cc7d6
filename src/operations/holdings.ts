import { existsSync, readdirSync, rmSync } from 'node:fs';
import { basename, join } from 'node:path';
import { SIGNAL_DAYS } from '../core/ideas/decision.ts';
import { operationsSettings } from '../core/operations/settings.ts';
import type { Env } from '../core/setting.ts';
import { archiveOf } from '../jobs/registry.ts';
import { namesIn } from '../system/files.ts';
import { footprintOf } from './footprint.ts';
import { engineFolders } from './needs.ts';
import { DAY_MS, jobHoldings } from './old-jobs.ts';

export const PARTS = ['jobs', 'worktrees', 'archive', 'decisions', 'usage', 'logs', 'history', 'leftovers'] as const;
export type Part = (typeof PARTS)[number];

/** A file or folder in the home folder. */
export interface Holding {
  part: Part;
  path: string;
  bytes: number;
  /** Why no limit applies to it. */
  kept?: string;
  /** Set when it can go. */
  remove?(): void;
}

export const MB = 1_000_000;

const pathsIn = (folder: string): string[] => namesIn(folder).map((name) => join(folder, name));

const filesBelow = (folder: string): string[] =>
  (existsSync(folder) ? readdirSync(folder, { recursive: true, encoding: 'utf8' }) : []).map((name) =>
    join(folder, name),
  );

/** Files that go once they have not been written for that many days. */
function aging(part: Part, paths: string[], days = Infinity): Holding[] {
  return paths.map((path) => {
    const { bytes, changedAt } = footprintOf(path);
    const remove = (): void => rmSync(path, { force: true });
    return { part, path, bytes, remove: Date.now() - changedAt > days * DAY_MS ? remove : undefined };
  });
}

/** What the home folder holds. Nothing in a repository is among it, and the engine's database is dealt with apart. */
export async function holdingsOf(home: string, env: Env, days: number): Promise<Holding[]> {
  const { keepJobs, keepMb, usageDays } = operationsSettings;
  const limits = { days, jobs: keepJobs.read(env), bytes: keepMb.read(env) * MB };
  const engineFiles = engineFolders(home).flatMap(pathsIn);
  const named = (pattern: RegExp, paths: string[]): string[] => paths.filter((path) => pattern.test(basename(path)));
  // What a write that was cut short leaves. One in `active` or `schedules` may hold keys.
  const drafts = [
    ...['', 'active', 'schedules', 'places'].flatMap((name) => pathsIn(join(home, name))),
    ...engineFiles,
  ];
  return [
    ...(await jobHoldings(home, limits)),
    ...aging('archive', pathsIn(join(archiveOf(home), 'jobs'))),
    // An answer outlives its signal, so that a refused signal can never be sent again.
    ...aging('decisions', pathsIn(join(home, 'decisions')), SIGNAL_DAYS + 2),
    ...aging('usage', named(/^[\d-]{10}\.jsonl$/, filesBelow(join(home, 'usage'))), usageDays.read(env)),
    ...aging('logs', named(/\.log$/, engineFiles)),
    ...aging('logs', named(/\.log\.old$/, engineFiles), days),
    ...aging('leftovers', named(/\.\d+\.tmp$/, drafts), 1),
    // Emptying the trash is the last step of every collection.
    ...aging('leftovers', pathsIn(join(home, 'trash'))).map((holding) => ({ ...holding, remove: () => {} })),
  ];
}
