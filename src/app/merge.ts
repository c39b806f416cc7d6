import { UserError } from '../core/errors.ts';
import {
  approvedPull,
  drift,
  type KnownPull,
  type PullTarget,
  pullIn,
  pullName,
  shortSha,
} from '../core/ideas/pull.ts';
import { JOB_INPUT } from '../core/job.ts';
import { type MergeRequest, PIPELINE_REQUEST } from '../core/run.ts';
import { idStamp, oneLine } from '../core/text.ts';
import { openForge } from '../forge/open.ts';
import type { Job } from '../jobs/job.ts';
import { isMergeSigned } from '../ledger/identity.ts';
import type { MergeResult } from '../pipeline/merge.ts';
import { observeOpen } from '../pipeline/observe.ts';
import { liveMerge } from '../pipeline/runs.ts';
import { loadOptionalConfig } from './config.ts';
import type { Context } from './context.ts';
import { asItStands, type Case, type DecisionResult, type GateOptions, openCase, passGate, tryGate } from './gate.ts';
import { newJob } from './new-job.ts';

export type { MergeResult };

export interface MergeOptions extends GateOptions {
  /** The head that the person reviewed. Default: the last that the ledger has recorded. */
  headSha?: string;
  /** The base that they saw it compared with. */
  base?: string;
}

function requireSeen({ head_sha, ...pull }: PullTarget, { headSha: given, base }: MergeOptions): void {
  if (base !== undefined && base !== pull.base_branch)
    throw new UserError(`The base of ${pullName(pull)} is ${pull.base_branch}, not ${oneLine(base)}. Review it again.`);
  if (given === undefined) return;
  if (!/^[0-9a-f]{7,64}$/i.test(given)) throw new UserError('--head-sha needs at least 7 hex digits of a commit.');
  if (!head_sha.startsWith(given.toLowerCase()))
    throw new UserError(`The head of ${pullName(pull)} is ${shortSha(head_sha)}, not ${given}. Review it again.`);
}

/** Finds the pull request as the person saw it, and takes it out of draft. Returns what the gate needs to approve it. */
async function readyForApproval(subject: Case, signal: 'approve-merge' | 'merge', options: MergeOptions) {
  const { context, repository, events } = subject;
  const approves = signal === 'merge';
  tryGate(subject, { signal, approves, pull: pullIn(events) });
  // The gate has refused an idea without one.
  const known = pullIn(events) as KnownPull;
  const forge = await openForge(repository, context.env, known.publish_backend);
  const { pull, target, checks } = await observeOpen(forge, known);
  requireSeen(target, options);
  const moved = options.headSha === undefined && known.head_sha !== '' && drift(known, target);
  if (moved) {
    throw new UserError(
      `${pullName(known)} is not as it was last seen: ${moved}. Review it, then pass --head-sha ${shortSha(target.head_sha)}.`,
    );
  }
  if (target.head_sha !== known.publishedSha)
    context.say(`No run has verified or reviewed ${shortSha(target.head_sha)}.`);
  const failed = checks.filter(({ state }) => state === 'failed').map(({ name }) => name);
  if (failed.length > 0) context.say(`These checks have failed: ${oneLine(failed.join(', '))}.`);
  if (pull.draft) await forge.markReady(pull);
  return { signal, approves, seen: known.head_sha, pull: target };
}

/** The second gate. The approval holds for one pull request, base and head. */
export async function approveMerge(context: Context, options: MergeOptions): Promise<DecisionResult & PullTarget> {
  const subject = await openCase(context, options);
  const wish = await readyForApproval(subject, 'approve-merge', options);
  return { ...wish.pull, ...(await passGate(subject, wish)) };
}

function prepareMerge(
  { context, repository, idea, digest, actor }: Case,
  request: Pick<MergeRequest, 'pull' | 'tracking'>,
): Job {
  const { idea_id } = idea;
  const job = newJob(context, {
    id: `merge-${idea_id.slice(5)}-${idStamp()}`,
    kind: 'merge',
    label: oneLine(idea.title ?? idea_id, 100),
    summary: `Merge ${idea_id}`,
    repo: repository.root,
    idea_id,
  });
  job.writeJson(PIPELINE_REQUEST, { ideaId: idea_id, digest, actor, ...request } satisfies MergeRequest);
  job.writeJson(JOB_INPUT, { job: job.id });
  return job;
}

/** Starts the merge of what was approved. */
export async function mergeIdea(context: Context, options: MergeOptions): Promise<DecisionResult> {
  const subject = await openCase(context, options);
  const { idea, gate } = subject;
  const live = liveMerge(gate.home, idea.idea_id);
  if (live) return { ...asItStands(subject), job_id: live.id };
  const { approval, tracking } = loadOptionalConfig(gate.repo);
  const standing = idea.status === 'approved_for_merge' ? approvedPull(idea) : undefined;
  if (standing) requireSeen(standing, options);
  const wish =
    standing || approval.merge_required
      ? ({ signal: 'merge', pull: standing } as const)
      : await readyForApproval(subject, 'merge', options);
  return passGate(subject, wish, async () => {
    if (standing && !isMergeSigned(subject, gate.signer)) {
      context.say(
        `The merge approval by ${idea.merge_approval?.actor} is not signed by this home folder. It is honoured because you asked for this merge.`,
      );
    }
    await context.session();
    return prepareMerge(subject, { pull: wish.pull as PullTarget, tracking });
  });
}
