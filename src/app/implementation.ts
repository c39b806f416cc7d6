import { DEFAULT_CEILINGS } from '../core/config.ts';
import { UserError } from '../core/errors.ts';
import { guardSettings } from '../core/guards.ts';
import type { Idea } from '../core/ideas/types.ts';
import { JOB_INPUT } from '../core/job.ts';
import { routingBy } from '../core/plans/routing.ts';
import { type ImplementInput, PIPELINE_REQUEST, type PipelineRequest, WORKSPACE, type Workspace } from '../core/run.ts';
import { pipelineSettings } from '../core/settings.ts';
import { POLICY, type Policy } from '../core/task-graph.ts';
import { oneLine, timestamp } from '../core/text.ts';
import { commitOf, type Repository, requireCommits } from '../git/repository.ts';
import { Job } from '../jobs/job.ts';
import { approvalDigest } from '../ledger/identity.ts';
import type { ImplementResult } from '../pipeline/close.ts';
import { unavailableError } from '../providers/registry.ts';
import { homePath } from '../system/home.ts';
import { chooseSandbox } from '../system/sandbox.ts';
import { baseOf, type Cast, castOf, loadConfig, NO_VERIFY } from './config.ts';
import type { Context } from './context.ts';
import { checkCanStart, newJob } from './new-job.ts';
import { describeWorkspace } from './workspace.ts';

export type { ImplementResult };

const ATTEMPTS = 2;

/** A reviewer that is not installed is skipped by name. Everyone else is needed. */
function reviewersOf({ say }: Context, { drafter, coder, negotiators, reviewers, unavailable }: Cast): string[] {
  const present = reviewers.filter(({ spec }) => !unavailable.has(spec));
  for (const voice of [drafter, coder, ...negotiators, ...(present.length > 0 ? [] : reviewers)]) {
    const problem = unavailable.get(voice.spec);
    if (problem) throw unavailableError(voice, problem);
  }
  for (const [spec, problem] of unavailable) say(`Reviewer "${spec}" is skipped: ${problem}.`);
  return present.map(({ spec }) => spec);
}

/** The commit that the approval names, if it names one. */
async function pinnedBase({ git }: Repository, { implementation, idea_id }: Idea): Promise<string | undefined> {
  const pinned = (implementation.targets[0] as { base_sha?: unknown } | undefined)?.base_sha;
  if (typeof pinned !== 'string') return undefined;
  const commit = await commitOf(git, pinned);
  if (!commit)
    throw new UserError(
      `${idea_id} was approved for commit ${pinned}, which this repository does not have. Fetch it first.`,
    );
  return commit;
}

function feedbackOn({ env }: Context, { status, changes_requested_review, outcomes }: Idea): string | undefined {
  const run =
    status === 'implementation_failed' ? outcomes.findLast(({ targets }) => targets)?.targets?.[0] : undefined;
  const job = /^[\w-]+$/.test(run?.run_id ?? '') ? new Job(homePath(env), run?.run_id as string) : undefined;
  const output = job?.outcome<ImplementResult>()?.result?.failure_output;
  return [changes_requested_review?.reason, run?.failure?.reason, output].filter(Boolean).join('\n\n') || undefined;
}

/** Checks everything that an implementation needs, and fixes its config in a job that waits to be accepted. */
export async function prepareImplementation(
  context: Context,
  repository: Repository,
  idea: Idea,
  actor: string,
): Promise<Job> {
  const { root } = repository;
  const config = loadConfig(root);
  await requireCommits(repository);
  const [cast, base, pinned] = await Promise.all([
    castOf(context, config),
    baseOf(repository, config),
    pinnedBase(repository, idea),
  ]);
  const reviewers = reviewersOf(context, cast);
  const workspace = await describeWorkspace(
    repository,
    config,
    pinned ?? base.sha,
    guardSettings(config, DEFAULT_CEILINGS),
  );
  if (workspace.verify.length === 0) throw new UserError(NO_VERIFY);
  checkCanStart(context, 2 + cast.negotiators.length + reviewers.length);
  const bwrap = await chooseSandbox(context.env, context.say);
  if (config.pr.backend === 'github')
    context.say('pr.backend is "github", but this version only leaves a local branch. Nothing will be pushed.');

  await context.session();
  context.say(`Starting from ${base.branch} at ${workspace.baseSha.slice(0, 12)}.`);
  const { idea_id } = idea;
  const title = idea.title ?? idea_id;
  const id = `impl-${idea_id.slice(5)}-repo-${timestamp().replace(/\D/g, '')}`;
  const job = newJob(context, {
    id,
    kind: 'implement',
    label: oneLine(title, 100),
    summary: `Implement ${idea_id}`,
    repo: root,
    idea_id,
  });
  job.writeJson(WORKSPACE, { ...workspace, bwrap } satisfies Workspace);
  job.writeJson(POLICY, {
    attempts: ATTEMPTS,
    routing: routingBy(() => ({ primary: cast.coder.spec, fallbacks: [] })),
    choices: cast.all
      .filter(({ spec, provider }) => provider.access.includes('edit') && !cast.unavailable.has(spec))
      .map(({ spec }) => spec),
  } satisfies Policy);
  job.writeJson(PIPELINE_REQUEST, {
    ideaId: idea_id,
    digest: approvalDigest(idea),
    actor,
    title,
    summary: idea.summary ?? '',
    feedback: feedbackOn(context, idea),
    baseBranch: base.branch,
    skippedReviewers: [...cast.unavailable.keys()],
    maxPhases: pipelineSettings.maxPhases.read(context.env),
  } satisfies PipelineRequest);
  job.writeJson(JOB_INPUT, {
    job: job.id,
    drafter: cast.drafter.spec,
    negotiators: cast.negotiators.map(({ spec }) => spec),
    reviewers,
    negotiateRounds: pipelineSettings.negotiateRounds.read(context.env),
  } satisfies ImplementInput);
  return job;
}
