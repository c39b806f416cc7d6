import { rootMessage } from '../core/errors.ts';
import type { Ending } from '../core/job.ts';
import type { Job } from '../jobs/job.ts';
import { addToIdea, addToJob, hasHistory } from './history-file.ts';
import { endingEntries, jobEntry, workEntries } from './job-entries.ts';

let exportWorkflows: ((job: Job) => Promise<void>) | undefined;

/** The worker lends its exporter, so that a job's history is whole by the time that its client hears of the end. */
export function lendExporter(exporter: (job: Job) => Promise<void>): void {
  exportWorkflows = exporter;
}

/** Starts to export the job's workflows, and returns the step that adds its ending. Trouble here never fails the job. */
export function beginLastExport(job: Job): (ending: Ending, result: unknown) => Promise<void> {
  const log = (error: unknown): void => console.error(`The history of ${job.id} is incomplete: ${rootMessage(error)}`);
  const exported = exportWorkflows?.(job).catch(log);
  return async (ending, result) => {
    await exported;
    try {
      if (!hasHistory(job.record)) return;
      addToJob(job, [...workEntries(job), ...endingEntries(job, ending, result)]);
      const { repo, idea_id: ideaId } = job.record;
      if (repo && ideaId) addToIdea({ repo, ideaId }, [jobEntry(job)]);
    } catch (error) {
      log(error);
    }
  };
}
