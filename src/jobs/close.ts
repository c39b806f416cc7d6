import { rmSync } from 'node:fs';
import { rootMessage } from '../core/errors.ts';
import type { Ending } from '../core/job.ts';
import { beginLastExport } from '../provenance/closing.ts';
import { settleRemaining } from '../spend/governor.ts';
import { news } from '../system/news.ts';
import { despiteFullDisk } from '../system/room.ts';
import { groundFlights } from './flights.ts';
import type { Job } from './job.ts';
import { endJob, stopProcesses } from './registry.ts';

export const isClosing = (job: Job): boolean => job.has('closing');

/**
 * The end of every job, however it came about: nothing of it runs on, `conclude` records what it achieved, and its keys
 * are deleted. A job ends even when `conclude` cannot, or it would hold the engine and its client for ever.
 */
export async function closeJob(
  job: Job,
  ending: Ending,
  conclude: () => Promise<Ending & { result?: unknown }>,
): Promise<Ending> {
  if (!job.outcome()) {
    job.write('closing', '');
    const recordEnding = beginLastExport(job);
    await groundFlights(job.id);
    await stopProcesses(job);
    settleRemaining(job);
    const { result, ...end } = await despiteFullDisk(conclude).catch((error): Ending & { result?: unknown } => {
      return {
        state: 'failed',
        reason: [ending.reason, `Its result could not be recorded: ${rootMessage(error)}`].join(' ').trim(),
      };
    });
    await recordEnding(end, result);
    news.emit('ending', job, end);
    endJob(job, end, result);
  }
  rmSync(job.accessFile, { force: true });
  const { state, reason } = job.outcome() ?? ending;
  // This enters workflow history, and the stored reason may quote reviewers.
  return { state, reason: ending.reason ?? (state === 'failed' ? reason : undefined) };
}
