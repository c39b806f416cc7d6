import { UserError } from '../core/errors.ts';
import { approvedPulls, type FleetRequest, firstDrift, type TargetRecord } from '../core/fleet/ideas.ts';
import { drift, type Observation, openRequests, type PullTarget } from '../core/ideas/pull.ts';
import { STALE, targetRef } from '../fleet/close.ts';
import { MERGEABLE } from '../fleet/gates.ts';
import { fleetRequestOf, subjectOf } from '../fleet/jobs.ts';
import { memberJobs } from '../fleet/offspring.ts';
import { mergeOf, type Part } from '../fleet/parts.ts';
import { conflicting } from '../forge/refusals.ts';
import { trialMerges } from '../git/ancestry.ts';
import type { Job } from '../jobs/job.ts';
import { ledgerOf } from '../jobs/workspace.ts';
import { newEvent } from '../ledger/identity.ts';
import { requireUnpaused } from '../ledger/layout.ts';
import { liveMerge } from '../pipeline/runs.ts';
import type { Context } from './context.ts';
import { decideIdea } from './decisions.ts';
import { atPart } from './fleet-case.ts';
import { attachJob } from './jobs.ts';
import { approveMerge, type MergeResult, mergeIdea } from './merge.ts';
import { syncIdeas } from './sync.ts';

type Approved = NonNullable<FleetRequest['approved']>;

const approvalOf = (job: Job): Approved => fleetRequestOf(job).approved as Approved;
const approvedAt = (job: Job, { repo }: Part) => approvalOf(job).pulls.find((pull) => pull.repo === repo) as PullTarget;

/** Runs `work` on each target, and notes a failure against it. Throws the first, once all have ended. */
async function onTargets(job: Job, indexes: number[] | undefined, work: (part: Part) => Promise<void>): Promise<void> {
  const { idea, parts } = await subjectOf(job);
  if (!MERGEABLE.includes(idea.status) || firstDrift(approvedPulls(idea), approvalOf(job).pulls))
    throw new UserError(`The ledger no longer holds the merge approval of ${idea.idea_id}.`);
  const attempts = parts.map(async (part, index) => {
    if (indexes && !indexes.includes(index)) return;
    await atPart(part, () => work(part)).catch((error) => {
      error.message = job.redact(error.message);
      const failure = { stage: 'merge', reason: error.message };
      if (error instanceof UserError) job.writeJson(targetRef(index), { failure } satisfies TargetRecord);
      throw error;
    });
  });
  for (const attempt of await Promise.allSettled(attempts)) if (attempt.status === 'rejected') throw attempt.reason;
}

function spend(job: Job, observation: Observation, problem: string): never {
  job.writeJson(STALE, [...(job.find<Observation[]>(STALE) ?? []), observation]);
  throw new UserError(
    `its pull request is not as it was approved, since ${problem}. Review it, and approve the merge again.`,
  );
}

/** Throws unless the target is merged, or can be merged as it was approved. Returns whether that is still to do. */
async function check(context: Context, job: Job, part: Part): Promise<boolean> {
  const { member, pull: known } = await part.published();
  if (mergeOf(member.idea)) return false;
  const { repository, forge, pull, observation } = await part.sight(known);
  if (pull.state === 'merged') {
    await syncIdeas(context, { repo: part.root, id: member.idea.idea_id });
    return false;
  }
  const problem =
    drift(approvedAt(job, part), observation) ||
    (pull.state === 'closed' && 'it has been closed') ||
    (pull.draft && 'it is a draft') ||
    (openRequests(member.events).some(({ timestamp }) => timestamp > approvalOf(job).at) &&
      'changes have been requested');
  if (problem) spend(job, observation, problem);
  if (member.idea.status === 'implementing')
    throw new UserError('a run is working on its pull request. Wait for that.');
  requireUnpaused(part.root);
  const [tip] = await Promise.all([forge.tip(pull.base), forge.fetchHead(pull)]);
  const [trial] = await trialMerges(repository.git, pull.headSha, tip ? [tip] : []);
  if (trial?.conflicts.length) throw conflicting(pull, trial.conflicts);
  return true;
}

/** Looks at every target before any is merged. */
export const checkTargets = (context: Context, job: Job): Promise<void> =>
  onTargets(job, undefined, async (part) => void (await check(context, job, part)));

/** Takes the member through its own merge gate, at the head that the fleet's approval names. */
async function merge(context: Context, job: Job, part: Part): Promise<void> {
  const { ideaId, actor } = fleetRequestOf(job);
  const { member } = await part.published();
  const at = { repo: part.root, id: member.idea.idea_id, actor };
  const approved = approvedAt(job, part);
  const fail = async (reason: string): Promise<never> => {
    const { member: after, observation } = await part.look();
    // Otherwise it would outlive the fleet's approval, if that were taken back.
    if (after.idea.status === 'approved_for_merge')
      await decideIdea(context, 'revoke', { ...at, note: `${ideaId} was not merged` });
    const moved = drift(approved, observation);
    if (moved) spend(job, observation, moved);
    throw new UserError(reason);
  };
  const begin = async (): Promise<string> => {
    const note = `approved as a part of ${ideaId}`;
    const seen = { ...at, headSha: approved.head_sha, base: approved.base_branch };
    await approveMerge(context, { ...seen, actor: approvalOf(job).actor, note });
    return (await mergeIdea(context, seen)).job_id as string;
  };
  const live = liveMerge(job.home, at.id);
  if (live) memberJobs(job).note(live);
  else if (!(await check(context, job, part))) return;
  const refused = (error: unknown): Promise<never> =>
    error instanceof UserError ? fail(error.message) : Promise.reject(error);
  const id = live ? live.id : await begin().catch(refused);
  const { state, reason, result } = await attachJob<MergeResult>(context, id);
  if (state !== 'succeeded') return fail(reason ?? 'its merge was cancelled.');
  const targets = [{ ...approved, status: 'merged', merge_sha: result?.merge_sha }];
  const outcome = { type: 'merge', idea_id: ideaId, status: 'succeeded', targets };
  const event = newEvent({ idea_id: ideaId, event: 'merge_target_merged', actor, outcome }, `${job.id} ${part.repo}`);
  await ledgerOf(job).append(ideaId, () => [event]);
}

export const mergeTarget = (context: Context, job: Job, index: number): Promise<void> =>
  onTargets(job, [index], (part) => merge(context, job, part));
