import { commitSubject } from '../core/commit-subject.ts';
import { UserError } from '../core/errors.ts';
import { inert } from '../core/forge/inert.ts';
import { illegality } from '../core/ideas/apply.ts';
import { approvedPull, drift, type Observation, type PullTarget } from '../core/ideas/pull.ts';
import type { Ending } from '../core/job.ts';
import { type MergeRequest, PIPELINE_REQUEST } from '../core/run.ts';
import { head, oneLine, paragraphs } from '../core/text.ts';
import type { Forge, Squash } from '../forge/forge.ts';
import { openForge } from '../forge/open.ts';
import { trackIdea } from '../forge/tracking.ts';
import { followsConvention } from '../git/commits.ts';
import { openRepository, type Repository } from '../git/repository.ts';
import { closeJob } from '../jobs/close.ts';
import type { Job } from '../jobs/job.ts';
import { newEvent } from '../ledger/identity.ts';
import { Ledger } from '../ledger/ledger.ts';
import type { IdeaHistory } from '../ledger/replay.ts';
import { keepMergedHead, observe } from './observe.ts';

export interface MergeResult extends PullTarget {
  idea_id: string;
  status: string;
  merge_sha: string | null;
  warnings: string[];
}

const MERGED = 'merged';
/** Written when the pull request is no longer what was approved, so that the approval is spent. */
const STALE = 'stale.json';

const requestOf = (job: Job): MergeRequest => job.readJson(PIPELINE_REQUEST);
const repositoryOf = (job: Job): Promise<Repository> => openRepository(job.record.repo as string, job.env);

function squashText(subject: string, { idea, events }: IdeaHistory): Pick<Squash, 'title' | 'message'> {
  const runs = events.flatMap(({ event, outcome }) =>
    event === 'implementation_completed' ? (outcome?.targets?.[0]?.run_id ?? []) : [],
  );
  const trailers = [`E3d-Idea: ${idea.idea_id}`, ...runs.map((run) => `E3d-Run: ${oneLine(run)}`)];
  // As one text, since a closing keyword may end the subject and its issue begin the body.
  const [title = '', ...body] = inert(`${subject}\n${head(idea.summary?.trim() ?? '', 4000)}`).split('\n');
  return { title, message: paragraphs(body.join('\n'), trailers.join('\n')) };
}

/** Throws unless the pull request is what was approved: open, or merged at that very head by a try that was cut off. */
async function approvedOrThrow(job: Job, forge: Forge): Promise<Awaited<ReturnType<typeof observe>>> {
  const { pull: approved, ideaId } = requestOf(job);
  const sighting = await observe(forge, approved);
  const { pull, observation } = sighting;
  const problem =
    drift(approved, observation) ??
    (pull.state === 'closed' ? 'it has been closed' : pull.state === 'open' && pull.draft && 'it is a draft');
  if (!problem) return sighting;
  job.writeJson(STALE, observation);
  const next =
    pull.state === 'open'
      ? `Review it, then run "e3d-pilot ideas approve-merge ${ideaId}"`
      : 'Run "e3d-pilot ideas sync"';
  throw new UserError(`Nothing was merged: the pull request is not as it was approved, since ${problem}. ${next}.`);
}

export async function mergePull(job: Job): Promise<void> {
  await job.once(MERGED, async () => {
    const { ideaId, pull: approved } = requestOf(job);
    const repository = await repositoryOf(job);
    const history = (await new Ledger(repository.root).read()).history(ideaId);
    if (history?.idea.status !== 'approved_for_merge' || drift(approvedPull(history.idea), approved))
      throw new UserError(`The ledger no longer holds the merge approval of ${ideaId}.`);
    const forge = await openForge(repository, job.env, approved.publish_backend);
    const { pull } = await approvedOrThrow(job, forge);
    await keepMergedHead(repository, forge, pull, ideaId);
    if (pull.state === 'merged') return pull.mergeSha;

    const type = (await followsConvention(repository.git, pull.headSha)) && 'feat';
    // A person may have given the pull request a better title.
    const subject = commitSubject((pull.number && pull.title) || history.idea.title || ideaId, type, 200);
    const { title, message } = squashText(subject, history);
    return forge
      .merge(pull, { headSha: approved.head_sha, title: pull.number ? `${title} (#${pull.number})` : title, message })
      .catch(async (error) => {
        // A push may have come in between, or the merge may have been made and only its answer lost.
        const after = (await approvedOrThrow(job, forge)).pull;
        if (after.state === 'merged') return after.mergeSha;
        throw error;
      });
  });
}

/** Writes what came of the merge to the ledger. A refusal that changed nothing, such as an outage, leaves the approval standing. */
export function closeMerge(job: Job, ending: Ending): Promise<Ending> {
  return closeJob(job, ending, async () => {
    const { ideaId: idea_id, actor, pull, tracking } = requestOf(job);
    const merge_sha = job.done<string | null>(MERGED);
    const merged = merge_sha !== undefined;
    const stale = job.find<Observation>(STALE);
    const reason = merged ? undefined : job.redact(ending.reason ?? 'It was cancelled.');
    const target = {
      ...pull,
      status: merged ? 'merged' : 'failed',
      merge_sha: merge_sha ?? null,
      failure: reason ? { stage: 'merge', reason } : undefined,
    };
    const outcome = {
      type: 'merge',
      idea_id,
      status: merged ? 'succeeded' : 'failed',
      failure_reason: reason,
      targets: [target],
    };
    const type = merged ? 'merge_completed' : stale ? 'merge_failed' : 'merge_target_failed';
    const fields = { idea_id, event: type, actor, note: reason, outcome, observations: stale && [stale] } as const;
    const event = newEvent(fields, job.id);

    const repository = await repositoryOf(job);
    const { idea } = await new Ledger(repository.root).append(idea_id, (now) =>
      illegality(now?.idea, event) ? [] : [event],
    );
    const warning = await trackIdea(repository, job.env, tracking?.project_url, idea_id);
    const result: MergeResult = {
      ...pull,
      idea_id,
      status: idea.status,
      merge_sha: target.merge_sha,
      warnings: warning ? [warning] : [],
    };
    return { state: merged ? 'succeeded' : ending.state, reason, result };
  });
}
