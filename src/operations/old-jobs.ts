import { copyFileSync, existsSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { WORKSPACE, type Workspace } from '../core/run.ts';
import { leasesOf } from '../executor/worktrees.ts';
import { gitIn } from '../git/git.ts';
import { Worktree } from '../git/worktree.ts';
import { catalogOf } from '../jobs/catalog.ts';
import { Job } from '../jobs/job.ts';
import { acceptJob, archiveOf } from '../jobs/registry.ts';
import { worktreePath } from '../jobs/workspace.ts';
import { addToJob, HISTORY } from '../provenance/history-file.ts';
import { namesIn } from '../system/files.ts';
import { moveToTrash } from '../system/trash.ts';
import { footprintOf } from './footprint.ts';
import type { Holding } from './holdings.ts';
import { needsIn } from './needs.ts';

export interface JobLimits {
  days: number;
  jobs: number;
  bytes: number;
}

export const DAY_MS = 86_400_000;
/** Someone may be reading a result, or making a job. So no limit on count or size takes anything newer. */
const RECENT_MS = 3_600_000;

/** `why` and `stats` read the history in the repository. That of a job without one goes to the archive. */
function keepHistory(job: Job): void {
  const { record } = job;
  if (!job.has(HISTORY)) return;
  // This writes the run folder's copy again if `git clean` has taken it.
  addToJob(job, []);
  if (record.repo && existsSync(record.repo)) return;
  const archived = new Job(archiveOf(job.home), job.id);
  archived.writeJson('job.json', { ...record, label: record.summary });
  copyFileSync(job.path(HISTORY), archived.path(HISTORY));
  acceptJob(archived);
}

/** Removes the folder of a job that has ended. */
export function removeJob(job: Job): void {
  keepHistory(job);
  moveToTrash(job.home, job.path());
}

function removeWorktrees(job: Job): void {
  const { repo: root, gitDir } = job.readJson<Workspace>(WORKSPACE);
  for (const name of namesIn(worktreePath(job)))
    new Worktree({ root, gitDir, git: gitIn(root, {}) }, worktreePath(job, name), {}).unregister();
  moveToTrash(job.home, worktreePath(job));
}

/** A job removes its own worktrees. Any that are left could not be saved, or were cut off by a crash. */
function leftWorktrees(job: Job, need: string | undefined): Holding {
  const path = worktreePath(job);
  const { bytes, changedAt } = footprintOf(path);
  const endedAt = statSync(job.path('outcome.json'), { throwIfNoEntry: false })?.mtimeMs ?? 0;
  const isSaved = (): boolean =>
    job.has(WORKSPACE) && changedAt <= endedAt && !Object.values(leasesOf(job)).some(({ unsaved }) => unsaved);
  const kept = need ?? (isSaved() ? undefined : 'it may hold unsaved edits');
  return { part: 'worktrees', path, bytes, kept, remove: kept ? undefined : () => removeWorktrees(job) };
}

/** Every job's folder and worktrees, and which of them can go. */
export async function jobHoldings(home: string, limits: JobLimits): Promise<Holding[]> {
  const ids = namesIn(join(home, 'jobs'));
  const finishedAt = ({ finished_at }: { finished_at: string | null }): number => Date.parse(finished_at ?? '') || 0;
  const catalog = catalogOf(home).sort((one, other) => finishedAt(other) - finishedAt(one));
  const whyNeeded = needsIn(home, catalog);
  const trees = new Set(namesIn(join(home, 'worktrees')));
  const holdings: Holding[] = [];
  const newer = { jobs: 0, bytes: 0 };

  for (const summary of catalog) {
    const job = new Job(home, summary.id);
    const need = await whyNeeded(summary).catch(() => 'its files cannot be read');
    const worktrees = trees.delete(job.id) ? leftWorktrees(job, need) : undefined;
    const kept = need ?? (worktrees?.kept && 'its worktrees may hold unsaved edits');
    const { bytes } = footprintOf(job.path());
    if (!kept) Object.assign(newer, { jobs: newer.jobs + 1, bytes: newer.bytes + bytes });
    const age = Date.now() - finishedAt(summary);
    const crowded = age > RECENT_MS && (newer.jobs > limits.jobs || newer.bytes > limits.bytes);
    const remove = (): void => {
      // It may have been taken up again since it was looked at.
      if (job.outcome()?.finished_at !== summary.finished_at) return;
      removeJob(job);
    };
    const goes = !kept && (age >= limits.days * DAY_MS || crowded);
    holdings.push(...(worktrees ? [worktrees] : []), {
      part: 'jobs',
      path: job.path(),
      bytes,
      kept,
      remove: goes ? remove : undefined,
    });
  }

  for (const id of trees) holdings.push(leftWorktrees(new Job(home, id), undefined));

  // A command that was killed while it prepared a job leaves a folder that no list shows.
  const listed = new Set(catalog.map(({ id }) => id));
  for (const job of ids.filter((id) => !listed.has(id)).map((id) => new Job(home, id))) {
    const { bytes, changedAt } = footprintOf(job.path());
    const goes = Date.now() - changedAt > limits.days * DAY_MS + RECENT_MS && !existsSync(job.accessFile);
    const remove = (): void => moveToTrash(home, job.path());
    holdings.push({ part: 'jobs', path: job.path(), bytes, remove: goes ? remove : undefined });
  }
  return holdings;
}
