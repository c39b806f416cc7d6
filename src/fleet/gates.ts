import { UserError } from '../core/errors.ts';
import { approvedPulls, firstDrift, headsOf, pinsOf, pullsOf, roleAt, targetsOf } from '../core/fleet/ideas.ts';
import { illegality } from '../core/ideas/apply.ts';
import type { DecisionName } from '../core/ideas/decision.ts';
import type { EventType, Status } from '../core/ideas/lifecycle.ts';
import type { Idea, LedgerEvent } from '../core/ideas/types.ts';
import { approvalDigest, isMergeSigned } from '../ledger/identity.ts';
import { implementationRules } from '../pipeline/gates/implementation.ts';
import { type Ruling, refusal } from '../pipeline/gates/ruling.ts';
import { statusBeforeApproval } from '../pipeline/observe.ts';

export const MERGEABLE: Status[] = ['approved_for_merge', 'partially_merged'];

/** What has been merged stays merged, whatever becomes of the approval. */
export const statusWithoutApproval = (idea: Idea): Status =>
  idea.status === 'partially_merged' ? idea.status : statusBeforeApproval(idea);

/** The targets become part of the idea, and so of the digest that is signed. */
function approve(ruling: Ruling): LedgerEvent[] {
  const { idea, decision } = ruling;
  if (!decision.pins) {
    if (idea.validation.approvable && (idea.status === 'proposed' || pinsOf(idea).length === 0))
      throw refusal('approve', idea);
    return implementationRules.approve(ruling);
  }
  const { title, summary, category } = idea;
  const targets = decision.pins.map((pin, index) => ({
    ...pin,
    role: roleAt(index),
    candidate_context: { title, summary, category },
  }));
  const approval_digest = approvalDigest({ ...idea, implementation: { targets } });
  return implementationRules.approve({
    ...ruling,
    sign: (event, fields) => ruling.sign(event, { ...fields, targets, approval_digest }),
  });
}

function revoke(ruling: Ruling): LedgerEvent[] {
  const { idea, make, decision } = ruling;
  return idea.status === 'partially_merged' && idea.merge_approval
    ? [make('merge_approval_invalidated', { note: decision.note, restore_status: idea.status })]
    : implementationRules.revoke(ruling);
}

function requestChanges({ idea, sign, decision: { note, pulls = [] } }: Ruling): LedgerEvent[] {
  if (illegality(idea, { event: 'changes_requested' })) throw refusal('request changes to', idea);
  const targets = pulls.map(({ repo, pr_url, pr_number, head_sha }) => ({
    repo,
    pr_url,
    pr_number,
    reviewed_head_sha: head_sha,
  }));
  return [sign('changes_requested', { note, targets })];
}

const APPROVALS: Partial<Record<Status, EventType>> = {
  implemented: 'merge_approved',
  changes_requested: 'merge_approved',
  approved_for_merge: 'merge_approved',
  merge_failed: 'merge_retry_approved',
  partially_merged: 'merge_approval_renewed',
};

function approveMerge(ruling: Ruling): LedgerEvent[] {
  const { idea, signer, make, sign, decision } = ruling;
  const { pulls = [], note, seen } = decision;
  const event = APPROVALS[idea.status];
  if (!event || pulls.length !== targetsOf(idea).length) throw refusal('approve the merge of', idea);
  const known = pullsOf(ruling);
  // A printed signal may be sent long after it was made.
  if (headsOf(known) !== seen && firstDrift(known, pulls))
    throw new UserError(`A pull request of ${idea.idea_id} has changed since you saw it. Review it again.`);
  if (MERGEABLE.includes(idea.status) && !firstDrift(approvedPulls(idea), pulls) && isMergeSigned(ruling, signer))
    return [];

  const source_status = idea.merge_approval ? statusWithoutApproval(idea) : idea.status;
  const again = idea.status === 'approved_for_merge';
  return [
    ...(again ? [make('merge_approval_invalidated', { note: 'approved again', restore_status: source_status })] : []),
    sign(event, { note, source_status, targets: pulls.map((pull, index) => ({ ...pull, role: roleAt(index) })) }),
  ];
}

function merge({ idea, decision: { pulls = [] } }: Ruling): LedgerEvent[] {
  if (!MERGEABLE.includes(idea.status) || !idea.merge_approval) throw refusal('merge', idea);
  if (pulls.length !== targetsOf(idea).length || firstDrift(approvedPulls(idea), pulls))
    throw new UserError(
      `The merge approval of ${idea.idea_id} is not for these heads. Give it again with "approve-merge".`,
    );
  return [];
}

/** Where a fleet's idea differs from a repository's, because it has several targets. */
export const fleetRules: Partial<Record<DecisionName, (ruling: Ruling) => LedgerEvent[]>> = {
  approve,
  revoke,
  'request-changes': requestChanges,
  'approve-merge': approveMerge,
  merge,
};
