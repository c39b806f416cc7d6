import { UserError } from '../core/errors.ts';
import { shortSha } from '../core/ideas/pull.ts';
import { isBefore, nameOfStage, STAGE_NAMES, stageNamed } from '../core/run.ts';
import { openForge } from '../forge/open.ts';
import { changedPaths } from '../git/ancestry.ts';
import type { Job } from '../jobs/job.ts';
import { nextStep } from '../pipeline/gates/ruling.ts';
import { publicationOf } from '../pipeline/publish.ts';
import { recordOf, requestOf } from '../pipeline/request.ts';
import { currentRun, jobOfRun, liveRun, pausedRun, runsOf } from '../pipeline/runs.ts';
import { withLock } from '../system/lock.ts';
import type { Context } from './context.ts';
import { asItStands, type Case, type DecisionResult, type GateOptions, openCase, passGate, tryGate } from './gate.ts';
import type { RunOptions } from './implementation.ts';
import { specDigestOf } from './plan.ts';
import { oneOf } from './repository.ts';
import { takeUp } from './take-up.ts';

type Options = Omit<GateOptions, 'printSignal' | 'note'> & RunOptions;

export interface ResumeOptions extends Options {
  /** Shown to the drafter and the reviewers from here on. */
  guidance?: string;
  /** The digest of the spec that the person saw. */
  specDigest?: string;
  /** Go on from the commit that the run began at, although the base branch has moved. */
  keepBase?: boolean;
}

/** One command at a time changes a run that is at rest, and sees the ledger as the last one left it. */
async function withRun<Result>(
  context: Context,
  options: GateOptions,
  find: (subject: Case) => Job,
  work: (subject: Case, job: Job) => Promise<Result>,
): Promise<Result> {
  const job = find(await openCase(context, options));
  return withLock(job.path('lock'), async () => work(await openCase(context, options), job), { timeoutMs: 120_000 });
}

function noWaitingRun({ idea: { idea_id, status }, events }: Case): never {
  const failed = status === 'implementation_failed' && runsOf({ events }).length > 0;
  throw new UserError(
    `${idea_id} has no run that waits for a person here: it is ${status}.${failed ? ` Go on with its failed run by "e3d-pilot ideas repair-run ${idea_id}".` : ''}`,
  );
}

/** Commits that touch only our own folder are no change to what the plan was made for. */
async function requireSameBase({ repository, context, idea }: Case, job: Job): Promise<void> {
  const { baseBranch, baseTip, revision, pr } = requestOf(job);
  const forge = await openForge(repository, context.env, revision?.pull.publish_backend ?? pr.backend);
  const branch = revision?.pull.branch ?? baseBranch;
  const tip = (await forge.tip(branch)) ?? baseTip;
  if (
    tip === baseTip ||
    (await changedPaths(repository.git, baseTip, tip)).every((path) => /^\.e3d-pilot[^/]*\//.test(path))
  )
    return;
  throw new UserError(
    `${branch} has moved from ${shortSha(baseTip)} to ${shortSha(tip)} since the run began. Pass --keep-base to go on from the old commit, or start again after "e3d-pilot ideas cancel-paused ${idea.idea_id}".`,
  );
}

/** Goes on with the run that waits for a person. Nothing that it has finished is done again. */
export function resumeIdea(context: Context, options: ResumeOptions): Promise<DecisionResult> {
  const find = (subject: Case): Job => jobOfRun(subject.gate.home, currentRun(subject)) ?? noWaitingRun(subject);
  return withRun(context, { ...options, note: options.guidance }, find, async (subject, job) => {
    if (liveRun(subject.gate.home, subject) && !subject.note && !options.specDigest) {
      context.say(`${job.id} is already running.`);
      return { ...asItStands(subject), job_id: job.id };
    }
    if (currentRun(subject) !== job.id || !job.outcome()) noWaitingRun(subject);
    tryGate(subject, { signal: 'resume', run: job.id });
    const { stage, waitsFor } = recordOf(job);
    if (options.specDigest !== undefined && options.specDigest !== specDigestOf(job))
      throw new UserError(
        `The spec is not what you saw. Read it again with "e3d-pilot ideas plan ${subject.idea.idea_id}".`,
      );
    if (subject.note && stage === 'publish')
      throw new UserError(
        'Only publishing is left, so no model would read the guidance. Resume, then use "request-changes".',
      );
    if (waitsFor === 'go-ahead' && !options.keepBase) await requireSameBase(subject, job);
    return takeUp(subject, job, stage, options);
  });
}

/** Takes a failed run up again at a stage that it had reached. What stopped it there must be passed anew. */
export function repairRun(
  context: Context,
  options: Options & { runId?: string; fromStage?: string },
): Promise<DecisionResult> {
  const name = oneOf('stage', options.fromStage ?? 'publish', STAGE_NAMES);
  const find = (subject: Case): Job => {
    const runs = runsOf(subject);
    const run = options.runId ?? runs.at(-1);
    const job = jobOfRun(
      subject.gate.home,
      runs.find((known) => known === run),
    );
    if (job) return job;
    const { idea_id, status } = subject.idea;
    throw new UserError(
      `${idea_id} has no run${run ? ` "${run}"` : ''} in this home folder. It is ${status}. ${nextStep(subject.idea)}`,
    );
  };
  return withRun(context, options, find, (subject, job) => {
    const { idea_id } = subject.idea;
    if (pausedRun(subject.gate.home, subject))
      throw new UserError(`${idea_id} has a run that waits for you. Go on with "e3d-pilot ideas resume ${idea_id}".`);
    const stayedLocal = name === 'publish' && publicationOf(job)?.attention;
    if (job.outcome()?.state === 'succeeded' && !stayedLocal)
      throw new UserError(`${job.id} did not fail, so there is nothing to repair.`);
    tryGate(subject, { signal: 'resume', run: job.id });
    const { stage } = recordOf(job);
    if (isBefore(stage, stageNamed(name))) {
      throw new UserError(
        `${job.id} was stopped at ${nameOfStage(stage)}, so it cannot go on from ${name}. Use --from-stage ${nameOfStage(stage)}.`,
      );
    }
    return takeUp(subject, job, stageNamed(name), options);
  });
}

/** Ends the run that waits for a person, so that the idea can be implemented afresh. */
export function cancelPaused(context: Context, options: GateOptions): Promise<DecisionResult & { run_id: string }> {
  const find = (subject: Case): Job => pausedRun(subject.gate.home, subject) ?? noWaitingRun(subject);
  const note = options.note?.trim() || 'the paused run was cancelled';
  return withRun(context, { ...options, note }, find, async (subject, job) => ({
    ...(await passGate(subject, { signal: 'cancel', run: job.id })),
    run_id: job.id,
  }));
}
