import { watch } from 'node:fs';
import { type JobOutcome, type Progress, RESUMED } from '../core/job.ts';
import { jsonLines, lineReader } from '../system/line-reader.ts';
import { diskFull, hasRoom } from '../system/room.ts';
import type { Job } from './job.ts';

export interface Following {
  onProgress?(progress: Progress): void;
  /** Stops following. It does nothing to the job. */
  signal?: AbortSignal;
}

const CHECK_MS = 1000;

/** Reports a job's progress from its beginning until it ends. `everySecond` is the caller's chance to keep the engine up. */
export async function followJob<Result>(
  job: Job,
  { onProgress, signal }: Following,
  everySecond: () => Promise<unknown>,
): Promise<JobOutcome<Result>> {
  const newLines = lineReader(job.path('progress.jsonl'));
  let wake = (): void => {};
  const nudge = (): void => wake();
  let pollMs = CHECK_MS;
  let wasFull = false;
  let watcher: ReturnType<typeof watch> | undefined;
  try {
    watcher = watch(
      job.path(),
      (_, name) => (name === 'outcome.json' || (onProgress && name === 'progress.jsonl')) && nudge(),
    );
  } catch {
    // The machine is out of file watchers, which many commands at once can cause.
    pollMs = 50;
  }
  signal?.addEventListener('abort', nudge);
  try {
    for (let checked = performance.now(); ; ) {
      signal?.throwIfAborted();
      const outcome = job.outcome<Result>();
      const news = onProgress ? jsonLines<Progress>(newLines()) : [];
      const from = Math.max(
        0,
        news.findLastIndex(({ key }) => key === RESUMED),
      );
      for (const progress of news.slice(from)) onProgress?.(progress);
      if (outcome) return outcome;
      if (performance.now() - checked >= CHECK_MS) {
        const full = !hasRoom(job.home);
        if (full && !wasFull)
          onProgress?.({
            at: Date.now(),
            type: 'note',
            key: 'disk',
            text: 'The job waits',
            detail: diskFull(job.home),
          });
        wasFull = full;
        if (!full) await everySecond();
        checked = performance.now();
        continue;
      }
      await new Promise<void>((resolve) => {
        const timer = setTimeout(resolve, pollMs);
        wake = () => {
          clearTimeout(timer);
          resolve();
        };
      });
    }
  } finally {
    watcher?.close();
    signal?.removeEventListener('abort', nudge);
  }
}
