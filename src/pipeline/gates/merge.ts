import { UserError } from '../../core/errors.ts';
import { illegality } from '../../core/ideas/apply.ts';
import { approvedPull, drift, pullIn } from '../../core/ideas/pull.ts';
import type { LedgerEvent } from '../../core/ideas/types.ts';
import { isMergeSigned } from '../../ledger/identity.ts';
import { statusBeforeApproval } from '../observe.ts';
import { type Ruling, refusal } from './ruling.ts';

function requestChanges({ idea, events, make, sign, decision }: Ruling): LedgerEvent[] {
  if (illegality(idea, { event: 'changes_requested' })) throw refusal('request changes to', idea);
  const pull = pullIn(events);
  const targets = pull && [
    { repo: pull.repo, pr_url: pull.pr_url, pr_number: pull.pr_number, reviewed_head_sha: pull.head_sha },
  ];
  const record = decision.unvouched ? make : sign;
  return [record('changes_requested', { note: decision.note, head_sha: pull?.head_sha, targets })];
}

function approveMerge({ idea, events, signer, make, sign, decision }: Ruling): LedgerEvent[] {
  const { pull, note, seen } = decision;
  const again = idea.status === 'approved_for_merge';
  const event = idea.status === 'merge_failed' ? 'merge_retry_approved' : 'merge_approved';
  const known = pullIn(events);
  if (!pull || !known || (!again && illegality(idea, { event }))) throw refusal('approve the merge of', idea);
  // A printed signal may be sent long after it was made.
  if (known.head_sha !== seen && drift(known, pull))
    throw new UserError(`The pull request of ${idea.idea_id} has changed since you saw it. Review it again.`);
  if (again && !drift(approvedPull(idea), pull) && isMergeSigned({ idea, events }, signer)) return [];

  const source_status = idea.merge_approval ? statusBeforeApproval(idea) : idea.status;
  const targets = [{ ...pull, role: 'primary' }];
  return [
    ...(again ? [make('merge_approval_invalidated', { note: 'approved again', restore_status: source_status })] : []),
    sign(event, { note, source_status, targets, head_sha: pull.head_sha }),
  ];
}

/** `approves` is set where the config lets a person's `merge` stand as the approval. */
function merge(ruling: Ruling): LedgerEvent[] {
  const { idea, decision } = ruling;
  if (decision.approves) return approveMerge(ruling);
  if (idea.status !== 'approved_for_merge' || !decision.pull) throw refusal('merge', idea);
  if (drift(approvedPull(idea), decision.pull))
    throw new UserError(`The merge approval of ${idea.idea_id} has changed. Run the command again.`);
  return [];
}

/** The second gate: whether one head of a pull request may be merged. */
export const mergeRules = { 'request-changes': requestChanges, 'approve-merge': approveMerge, merge };
