import { type Config, DEFAULT_CEILINGS } from '../core/config.ts';
import { UserError } from '../core/errors.ts';
import { guardSettings } from '../core/guards.ts';
import { openRequests, pullIn, shortSha } from '../core/ideas/pull.ts';
import type { Idea, LedgerEvent } from '../core/ideas/types.ts';
import { JOB_INPUT } from '../core/job.ts';
import {
  type ImplementInput,
  newRecord,
  PIPELINE_REQUEST,
  type PipelineRequest,
  RUN_RECORD,
  type RunRecord,
  STAGE_NAMES,
  type Stage,
  stageNamed,
  WORKSPACE,
  type Workspace,
} from '../core/run.ts';
import { pipelineSettings } from '../core/settings.ts';
import { POLICY } from '../core/task-graph.ts';
import { idStamp, oneLine } from '../core/text.ts';
import { openForge } from '../forge/open.ts';
import { commitOf, type Repository, requireCommits } from '../git/repository.ts';
import type { Job } from '../jobs/job.ts';
import { issueOf } from '../ledger/identity.ts';
import type { ImplementResult } from '../pipeline/close.ts';
import { jobOfRun, runsOf } from '../pipeline/runs.ts';
import { chooseSandbox } from '../system/sandbox.ts';
import { baseOf, loadConfig } from './config.ts';
import { checkDayHasRoom, crewOf } from './crew.ts';
import type { Case } from './gate.ts';
import { checkCanStart, newJob, redact } from './new-job.ts';
import { oneOf } from './repository.ts';
import { revisionOf, specOnBranch } from './revision.ts';
import { describeWorkspace, verifyCommands } from './workspace.ts';

export type { ImplementResult };

export interface RunOptions {
  /** negotiate, execute, review or publish. */
  stopBefore?: string;
  /** Write the run's files to the folder of the discovery run too. */
  mirror?: boolean;
  background?: PipelineRequest['background'];
}

export const stopBeforeOf = ({ stopBefore }: RunOptions): Stage | undefined =>
  stopBefore === undefined ? undefined : stageNamed(oneOf('stage to stop before', stopBefore, STAGE_NAMES.slice(1)));

/** A run that began with a forge must not fall back to a local branch because a later shell lacks the token. */
export const keepingForge = (pr: Config['pr'], backend: Config['pr']['backend']): Config['pr'] =>
  pr.backend === 'auto' && backend !== 'local' ? { ...pr, backend } : pr;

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

/** Why the ledger says that the last try failed, if it did. */
export function lastFailureOf({ outcomes }: Idea): string | undefined {
  const last = outcomes.findLast(({ type }) => type === 'implementation');
  const reason = last?.status === 'failed' && (last.targets?.[0]?.failure?.reason ?? last.failure_reason);
  return reason ? String(reason) : undefined;
}

const requestsIn = (events: LedgerEvent[]): string[] => openRequests(events).flatMap(({ note }) => note ?? []);

/** What people have asked for, and what went wrong the last time. */
function feedbackOn({ idea, events, gate }: Case): string | undefined {
  const failure = lastFailureOf(idea);
  const output = jobOfRun(gate.home, runsOf({ events }).at(-1))?.outcome<ImplementResult>()?.result?.failure_output;
  const asked = requestsIn(events);
  const before = failure && asked.length > 0 ? `An earlier try at this failed: ${failure}` : failure;
  return [...asked, before, output].filter(Boolean).join('\n\n') || undefined;
}

/** Where the run's work begins: at the head of the idea's pull request if it has one, or else at the base branch's tip. */
async function startOf(subject: Case, config: Config, causes: string[] | undefined) {
  const { context, repository, events } = subject;
  const known = pullIn(events);
  const [forge] = await Promise.all([
    openForge(repository, context.env, known?.publish_backend ?? config.pr.backend),
    requireCommits(repository),
  ]);
  if (!known) return { forge, base: await baseOf(repository, config, forge) };
  const revision = { ...(await revisionOf(subject, forge, known)), causes, requests: requestsIn(events) };
  return { forge, revision, base: { branch: revision.pull.base_branch, sha: revision.pull.head_sha } };
}

/** Checks everything that an implementation needs, and fixes its config in a job that waits to be accepted. */
export async function prepareImplementation(
  subject: Case,
  options: RunOptions,
  followUp?: { feedback: string; causes: string[] },
): Promise<Job> {
  const { context, repository, idea, actor, digest } = subject;
  const { env, say } = context;
  const config = loadConfig(repository.root);
  const [crew, { forge, revision, base }, pinned] = await Promise.all([
    crewOf(context, config),
    startOf(subject, config, followUp?.causes),
    pinnedBase(repository, idea),
  ]);
  const baseSha = (revision ? undefined : pinned) ?? base.sha;
  const workspace = await describeWorkspace(repository, config, baseSha, guardSettings(config, DEFAULT_CEILINGS));
  const verify = await verifyCommands(context, repository, config, workspace);
  const { negotiators, reviewers } = crew.panel;
  checkCanStart(context, 1 + reviewers.length + (revision ? 0 : 1 + negotiators.length));
  await checkDayHasRoom(context, config);
  const [bwrap, spec] = await Promise.all([
    chooseSandbox(env, say),
    revision && specOnBranch(subject, baseSha),
    context.session(),
  ]);
  if (forge.attention) say(forge.attention);

  say(`Starting from ${revision?.pull.branch ?? base.branch} at ${shortSha(baseSha)}.`);
  const { idea_id } = idea;
  const title = idea.title ?? idea_id;
  const job = newJob(context, {
    id: `impl-${idea_id.slice(5)}-repo-${idStamp()}`,
    kind: 'implement',
    label: oneLine(title, 100),
    summary: `Implement ${idea_id}`,
    repo: repository.root,
    idea_id,
  });
  job.writeJson(WORKSPACE, { ...workspace, verify, bwrap } satisfies Workspace);
  job.writeJson(POLICY, crew.policy);
  job.writeJson(PIPELINE_REQUEST, {
    ideaId: idea_id,
    digest,
    actor,
    title,
    summary: idea.summary ?? '',
    whyNew: idea.dedup_rationale ?? undefined,
    issue: issueOf(idea),
    sourceRun: /^\w[\w.-]*$/.exec(idea.source_run_id ?? '')?.[0],
    mirror: options.mirror,
    background: options.background && redact(context, options.background),
    feedback: followUp ? redact(context, followUp.feedback) : feedbackOn(subject),
    guidance: [],
    revision,
    baseBranch: base.branch,
    baseTip: base.sha,
    skippedReviewers: crew.skippedReviewers,
    maxPhases: pipelineSettings.maxPhases.read(env),
    pr: keepingForge(config.pr, forge.backend),
    notify: config.notify,
    tracking: config.tracking,
  } satisfies PipelineRequest);
  if (spec)
    job.writeJson(RUN_RECORD, {
      ...newRecord(),
      stage: 'execute',
      spec: job.write('spec.md', spec),
    } satisfies RunRecord);
  const stopBefore = stopBeforeOf(options);
  job.writeJson(JOB_INPUT, {
    job: job.id,
    leg: 1,
    ...crew.panel,
    lastRound: pipelineSettings.negotiateRounds.read(env),
    lastRepair: config.max_repair_rounds,
    // A revision has no negotiation, and must not run on past where the person wanted to look.
    stopBefore: revision && stopBefore === 'negotiate' ? 'execute' : stopBefore,
  } satisfies ImplementInput);
  return job;
}
