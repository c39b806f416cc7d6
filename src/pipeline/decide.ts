import { join } from 'node:path';
import * as z from 'zod';
import { UserError } from '../core/errors.ts';
import { DECISIONS, type Decision, type DecisionAnswer, type IdeaAddress } from '../core/ideas/decision.ts';
import { isSettled } from '../core/ideas/lifecycle.ts';
import type { PullTarget } from '../core/ideas/pull.ts';
import { JOB_INPUT, type JobInput } from '../core/job.ts';
import { LIMITS } from '../core/limits.ts';
import { PIPELINE_REQUEST, type PipelineJobKind, type PipelineRequest } from '../core/run.ts';
import { validate } from '../core/validate.ts';
import { Job } from '../jobs/job.ts';
import { acceptJob, discardJob, isAccepted, liveJobs } from '../jobs/registry.ts';
import { Ledger } from '../ledger/ledger.ts';
import { readJsonIfPresent, writeWhole } from '../system/files.ts';
import type { Signer } from '../system/signer.ts';
import type { ImplementResult } from './close.ts';
import { eventsFor } from './gate.ts';
import { rememberDecision } from './memory.ts';
import { showFiles } from './run-files.ts';

const name = z.string().regex(/^[\w-]{8,100}$/);
const decisionSchema = z.object({
  signal: z.enum(DECISIONS),
  request_id: name,
  expires_at: z.number(),
  actor: z.string().min(1).max(200),
  digest: z.string(),
  note: z.string().max(LIMITS.noteChars).optional(),
  job: name.optional(),
  run: name.optional(),
  pull: z.custom<PullTarget>().optional(),
  pulls: z.array(z.custom<PullTarget>()).optional(),
  pins: z.array(z.object({ path: z.string(), base_sha: z.string(), base_branch: z.string() })).optional(),
  seen: z.string().optional(),
  approves: z.boolean().optional(),
  unvouched: z.boolean().optional(),
  causes: z.array(z.string()).optional(),
});

function markCancelled(job: Job): void {
  const outcome = job.outcome<ImplementResult>();
  const result = { ...outcome?.result, status: 'failed', waiting: undefined };
  job.writeJson('outcome.json', { ...outcome, state: 'cancelled', reason: undefined, result });
  if (job.record.kind === 'implement') showFiles(job, { 'paused-before.txt': undefined });
}

async function carryOut(
  home: string,
  signer: Signer,
  { repo, ideaId, kind }: IdeaAddress,
  decision: Decision,
): Promise<DecisionAnswer> {
  const job = decision.job ? new Job(home, decision.job) : undefined;
  try {
    const request = job?.find<PipelineRequest>(PIPELINE_REQUEST);
    if (job && (request?.ideaId !== ideaId || request.digest !== decision.digest || job.outcome())) {
      throw new UserError('The job that this signal names has expired. Run the command again.');
    }
    let changed = false;
    const { idea, events } = await new Ledger(repo, kind).append(ideaId, (history) => {
      const events = history ? eventsFor(decision, history, { repo, kind, home, signer }) : [];
      changed = events.length > 0;
      return events;
    });
    if (job) acceptJob(job);
    if (changed) rememberDecision({ home, repo }, events);
    if (decision.signal === 'cancel') markCancelled(new Job(home, decision.run as string));
    // Jobs that wait for a printed signal hold the keys of the shell that printed it.
    if (isSettled(idea.status))
      for (const unsent of liveJobs(home))
        if (!isAccepted(unsent) && unsent.record.idea_id === ideaId) discardJob(unsent);
    const start = job && { kind: job.record.kind as PipelineJobKind, input: job.readJson<JobInput>(JOB_INPUT) };
    return { accepted: true, status: idea.status, changed, start };
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    if (job && !isAccepted(job)) discardJob(job);
    return { accepted: false, reason: error.message };
  }
}

/** Answers a request once and for good, so that a signal which was refused cannot be sent again when it would pass. */
export async function decide(
  home: string,
  signer: Signer,
  address: IdeaAddress,
  signal: Decision,
): Promise<DecisionAnswer> {
  const decision = validate(decisionSchema, signal, 'The signal');
  if (decision.expires_at < Date.now())
    return { accepted: false, reason: 'This signal has expired. Run the command again.' };
  const file = join(home, 'decisions', `${decision.request_id}.json`);
  const answer = readJsonIfPresent<DecisionAnswer>(file) ?? (await carryOut(home, signer, address, decision));
  writeWhole(file, JSON.stringify(answer));
  return answer;
}
