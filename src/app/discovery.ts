import { join } from 'node:path';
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
import { JOB_INPUT } from '../core/job.ts';
import { WORKSPACE } from '../core/run.ts';
import { head, oneLine } from '../core/text.ts';
import { inputOf } from '../discovery/findings.ts';
import { focusOfRun, freeRunId, makeRunsFolder, runsFolder, setLatestRun } from '../discovery/runs.ts';
import type { Job } from '../jobs/job.ts';
import { rememberPlace } from '../jobs/places.ts';
import { acceptJob, isAccepted, liveJobs } from '../jobs/registry.ts';
import { ledgerOf, writeRunFile } from '../jobs/workspace.ts';
import type { Ledger } from '../ledger/ledger.ts';
import type { IdeaSummary } from '../ledger/summary.ts';
import { requireAccess, resolveVoice, unavailableError, whyUnavailable } from '../providers/registry.ts';
import { randomHex } from '../system/digest.ts';
import { homePath } from '../system/home.ts';
import { withLock } from '../system/lock.ts';
import { type Context, loadClient } from './context.ts';
import { checkerOf } from './dedup.ts';
import { type Ground, groundFor } from './ground.ts';
import { checkCanStart, newJob, redact, redactAll } from './new-job.ts';
import { oneOf, type RepoOption, readLedger } from './repository.ts';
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
  /** With `fleet`: its config, if that is not beside it. */
  config?: string;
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
  { config, access }: Ground,
  work: Work,
): Promise<Panels & { unavailable: Absence[] }> {
  const { discover, ideate } = config.providers;
  const scoring = config.candidate_scoring;
  const wanted = {
    discover: work.discover ? discover : [],
    ideate: work.ideate ? ideate : [],
    score: work.ideate && scoring ? [scoring.provider] : [],
  };
  const voices = [...new Set(Object.values(wanted).flat())].map((spec) => resolveVoice(spec, profile));
  for (const voice of voices) requireAccess(voice, access);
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

/** The live job of the run, if it does what is asked. A second job beside it would buy the same answers again. */
function jobToJoin({ env }: Context, ledger: Ledger, runId: string | undefined, stage: FrontStage): Job | undefined {
  const live = liveJobs(homePath(env)).find((job) => {
    const { kind, run_id } = isAccepted(job) ? job.record : ({} as Partial<Job['record']>);
    return kind === 'discovery' && ledgerOf(job).folder === ledger.folder && run_id === runId && !job.outcome();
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
  const ground = await groundFor(context, options);
  const { ledger, config, owner } = ground;
  const given = givenRun(ledger, stage, options.runId);
  const running = jobToJoin(context, ledger, given, stage);
  if (running) return running;

  const work = workFor(ledger, given, stage);
  const focus = chosenFocus ?? (given ? focusOfRun(ledger, given) : 'default');
  const [{ unavailable, ...panels }, { workspace, ...looked }, view] = await Promise.all([
    panelsOf(context, ground, work),
    ground.lookAt(given, work),
    readLedger(context, ledger),
    // While the providers and git answer.
    loadClient(),
  ]);
  checkCanStart(context, panels.researchers.length + panels.ideators.length);
  await context.session();
  if (work.slate) context.say(`Run ${given} has its candidates already, so no model is asked for more.`);

  makeRunsFolder(ledger);
  return withLock(join(runsFolder(ledger), '.lock'), () => {
    const raced = jobToJoin(context, ledger, given, stage);
    if (raced) return raced;
    const ideas = view.summaries();
    const runId = given ?? freeRunId(ledger, ideas);
    const job = newJob(context, {
      id: `discovery-${randomHex(12)}`,
      kind: 'discovery',
      label: `${runId}: ${stage}`,
      summary: `Run ${runId}: ${stage === 'all' ? 'discover and ideate' : stage}`,
      ...owner,
      run_id: runId,
    });
    if (workspace) job.writeJson(WORKSPACE, workspace);
    job.writeJson(DISCOVERY_REQUEST, {
      runId,
      focus,
      actor: oneLine(redact(context, options.actor ?? ''), 200) || 'system',
      firstNumber: firstNumberFor(ideas, runId),
      ...looked,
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
      fleet: ledger.kind === 'fleet',
    } satisfies DiscoveryInput);
    writeRunFile(job, 'focus', `${focus}\n`);
    if (work.discover) setLatestRun(ledger, runId);
    rememberPlace(job.home, owner);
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
