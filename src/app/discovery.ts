import { join } from 'node:path';
import type { Config } from '../core/config.ts';
import { head } from '../core/discovery/facts.ts';
import { discoverySettings } from '../core/discovery/settings.ts';
import {
  type Absence,
  DISCOVERY_REQUEST,
  type DiscoveryInput,
  type DiscoveryRequest,
  FINDINGS,
  FOCUSES,
  OLD_SLATE,
} from '../core/discovery/types.ts';
import { UserError } from '../core/errors.ts';
import { forgeSettings } from '../core/forge/settings.ts';
import { guardSettings } from '../core/guards.ts';
import { JOB_INPUT } from '../core/job.ts';
import { WORKSPACE, type Workspace } from '../core/run.ts';
import { spendSettings } from '../core/settings.ts';
import { oneLine } from '../core/text.ts';
import { inputOf } from '../discovery/findings.ts';
import { focusOfRun, freeRunId, headOfRun, makeRunsFolder, runsFolder, setLatestRun } from '../discovery/runs.ts';
import { commitOf, type Repository, requireCommits } from '../git/repository.ts';
import type { Job } from '../jobs/job.ts';
import { acceptJob, isAccepted, liveJobs } from '../jobs/registry.ts';
import { writeRunFile } from '../jobs/workspace.ts';
import { requireUnpaused } from '../ledger/layout.ts';
import type { IdeaSummary } from '../ledger/summary.ts';
import { requireAccess, resolveVoice, unavailableError, whyUnavailable } from '../providers/registry.ts';
import { randomHex } from '../system/digest.ts';
import { homePath } from '../system/home.ts';
import { withLock } from '../system/lock.ts';
import { chooseSandbox } from '../system/sandbox.ts';
import { baseOf, loadConfig } from './config.ts';
import type { Context } from './context.ts';
import { checkerOf } from './dedup.ts';
import { checkCanStart, newJob, redact, redactAll } from './new-job.ts';
import { oneOf, type RepoOption, readLedger, repositoryFor } from './repository.ts';
import { FRONT_STAGES, type FrontStage, givenRun, type Work, workFor } from './runs.ts';

export type { CheckResult, DiscoveryResult } from '../discovery/close.ts';

export interface DiscoveryOptions extends RepoOption {
  /** `discover`, `ideate`, or `all` for both. */
  stage: string;
  /** Default: a new run, or for `ideate` the latest. */
  runId?: string;
  focus?: string;
  /** Who the ideas are recorded under. Default: `system`. */
  actor?: string;
}

export interface StartedDiscovery {
  job_id: string;
  run_id: string;
}

/** Of findings that an earlier job or a person wrote. */
const FINDINGS_CHARS = 400_000;

type Panels = Pick<DiscoveryInput, 'researchers' | 'searching' | 'ideators' | 'scorers'>;

/** The members that can be asked, and those that cannot. Throws when a stage that is needed has nobody. */
async function panelsOf(
  { env, profile }: Context,
  config: Config,
  work: Work,
): Promise<Panels & { unavailable: Absence[] }> {
  const { draft, discover = [draft], ideate = [draft] } = config.providers;
  const scoring = config.candidate_scoring;
  const wanted = {
    discover: work.discover ? discover : [],
    ideate: work.ideate ? ideate : [],
    score: work.ideate && scoring ? [scoring.provider] : [],
  };
  const voices = [...new Set(Object.values(wanted).flat())].map((spec) => resolveVoice(spec, profile));
  for (const voice of voices) requireAccess(voice, 'read');
  const problems = new Map(
    await Promise.all(voices.map(async (voice) => [voice.spec, await whyUnavailable(voice, profile)] as const)),
  );
  const unavailable: Absence[] = [];
  const present = (stage: Absence['stage']): string[] => {
    const absent = wanted[stage].flatMap((provider) => {
      const reason = problems.get(provider);
      return reason ? [{ stage, provider, reason }] : [];
    });
    if (absent[0] && absent.length === wanted[stage].length && stage !== 'score')
      throw unavailableError(resolveVoice(absent[0].provider, profile), absent[0].reason);
    unavailable.push(...absent);
    return wanted[stage].filter((provider) => !problems.get(provider));
  };
  const researchers = present('discover');
  const searching = discoverySettings.webSearch.read(env) ? voices.filter(({ provider }) => provider.searches) : [];
  return {
    researchers,
    searching: searching.map(({ spec }) => spec),
    ideators: present('ideate'),
    scorers: present('score').flatMap((provider) => Array<string>(scoring?.workers ?? 0).fill(provider)),
    unavailable,
  };
}

/** Ideation that follows stored findings reads the commit that they describe. */
async function commitFor(repository: Repository, config: Config, runId: string | undefined, work: Work) {
  const described = runId && !work.discover && headOfRun(repository.root, runId);
  await requireCommits(repository);
  const [base, sha] = await Promise.all([
    baseOf(repository, config),
    described ? commitOf(repository.git, described) : undefined,
  ]);
  return { branch: base.branch, sha: sha ?? base.sha };
}

/** The live job of the run, if it does what is asked. A second job beside it would buy the same answers again. */
function jobToJoin({ env }: Context, root: string, runId: string | undefined, stage: FrontStage): Job | undefined {
  const live = liveJobs(homePath(env)).find((job) => {
    const { kind, repo, run_id } = isAccepted(job) ? job.record : ({} as Partial<Job['record']>);
    return kind === 'discovery' && repo === root && run_id === runId && !job.outcome();
  });
  if (!live) return undefined;
  const { researchers, ideators, replay } = inputOf(live);
  if (stage === 'discover' ? researchers.length > 0 : ideators.length > 0 || replay) return live;
  throw new UserError(`Run ${runId} is busy. Wait for it with "e3d-pilot jobs attach ${live.id}", and try again.`);
}

function firstNumberFor(ideas: IdeaSummary[], runId: string): number {
  const numbers = ideas
    .filter(({ source_run_id }) => source_run_id === runId)
    .map(({ source_candidate }) => Number(/^candidate-(\d{1,3})$/.exec(source_candidate ?? '')?.[1] ?? 0));
  return Math.max(0, ...numbers) + 1;
}

/**
 * Checks everything, claims the run, and makes its job. The job is accepted, so the worker will start it in a few seconds
 * unless the caller does.
 */
export async function prepareDiscovery(context: Context, options: DiscoveryOptions): Promise<Job> {
  const stage = oneOf('stage', options.stage, FRONT_STAGES);
  const chosenFocus = options.focus === undefined ? undefined : oneOf('--focus', options.focus, FOCUSES);
  const repository = await repositoryFor(context, options);
  const { root, gitDir } = repository;
  requireUnpaused(root);
  const config = loadConfig(root);
  const given = givenRun(root, stage, options.runId);
  const running = jobToJoin(context, root, given, stage);
  if (running) return running;

  const work = workFor(root, given, stage);
  const focus = chosenFocus ?? (given ? focusOfRun(root, given) : 'default');
  // No agent's code runs here, so a schedule needs no sandbox.
  const unscheduled = { ...context.env, [spendSettings.scheduled.name]: undefined };
  const [{ unavailable, ...panels }, base, ledger, bwrap] = await Promise.all([
    panelsOf(context, config, work),
    commitFor(repository, config, given, work),
    readLedger(context, root),
    work.slate ? null : chooseSandbox(unscheduled, context.say),
  ]);
  checkCanStart(context, panels.researchers.length + panels.ideators.length);
  await context.session();
  if (work.slate) context.say(`Run ${given} has its candidates already, so no model is asked for more.`);

  makeRunsFolder(root);
  return withLock(join(runsFolder(root), '.lock'), () => {
    const raced = jobToJoin(context, root, given, stage);
    if (raced) return raced;
    const ideas = ledger.summaries();
    const runId = given ?? freeRunId(root, ideas);
    const job = newJob(context, {
      id: `discovery-${randomHex(12)}`,
      kind: 'discovery',
      label: `${runId}: ${stage}`,
      summary: `Run ${runId}: ${stage === 'all' ? 'discover and ideate' : stage}`,
      repo: root,
      run_id: runId,
    });
    const unused = { guards: guardSettings(config, {}), verify: [], hooksDir: '', localDataPaths: [], docs: [] };
    job.writeJson(WORKSPACE, { repo: root, gitDir, baseSha: base.sha, bwrap, ...unused } satisfies Workspace);
    job.writeJson(DISCOVERY_REQUEST, {
      runId,
      focus,
      actor: oneLine(redact(context, options.actor ?? ''), 200) || 'system',
      firstNumber: firstNumberFor(ideas, runId),
      baseBranch: base.branch,
      backend: config.pr.backend,
      docs: config.docs,
      topics: config.research_topics,
      domains: config.analogy_domains,
      projectUrl: config.tracking?.project_url,
      unavailable,
    } satisfies DiscoveryRequest);
    if (work.findings) job.write(FINDINGS, head(redact(context, work.findings), FINDINGS_CHARS));
    if (work.slate) job.writeJson(OLD_SLATE, redactAll(context, { ...work.slate, focus: work.slate.focus ?? focus }));
    job.writeJson(JOB_INPUT, {
      job: job.id,
      ...panels,
      replay: work.slate !== undefined,
      checker: checkerOf(context, config),
      tracks: Boolean(config.tracking?.project_url || forgeSettings.trackingProject.read(context.env)),
    } satisfies DiscoveryInput);
    writeRunFile(job, 'focus', `${focus}\n`);
    if (work.discover) setLatestRun(root, runId);
    acceptJob(job);
    return job;
  });
}

/** Starts discovery, ideation or both, and does not wait. It joins the run's job if that is doing the same. */
export async function startDiscovery(context: Context, options: DiscoveryOptions): Promise<StartedDiscovery> {
  const job = await prepareDiscovery(context, options);
  await (await context.session()).startJob(job);
  return { job_id: job.id, run_id: job.record.run_id as string };
}
