import { Job } from '../jobs/job.ts';
import { isAccepted, liveJobs } from '../jobs/registry.ts';
import type { IdeaHistory } from '../ledger/replay.ts';

const STARTS = ['implementation_started', 'implementation_retry_approved', 'follow_up_started'];

/** Every run that the ledger has for the idea, by when it was last started. */
export function runsOf({ events }: Pick<IdeaHistory, 'events'>): string[] {
  return events.flatMap(({ event, run_id = '' }) =>
    STARTS.includes(event) && /^[\w-]+$/.test(run_id) ? [run_id] : [],
  );
}

/** The run that the idea is being implemented by, as the ledger has it. */
export function currentRun({ idea, events }: Pick<IdeaHistory, 'idea' | 'events'>): string | undefined {
  const started = events.findLast(({ event }) => STARTS.includes(event));
  return started && idea.status === 'implementing' ? runsOf({ events: [started] })[0] : undefined;
}

/** A run's job, if it was started from this home. */
export function jobOfRun(home: string, run: string | undefined): Job | undefined {
  const job = run ? new Job(home, run) : undefined;
  return job && isAccepted(job) ? job : undefined;
}

/** The current run's job, if it is going on. */
export function liveRun(home: string, history: IdeaHistory): Job | undefined {
  const job = jobOfRun(home, currentRun(history));
  return job?.outcome() ? undefined : job;
}

/** The same, if it waits for a person. */
export function pausedRun(home: string, history: Pick<IdeaHistory, 'idea' | 'events'>): Job | undefined {
  const job = jobOfRun(home, currentRun(history));
  return job?.outcome()?.state === 'paused' ? job : undefined;
}

export function liveMerge(home: string, ideaId: string): Job | undefined {
  return liveJobs(home).find(
    (job) => job.id.startsWith(`merge-${ideaId.slice(5)}-`) && isAccepted(job) && !job.outcome(),
  );
}
