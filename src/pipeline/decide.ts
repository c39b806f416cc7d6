import { join } from 'node:path';
import * as z from 'zod';
import { UserError } from '../core/errors.ts';
import { DECISIONS, type Decision, type DecisionAnswer, type IdeaAddress } from '../core/ideas/decision.ts';
import { isSettled } from '../core/ideas/lifecycle.ts';
import { JOB_INPUT } from '../core/job.ts';
import { LIMITS } from '../core/limits.ts';
import { PIPELINE_REQUEST, type PipelineRequest } from '../core/run.ts';
import { validate } from '../core/validate.ts';
import { Job } from '../jobs/job.ts';
import { acceptJob, discardJob, isAccepted, liveJobs } from '../jobs/registry.ts';
import { Ledger } from '../ledger/ledger.ts';
import { readJsonIfPresent, writeWhole } from '../system/files.ts';
import type { Signer } from '../system/signer.ts';
import { eventsFor } from './gate.ts';

const name = z.string().regex(/^[\w-]{8,100}$/);
const decisionSchema = z.object({
  signal: z.enum(DECISIONS),
  request_id: name,
  actor: z.string().min(1).max(200),
  digest: z.string(),
  note: z.string().max(LIMITS.noteChars).optional(),
  job: name.optional(),
});

async function carryOut(
  home: string,
  signer: Signer,
  { repo, ideaId }: IdeaAddress,
  decision: Decision,
): Promise<DecisionAnswer> {
  const job = decision.job ? new Job(home, decision.job) : undefined;
  try {
    const request = job?.find<PipelineRequest>(PIPELINE_REQUEST);
    if (job && (request?.ideaId !== ideaId || request.digest !== decision.digest || job.outcome())) {
      throw new UserError('The job that this signal names has expired. Run the command again.');
    }
    let changed = false;
    const { idea } = await new Ledger(repo).append(ideaId, (history) => {
      const events = history ? eventsFor(decision, history, { repo, home, signer }) : [];
      changed = events.length > 0;
      return events;
    });
    if (job) acceptJob(job);
    // Jobs that wait for a printed signal hold the keys of the shell that printed it.
    if (isSettled(idea.status))
      for (const unsent of liveJobs(home))
        if (!isAccepted(unsent) && unsent.record.idea_id === ideaId) discardJob(unsent);
    return { accepted: true, status: idea.status, changed, start: job?.readJson(JOB_INPUT) };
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
  const file = join(home, 'decisions', `${decision.request_id}.json`);
  const answer = readJsonIfPresent<DecisionAnswer>(file) ?? (await carryOut(home, signer, address, decision));
  writeWhole(file, JSON.stringify(answer));
  return answer;
}
