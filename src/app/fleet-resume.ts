import { UserError } from '../core/errors.ts';
import type { Status } from '../core/ideas/lifecycle.ts';
import { memberJobs } from '../fleet/offspring.ts';
import type { Part } from '../fleet/parts.ts';
import type { Job } from '../jobs/job.ts';
import { reopenJob } from '../jobs/registry.ts';
import type { IdeaHistory } from '../ledger/replay.ts';
import { liveRun, pausedRun, runsOf } from '../pipeline/runs.ts';
import { withLock } from '../system/lock.ts';
import type { Context } from './context.ts';
import { atPart, type FleetCase, withFleetCase } from './fleet-case.ts';
import { startTargets } from './fleet-ideas.ts';
import { asItStands, type DecisionResult, type GateOptions, passGate, tryGate } from './gate.ts';
import { accessOf } from './new-job.ts';
import { planOf, type RunPlan } from './plan.ts';
import { cancelPaused, type ResumeOptions, repairRun, resumeIdea } from './resume.ts';

interface Found {
  part: Part;
  member: IdeaHistory;
  /** What sends a repository's verb to this member. */
  at: { fleet: undefined; repo: string; id: string };
}

async function membersOf({ parts }: FleetCase): Promise<Found[]> {
  const found = parts.map(async (part): Promise<Found[]> => {
    const member = await part.member({ adopt: false }).catch(() => undefined);
    return member ? [{ part, member, at: { fleet: undefined, repo: part.root, id: member.idea.idea_id } }] : [];
  });
  return (await Promise.all(found)).flat();
}

export const waitingMembers = async (subject: FleetCase): Promise<Found[]> =>
  (await membersOf(subject)).filter(({ member }) => pausedRun(subject.gate.home, member));

function pausedJob(subject: FleetCase): Job {
  const job = pausedRun(subject.gate.home, subject);
  if (job) return job;
  throw new UserError(`${subject.idea.idea_id} has no run that waits for a person here: it is ${subject.idea.status}.`);
}

/** Lets the fleet's job go on from where its members stand. It resumes none of them. */
export function goOn(subject: FleetCase): Promise<DecisionResult> {
  const { context } = subject;
  const job = pausedJob(subject);
  return withLock(job.path('lock'), async () => {
    const result = await passGate(subject, { signal: 'resume', run: job.id });
    memberJobs(job).reopen();
    reopenJob(job, accessOf(context), () => false);
    await (await context.session()).startJob(job, { replace: true });
    return { ...result, job_id: job.id };
  });
}

/** Resumes the first target that waits for a person, and then goes on with the others. */
export function resumeFleetIdea(context: Context, options: ResumeOptions): Promise<DecisionResult> {
  return withFleetCase(context, options, async (subject) => {
    const live = liveRun(subject.gate.home, subject);
    if (live && !options.guidance && !options.specDigest) return { ...asItStands(subject), job_id: live.id };
    tryGate(subject, { signal: 'resume', run: pausedJob(subject).id });
    const [first] = await waitingMembers(subject);
    if (first) await atPart(first.part, () => resumeIdea(context, { ...options, ...first.at, digest: undefined }));
    else if (options.guidance) throw new UserError('No target waits any more, so nothing would read the guidance.');
    return goOn(subject);
  });
}

export function cancelFleetPaused(context: Context, options: GateOptions): Promise<DecisionResult> {
  const note = options.note?.trim() || 'the paused run was cancelled';
  return withFleetCase(context, { ...options, note }, async (subject) => {
    const job = pausedJob(subject);
    for (const { part, at } of await waitingMembers(subject))
      await atPart(part, () => cancelPaused(context, { ...at, note, actor: subject.actor }));
    return passGate(subject, { signal: 'cancel', run: job.id });
  });
}

const FAILED: Status[] = ['implementation_failed', 'changes_requested'];

/** Takes up the run of the target that failed, and then goes on with the others. */
export function repairFleetRun(context: Context, options: Parameters<typeof repairRun>[1]): Promise<DecisionResult> {
  return withFleetCase(context, options, async (subject) => {
    tryGate(subject, { signal: 'implement' }, { starts: true });
    const failed = (await membersOf(subject)).find(({ member }) =>
      options.runId ? runsOf(member).includes(options.runId) : FAILED.includes(member.idea.status),
    );
    const { idea_id } = subject.idea;
    if (!failed) throw new UserError(`No target has such a run to repair. Use "e3d-pilot ideas implement ${idea_id}".`);
    const { job_id } = await atPart(failed.part, () =>
      repairRun(context, { ...options, ...failed.at, digest: undefined }),
    );
    return startTargets(subject, options, job_id);
  });
}

/** The plan of the target that waits, or else of the last that was begun. */
export function planOfFleetIdea(context: Context, options: GateOptions & { runId?: string }): Promise<RunPlan> {
  return withFleetCase(context, options, async (subject) => {
    const { runId } = options;
    const begun = (await membersOf(subject)).filter(({ member }) =>
      runsOf(member).some((run) => run === (runId ?? run)),
    );
    const found = begun.find(({ member }) => pausedRun(subject.gate.home, member)) ?? begun.at(-1);
    if (!found) throw new UserError(`No target of ${subject.idea.idea_id} has ${runId ? 'that' : 'a'} run.`);
    return atPart(found.part, () => planOf(context, { ...found.at, runId }));
  });
}
