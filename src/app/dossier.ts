import { parseReview } from '../core/asks/execute.ts';
import { illegality } from '../core/ideas/apply.ts';
import { type EventType, PUBLISHED, type Status } from '../core/ideas/lifecycle.ts';
import { type KnownPull, pullIn } from '../core/ideas/pull.ts';
import { objectionsIn, parseNegotiation, specDiff } from '../core/objections.ts';
import { nameOfStage } from '../core/run.ts';
import type { Job } from '../jobs/job.ts';
import type { ImplementResult } from '../pipeline/close.ts';
import { recordOf } from '../pipeline/request.ts';
import { jobOfRun, liveMerge, liveRun, runsOf } from '../pipeline/runs.ts';
import { jobTally } from '../spend/governor.ts';
import { groupTotals, totalsOf } from '../spend/report.ts';
import { sha256 } from '../system/digest.ts';
import { homePath } from '../system/home.ts';
import { artifactsOf } from './artifacts.ts';
import type { Context } from './context.ts';
import { type IdeaDetail, showIdea } from './ideas.ts';
import { presentSpec, type Waiting, waitingFor } from './plan.ts';
import { type RepoOption, repositoryFor } from './repository.ts';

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

interface Standing {
  idea: IdeaDetail;
  pull: KnownPull | undefined;
  live: Job | undefined;
  waiting: Waiting | null;
  latest: Job | undefined;
}

/** What is worth offering. The gates still judge each request for themselves. */
function stepsFor({ idea, pull, live, waiting, latest }: Standing): Step[] {
  if (live) return ['cancel'];
  if (waiting) return ['resume', 'cancel'];
  const allows = (...events: EventType[]): boolean => events.some((event) => !illegality(idea, { event }));
  const isIn = (...statuses: Status[]): boolean => statuses.includes(idea.status);
  const approved = idea.implementation_approval?.digest === idea.approval_digest;
  const startable = isIn('implementing') || allows('implementation_started', 'implementation_retry_approved');
  const offered: Partial<Record<Step, boolean>> = {
    'approve-merge': pull && allows('merge_approved', 'merge_retry_approved'),
    merge: isIn('approved_for_merge'),
    approve: allows('implementation_approved') || (startable && !approved),
    repair: approved && isIn('implementation_failed') && latest?.outcome()?.state === 'failed',
    implement: startable && approved,
    'request-changes': allows('changes_requested'),
    reject: allows('idea_rejected'),
    revoke: allows('idea_revoked') || isIn('approved_for_merge'),
    sync: pull && isIn(...PUBLISHED),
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

/** All that a person needs in order to decide on an idea. It needs no engine. */
export async function dossierOf(context: Context, options: RepoOption & { id: string }) {
  const [{ root }, idea] = await Promise.all([repositoryFor(context, options), showIdea(context, options)]);
  const [home, history] = [homePath(context.env), { idea, events: idea.events, conflicts: [] }];
  const runs = [...new Set(runsOf(history).reverse())];
  const latest = jobOfRun(home, runs[0]);
  const live = liveRun(home, history) ?? liveMerge(home, idea.idea_id);
  const [pull, waiting] = [pullIn(idea.events), waitingFor(context, idea)];
  const jobs = runs.flatMap((run) => jobOfRun(home, run) ?? []);
  const calls = jobs.flatMap((job) => [...jobTally(job).rows.values()]);
  const earlier = idea.outcomes.flatMap(({ targets = [] }) => targets.flatMap(({ run_id }) => run_id ?? []));
  return {
    idea,
    steps: stepsFor({ idea, pull, live, waiting, latest }),
    pull,
    waiting,
    live_job: live?.id,
    work: latest && workOf(latest),
    cost: { total: totalsOf(calls), by_provider: Object.fromEntries(groupTotals(calls, ({ provider }) => provider)) },
    artifacts: [...new Set([...runs, ...earlier, idea.source_run_id ?? ''])]
      .map((run) => ({ run, names: artifactsOf(root, run) }))
      .filter(({ names }) => names.length > 0),
  };
}

export type Dossier = Awaited<ReturnType<typeof dossierOf>>;
