import { UserError } from '../../core/errors.ts';
import type { Decision, IdeaAddress } from '../../core/ideas/decision.ts';
import type { EventType, Status } from '../../core/ideas/lifecycle.ts';
import type { Idea, LedgerEvent } from '../../core/ideas/types.ts';
import type { IdeaHistory } from '../../ledger/replay.ts';
import type { Signer } from '../../system/signer.ts';

export interface Gate {
  repo: string;
  kind?: IdeaAddress['kind'];
  home: string;
  signer: Signer;
}

/** All that a rule needs to turn one decision into events. */
export interface Ruling extends Gate, IdeaHistory {
  decision: Decision;
  make(event: EventType, fields?: Partial<LedgerEvent>): LedgerEvent;
  /** The same, for an event on whose strength work may later start with nobody watching. */
  sign(event: EventType, fields?: Partial<LedgerEvent>): LedgerEvent;
}

const NEXT_STEP: Partial<Record<Status, string>> = {
  proposed: 'Approve it first with "e3d-pilot ideas approve ID".',
  approved_for_implementation: 'Implement it with "e3d-pilot ideas implement ID", or take that back with "revoke".',
  implementation_failed: 'Try it again with "e3d-pilot ideas implement ID".',
  implementing: 'Follow or cancel it with "e3d-pilot jobs".',
  implemented: 'Review it, then use "e3d-pilot ideas approve-merge ID" or "request-changes".',
  changes_requested: 'Have them made with "e3d-pilot ideas implement ID", or use "approve-merge".',
  approved_for_merge: 'Merge it with "e3d-pilot ideas merge ID".',
  merge_failed: 'Review it, then run "e3d-pilot ideas approve-merge ID" again.',
  partially_merged: 'Finish it with "e3d-pilot ideas approve-merge ID" and "merge".',
  rejected: 'Propose it again to reopen it.',
};

export const nextStep = ({ idea_id, status }: Idea): string =>
  (NEXT_STEP[status] ?? 'See its history with "e3d-pilot ideas show ID".').replace('ID', idea_id);

export const refusal = (verb: string, idea: Idea): UserError =>
  new UserError(`Cannot ${verb} ${idea.idea_id}: it is ${idea.status}. ${nextStep(idea)}`);
