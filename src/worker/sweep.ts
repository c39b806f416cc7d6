import { existsSync, statSync } from 'node:fs';
import { closeAutopilot } from '../autopilot/close.ts';
import type { Ending, JobKind } from '../core/job.ts';
import { closeDebate } from '../debates/close.ts';
import { closeDedup, closeDiscovery } from '../discovery/close.ts';
import type { Session } from '../engine/session.ts';
import { closeBatch } from '../fleet/batch.ts';
import { closeFleetImplement, closeFleetMerge } from '../fleet/close.ts';
import { closeJob } from '../jobs/close.ts';
import type { Job } from '../jobs/job.ts';
import { discardJob, isAccepted, isOrphan, liveJobs } from '../jobs/registry.ts';
import { pipelineClosers } from '../pipeline/closers.ts';

const closersFor = (session: Session): Record<JobKind, (job: Job, ending: Ending) => Promise<Ending>> => ({
  debate: closeDebate,
  discovery: closeDiscovery,
  dedup: closeDedup,
  ...pipelineClosers,
  autopilot: closeAutopilot,
  batch: closeBatch,
  hosted: (job, ending) => closeJob(job, ending, async () => ending),
  fleetImplement: (job, ending) => closeFleetImplement(job, ending, (member) => session.cancelJob(member)),
  fleetMerge: closeFleetMerge,
});

/** Time for the command that made a job to start its workflow. */
const STARTING_MS = 2000;
/** How long a job waits for the signal that `--print-signal` printed. */
const UNSENT_MS = 86_400_000;

/** Time for a signal to arrive that a command sent just before it died. */
const IN_THE_POST_MS = 20_000;

/** Each costs the server a request, so many jobs take turns. */
const JOBS_PER_SWEEP = 8;
let turn = 0;

const ageOf = (path: string): number => Date.now() - (statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0);

function isForsaken(job: Job): boolean {
  const age = ageOf(job.accessFile);
  return age > UNSENT_MS || (Math.min(age, process.uptime() * 1000) > IN_THE_POST_MS && isOrphan(job));
}

async function tend(job: Job, session: Session): Promise<void> {
  if (ageOf(job.path('accepted')) < STARTING_MS || (job.record.runs_in && !job.outcome())) return;
  const state = job.outcome() ? 'closed' : await session.workflowState(job.id);
  // It may have been resumed while the server was being asked.
  if (ageOf(job.path('accepted')) < STARTING_MS) return;
  // A hosted order may hold a customer's credits, so only its own workflow may end it.
  if (state === 'closed' && (job.record.kind !== 'hosted' || job.outcome())) {
    await closersFor(session)[job.record.kind](job, { state: 'failed', reason: 'its workflow was terminated' });
  } else if (state !== 'running' && existsSync(job.accessFile)) {
    // The engine's database was lost. Every finished step is stored with the job, so nothing is bought again.
    await session.startJob(job, { replace: state !== 'missing' });
  }
}

/** Sees that each live job has a workflow, or else an ending. Returns how many are live. */
export async function sweepJobs(session: Session, log: (error: unknown) => void): Promise<number> {
  const live: Job[] = [];
  for (const job of liveJobs(session.engine.home)) {
    if (isAccepted(job)) {
      if (existsSync(job.accessFile) && job.access.engine === session.engine.name) live.push(job);
    } else if (isForsaken(job) && existsSync(job.accessFile)) discardJob(job);
  }
  const from = (turn++ % Math.max(1, Math.ceil(live.length / JOBS_PER_SWEEP))) * JOBS_PER_SWEEP;
  for (const job of live.slice(from, from + JOBS_PER_SWEEP)) await tend(job, session).catch(log);
  return live.length;
}
