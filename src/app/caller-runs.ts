import { relative } from 'node:path';
import { rootMessage, UserError } from '../core/errors.ts';
import { openRequests, pullIn } from '../core/ideas/pull.ts';
import { isSampling } from '../core/mcp/sampling.ts';
import { mcpSettings } from '../core/mcp/settings.ts';
import { specDiff } from '../core/objections.ts';
import { specOf } from '../core/run.ts';
import { shellLine } from '../core/shell.ts';
import { commitOf } from '../git/repository.ts';
import { Job } from '../jobs/job.ts';
import { checkPlanToken, issuePlanToken, spendPlanToken } from '../pipeline/plan-tokens.ts';
import { recordOf } from '../pipeline/request.ts';
import { jobOfRun, runsOf } from '../pipeline/runs.ts';
import { editedSpec } from '../pipeline/spec-edits.ts';
import { usedBy } from '../spend/admission.ts';
import { homePath, openHome } from '../system/home.ts';
import { type CallerContext, lendEditor } from './caller.ts';
import { requireVouchedConfig } from './caller-config.ts';
import { admitJob, checkAdmission, holdFor } from './caller-jobs.ts';
import { loadConfig } from './config.ts';
import { crewOf } from './crew.ts';
import { decideIdea } from './decisions.ts';
import { type DiscoveryOptions, startDiscovery } from './discovery.ts';
import { openCase, tryGate } from './gate.ts';
import { type IdeaDetail, showIdea } from './ideas.ts';
import { type ImplementResult, lastFailureOf } from './implementation.ts';
import { noteIdea } from './notes.ts';
import { planOf, type RunPlan } from './plan.ts';
import { repositoryFor } from './repository.ts';
import { cancelPaused, resumeIdea } from './resume.ts';

export interface IdeaRequest {
  repo: string;
  id: string;
  actor: string;
}

/**
 * Has the person confirm instructions that the idea's approval does not cover, and which a model could have written.
 * It throws unless they do. `command` is how they would go on at a terminal.
 */
export type Confirm = (question: string, unapproved: string[], command: string) => Promise<void>;

export const ideaCommand = (verb: string, { repo, id }: Omit<IdeaRequest, 'actor'>, ...flags: string[]): string =>
  shellLine(['e3d-pilot', 'ideas', verb, id, '--repo', repo, ...flags]);

/** Each of these returns the id of its job, and does not wait for it. */
export function discoverFor(context: CallerContext, options: DiscoveryOptions & { repo: string }): Promise<string> {
  const { providers, candidate_scoring } = loadConfig(options.repo);
  const isIdeate = options.stage === 'ideate';
  const panel = (isIdeate ? providers.ideate : providers.discover) ?? [providers.draft];
  const calls = 2 * panel.length + (isIdeate ? (candidate_scoring?.workers ?? 0) : 0);
  const start = async (timed: CallerContext): Promise<string> => (await startDiscovery(timed, options)).job_id;
  return admitJob(context, { repo: options.repo, hold: holdFor(calls, 'read') }, start);
}

/** A person's own command may honour an unsigned approval. A tool may not, since its caller can write the ledger. */
async function approvedIdea(context: CallerContext, request: Omit<IdeaRequest, 'actor'>) {
  const idea = await showIdea(context, request);
  const approve = ideaCommand('approve', { ...request, id: idea.idea_id });
  if (!idea.approval_signed) {
    const lack = idea.implementation_approval ? 'has an approval that was not signed here' : 'is not approved';
    throw new UserError(`${idea.idea_id} ${lack}. Use e3d_pilot_approve, or have the person run: ${approve}`);
  }
  return idea;
}

function lendIfNamed(context: CallerContext, repo: string, job: string): string {
  const { negotiate, review } = loadConfig(repo).providers;
  if ([...negotiate, ...review].some(isSampling)) lendEditor(context, job);
  return job;
}

const CANCELLED = 'the paused run was cancelled';

/** The next draft is told why the last run ended. So the caller's own reason is kept apart, in a note. */
export async function cancelFor(context: CallerContext, request: IdeaRequest, reason: string) {
  const cancelled = await cancelPaused(context, { ...request, note: CANCELLED });
  await noteIdea(context, { ...request, text: `Cancelled ${cancelled.run_id}: ${reason}`, decision: true });
  return cancelled;
}

/** What the ledger would add to the approved idea, unless our own records say the same. */
function unapprovedIn({ env }: CallerContext, idea: IdeaDetail): string[] {
  const failure = lastFailureOf(idea);
  const results = runsOf(idea).map((run) => jobOfRun(homePath(env), run)?.outcome<ImplementResult>()?.result);
  const foreign = failure && failure !== CANCELLED && failure !== results.at(-1)?.failure?.reason ? [failure] : [];
  // A line in the ledger could name main as the idea's branch, and publishing would then be a merge.
  const branch = pullIn(idea.events)?.branch;
  if (branch && !results.some((result) => result?.branch === branch))
    foreign.push(`Commit to the branch ${branch}, which no run of this idea has published from here.`);
  return [...openRequests(idea.events).map(({ note }) => note ?? ''), ...foreign];
}

/** Drafts and negotiates, and always stops before any code is written. */
export async function implementFor(context: CallerContext, given: IdeaRequest, confirm: Confirm): Promise<string> {
  const asked = async () => {
    const idea = await approvedIdea(context, given);
    return { id: idea.idea_id, digest: idea.approval_digest, changes: unapprovedIn(context, idea) };
  };
  const seen = await asked();
  const request = { ...given, id: seen.id, digest: seen.digest };
  tryGate(await openCase(context, request), { signal: 'implement' }, { starts: true });
  const hold = holdFor(1 + 2 * loadConfig(given.repo).providers.negotiate.length, 'read');
  const claim = { repo: given.repo, hold };
  if (seen.changes.length > 0) {
    await checkAdmission(context, claim);
    const command = ideaCommand('implement', request, '--stop-before', 'execute');
    await confirm(`Work on ${seen.id} again, with this added to what you approved?`, seen.changes, command);
  }
  const job = await admitJob(context, claim, async (timed) => {
    if (JSON.stringify(await asked()) !== JSON.stringify(seen))
      throw new UserError(`${seen.id} changed meanwhile, so nothing was started. Try again.`);
    return (await decideIdea(timed, 'implement', { ...request, stopBefore: 'execute' })).job_id as string;
  });
  return lendIfNamed(context, given.repo, job);
}

/** Which of the run's spec files has been edited, and how. */
function editOf(job: Job, repo: string): { file: string; diff: string } | undefined {
  const record = recordOf(job);
  const [agreed, edit] = [specOf(record), editedSpec(job, record)];
  if (!agreed || !edit) return undefined;
  return { file: relative(repo, edit.path), diff: specDiff(job.read(agreed), edit.text).join('\n') };
}

/** The plan of a run that waits before its code, and all that a token for it stands for. */
async function pausedPlan(context: CallerContext, request: Omit<IdeaRequest, 'actor'> & { runId?: string }) {
  const { repo } = request;
  const [plan, { git }] = await Promise.all([planOf(context, request), repositoryFor(context, request)]);
  const job = new Job(homePath(context.env), plan.run_id);
  const outcome = job.outcome();
  if (job.record.repo !== repo || outcome?.state !== 'paused' || plan.paused_before !== 'execute') {
    throw new UserError(
      `Run ${plan.run_id} is not paused before execute, so it has no plan to carry out. See e3d_pilot_job_status.`,
    );
  }
  const [most, config] = [mcpSettings.maxPhases.read(context.env), loadConfig(repo)];
  const problem =
    plan.phases.length > most &&
    `The spec has ${plan.phases.length} phases, and this server runs at most ${most}. Raise ${mcpSettings.maxPhases.name}.`;
  const edit = editOf(job, repo);
  const subject = { plan, edit, config, head: await commitOf(git, 'HEAD'), pausedAt: outcome.finished_at };
  const hold = {
    calls: 3 * plan.phases.length,
    tokens: mcpSettings.phaseTokens.read(context.env) * plan.phases.length,
  };
  return { plan, edit, job, subject, hold, problem };
}

export interface ShownPlan {
  plan: RunPlan;
  token: string;
  expiresInSeconds: number;
  hold: { calls: number; tokens: number };
  /** Why it could not be carried out. */
  problem?: string;
}

export async function showPlan(context: CallerContext, request: Parameters<typeof pausedPlan>[1]): Promise<ShownPlan> {
  const { plan, subject, hold, problem } = await pausedPlan(context, request);
  const expiresInSeconds = mcpSettings.planTtl.read(context.env);
  const token = issuePlanToken(openHome(context.env), subject, expiresInSeconds);
  const ready = Promise.all([requireVouchedConfig(context, request.repo), crewOf(context, subject.config)]);
  const obstacle = await ready.then(() => undefined, rootMessage);
  return { plan, token, expiresInSeconds, hold, problem: problem || obstacle };
}

/** Carries out the plan that the token stands for. A refusal for want of room leaves the token good. */
export async function executeFor(
  context: CallerContext,
  request: IdeaRequest & { token: string },
  confirm: Confirm,
): Promise<string> {
  const { repo, token } = request;
  const home = openHome(context.env);
  const checked = async () => {
    const [paused, idea] = await Promise.all([pausedPlan(context, request), approvedIdea(context, request)]);
    checkPlanToken(home, token, paused.subject);
    if (paused.problem) throw new UserError(paused.problem);
    return { ...paused, digest: idea.approval_digest };
  };
  const { plan, edit, job, hold } = await checked();
  const { idea_id: id, spec_sha256: specDigest } = plan;
  const claim = { repo, hold, usedBefore: usedBy(job) };
  if (edit) {
    await checkAdmission(context, claim);
    const question = `The spec of ${id} was edited in ${edit.file} after its reviewers agreed to it. Carry it out with these changes?`;
    await confirm(question, [edit.diff], ideaCommand('resume', { repo, id }, '--spec-digest', specDigest));
  }
  // A repository has one job at a time, so no other call can come between this check and the spending.
  const started = await admitJob(context, claim, async (timed) => {
    const { digest } = await checked();
    spendPlanToken(home, token);
    return (await resumeIdea(timed, { repo, id, actor: request.actor, digest, specDigest })).job_id as string;
  });
  return lendIfNamed(context, repo, started);
}
