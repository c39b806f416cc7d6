import { parseReview } from '../core/asks/execute.ts';
import { UserError } from '../core/errors.ts';
import { pullsOf } from '../core/fleet/ideas.ts';
import { illegality } from '../core/ideas/apply.ts';
import { type EventType, PUBLISHED, type Status } from '../core/ideas/lifecycle.ts';
import { type KnownPull, type Observation, pullIn } from '../core/ideas/pull.ts';
import { objectionsIn, parseNegotiation, specDiff } from '../core/objections.ts';
import { nameOfStage } from '../core/run.ts';
import { count } from '../core/text.ts';
import type { Job } from '../jobs/job.ts';
import type { LedgerKind } from '../ledger/layout.ts';
import type { ImplementResult } from '../pipeline/close.ts';
import { recordOf } from '../pipeline/request.ts';
import { jobOfRun, liveMerge, liveRun, runsOf } from '../pipeline/runs.ts';
import { jobTally } from '../spend/governor.ts';
import { groupTotals, totalsOf } from '../spend/report.ts';
import { sha256 } from '../system/digest.ts';
import { homePath } from '../system/home.ts';
import { artifactsOf } from './artifacts.ts';
import type { Context } from './context.ts';
import { fleetFor } from './fleet-case.ts';
import type { IdeaDetail } from './ideas.ts';
import { type IdeaPart, withParts } from './parts.ts';
import { presentSpec, waitingFor } from './plan.ts';
import type { RepoOption } from './repository.ts';

export type Step =
  | 'approve'
  | 'reject'
  | 'revoke'
  | 'implement'
  | 'resume'
  | 'repair'
  | 'cancel'
  | 'request-changes'
  | 'approve-merge'
  | 'merge'
  | 'sync';

type Standing = Record<'published' | 'live' | 'waits' | 'failed', boolean>;

/** What is worth offering, the likeliest first. The gates still judge each request for themselves. */
function stepsFor(idea: IdeaDetail, { published, live, waits, failed }: Standing): Step[] {
  if (live) return ['cancel'];
  if (waits) return ['resume', 'cancel'];
  const allows = (...events: EventType[]): boolean => events.some((event) => !illegality(idea, { event }));
  const isIn = (...statuses: Status[]): boolean => statuses.includes(idea.status);
  const approved = idea.implementation_approval?.digest === idea.approval_digest;
  const startable = isIn('implementing') || allows('implementation_started', 'implementation_retry_approved');
  const mayMerge = allows('merge_completed') && idea.merge_approval !== null;
  const offered: Partial<Record<Step, boolean>> = {
    approve: allows('implementation_approved') || (startable && !approved),
    repair: approved && isIn('implementation_failed') && failed,
    implement: startable && approved,
    'approve-merge':
      published && !mayMerge && allows('merge_approved', 'merge_retry_approved', 'merge_approval_renewed'),
    merge: mayMerge,
    'request-changes': allows('changes_requested'),
    reject: allows('idea_rejected'),
    revoke: allows('idea_revoked') || mayMerge,
    sync: published && isIn(...PUBLISHED),
  };
  return (Object.keys(offered) as Step[]).filter((step) => offered[step]);
}

/** What a run argued, built and checked. */
function workOf(job: Job) {
  const { stage, negotiation, judgements, spec: agreed } = recordOf(job);
  const [spec, outcome] = [presentSpec(job), job.outcome<ImplementResult>()];
  return {
    id: job.id,
    state: outcome?.state ?? ('running' as const),
    stage: nameOfStage(stage),
    reason: outcome?.reason,
    failure_output: outcome?.result?.failure_output,
    spec: spec && { ...spec, sha256: sha256(spec.text), agreed: agreed !== undefined && !spec.edited },
    rounds: negotiation.map(({ spec, opinions, editedBy }, index) => {
      const before = negotiation[index - 1]?.spec;
      return {
        edited_by: editedBy,
        /** How its spec differs from that of the round before. */
        changes: before ? specDiff(job.read(before), job.read(spec)) : [],
        opinions: opinions.map(({ provider, approved, reply }) => {
          const text = job.read(reply);
          return { provider, approved, reason: parseNegotiation(text).reason, objections: objectionsIn(text) };
        }),
      };
    }),
    judgements: judgements.map(({ head, verification, reviews }) => ({
      head,
      commands: job.readJson<ImplementResult['verification']>(verification.results),
      output: job.read(verification.report),
      setback: verification.setback?.reason,
      reviews: reviews.map(({ provider, approved, reply }) => {
        const text = job.read(reply);
        return { provider, approved, reason: parseReview(text).reason, text };
      }),
    })),
  };
}

/** What a person should know before they trust a head. */
function cautionsOn(idea: IdeaDetail, pull: KnownPull | undefined, latest: Job | undefined): string[] {
  if (!pull) return [];
  const checks = (idea.forge.targets as Observation[]).find(({ head_sha }) => head_sha === pull.head_sha)?.checks;
  const published = idea.events.findLast(({ event }) => event === 'implementation_completed')?.outcome?.targets?.[0];
  const isLater = latest && latest.id !== published?.run_id && recordOf(latest).judgements.length > 0;
  return [
    pull.head_sha !== pull.publishedSha && 'No run has verified or reviewed this head: it has commits from elsewhere.',
    isLater && 'The checks below are of a later run, whose work is not in this diff.',
    checks?.failed && `${checks.failed} of the forge's ${count(checks.total, 'check')} had failed at the last sync.`,
    published?.skipped_reviewers?.length &&
      `Not installed, and so not asked: ${published.skipped_reviewers.join(', ')}.`,
  ].filter((caution) => typeof caution === 'string');
}

const jobsOf = (home: string, idea: IdeaDetail): Job[] =>
  [...new Set(runsOf(idea))].flatMap((run) => jobOfRun(home, run) ?? []);

function partView(home: string, { name, done }: IdeaPart) {
  const [pull, latest] = done ? [pullIn(done.idea.events), jobOfRun(home, runsOf(done.idea).at(-1))] : [];
  return { name, pull, work: latest && workOf(latest), cautions: done ? cautionsOn(done.idea, pull, latest) : [] };
}

/** Newest run first. The runs of the original tool are named only by their outcomes. */
function filesOf(root: string, idea: IdeaDetail, kind?: LedgerKind): { run: string; names: string[] }[] {
  const ended = idea.outcomes.flatMap(({ targets = [] }) => targets.flatMap(({ run_id }) => run_id ?? []));
  return [...new Set([...runsOf(idea).reverse(), ...ended, idea.source_run_id ?? ''])]
    .map((run) => ({ run, names: artifactsOf(root, run, kind) }))
    .filter(({ names }) => names.length > 0);
}

/** A job may end between the two looks. It writes the ledger first, so a second read then finds its ending. */
async function withLiveJob(context: Context, options: RepoOption & { id: string }) {
  const home = homePath(context.env);
  const look = async () => {
    const read = await withParts(context, options);
    const { idea } = read;
    return {
      ...read,
      live: liveRun(home, { idea, events: idea.events, conflicts: [] }) ?? liveMerge(home, idea.idea_id),
    };
  };
  const first = await look();
  return !first.live && ['implementing', 'approved_for_merge'].includes(first.idea.status) ? look() : first;
}

/** The heads and the runs that an idea has got to. Its digest covers neither. */
function workSeen(parts: IdeaPart[]): string {
  const reached = parts.map(({ done }) => done && [pullIn(done.idea.events)?.head_sha, runsOf(done.idea).at(-1)]);
  return sha256(JSON.stringify(reached));
}

/** Throws unless the idea has the heads and the runs that a dossier with this `work_seen` showed. */
export async function requireWorkSeen(context: Context, options: RepoOption & { id: string; workSeen: string }) {
  const { idea, parts } = await withParts(context, options);
  if (workSeen(parts) !== options.workSeen)
    throw new UserError(`${idea.idea_id} has another head or run than the one you saw. Read it again, then decide.`);
}

/** All that a person needs in order to decide on an idea. It needs no engine. */
export async function dossierOf(context: Context, options: RepoOption & { id: string }) {
  const home = homePath(context.env);
  const { idea, parts: found, live } = await withLiveJob(context, options);
  const waiting = waitingFor(context, idea);
  const [begun, parts] = [found.flatMap(({ done }) => done ?? []), found.map((part) => partView(home, part))];
  const runs = parts.flatMap(({ work }) => work ?? []);
  const stuck = runs.find(({ state }) => state === (waiting ? 'paused' : 'failed'));
  const focus = runs.find(({ state }) => state === 'running') ?? stuck ?? runs.at(-1);
  const calls = begun.flatMap(({ idea }) => jobsOf(home, idea)).flatMap((job) => [...jobTally(job).rows.values()]);
  const fleet = options.fleet === undefined ? undefined : fleetFor(context, options);
  const published =
    parts.some(({ pull }) => pull) || (fleet !== undefined && pullsOf({ idea, events: idea.events }).length > 0);
  return {
    idea,
    steps: stepsFor(idea, { published, live: Boolean(live), waits: Boolean(waiting), failed: Boolean(stuck) }),
    waiting,
    work_seen: workSeen(found),
    live_job: live?.id,
    /** The run that is going on, that waits or has failed, or else the last. */
    run: focus && { id: focus.id, stage: focus.stage, spec_sha256: focus.spec?.sha256, output: focus.failure_output },
    parts,
    cost: { total: totalsOf(calls), by_provider: Object.fromEntries(groupTotals(calls, ({ provider }) => provider)) },
    /** `at` is a repository's top folder, or a fleet's file. */
    artifacts: [
      ...begun.flatMap(({ root, idea }) => filesOf(root, idea).map((files) => ({ at: root, ...files }))),
      ...(fleet ? filesOf(fleet.root, idea, 'fleet').map((files) => ({ at: fleet.file, ...files })) : []),
    ],
  };
}

export type Dossier = Awaited<ReturnType<typeof dossierOf>>;
export type PartView = Dossier['parts'][number];
