import { UserError } from '../core/errors.ts';
import type { Decision, DecisionName } from '../core/ideas/decision.ts';
import type { Idea, LedgerEvent } from '../core/ideas/types.ts';
import { fleetRules } from '../fleet/gates.ts';
import { approvalDigest, newEvent, signApproval } from '../ledger/identity.ts';
import { requireUnpaused } from '../ledger/layout.ts';
import { conflictMessage } from '../ledger/ledger.ts';
import type { IdeaHistory } from '../ledger/replay.ts';
import { implementationRules } from './gates/implementation.ts';
import { mergeRules } from './gates/merge.ts';
import type { Gate, Ruling } from './gates/ruling.ts';
import { requireCurrent } from './memory.ts';
import { liveMerge } from './runs.ts';

const RULES: Record<DecisionName, (ruling: Ruling) => LedgerEvent[]> = { ...implementationRules, ...mergeRules };

/**
 * The events that carry out a decision. Throws when it is not allowed. The CLI calls this to refuse early, and the
 * workflow's activity calls it again under the ledger's lock, where it counts.
 */
export function eventsFor(decision: Decision, history: IdeaHistory, gate: Gate): LedgerEvent[] {
  const { idea_id } = history.idea;
  const { signal, actor, digest, request_id, job } = decision;
  const conflict = conflictMessage(history);
  if (conflict) throw new UserError(conflict);
  requireCurrent(gate, history.events);
  const make: Ruling['make'] = (event, fields) => newEvent({ idea_id, event, actor, ...fields }, request_id);
  // A retry of a decision that has already been written.
  const last = history.events.findLast(({ event, event_id }) => make(event).event_id === event_id);
  if (last && (!job || signal === 'merge' || last.run_id === job)) return [];
  requireDigest(history.idea, digest);

  const merging = liveMerge(gate.home, idea_id);
  if (merging && merging.id !== job)
    throw new UserError(`${idea_id} is being merged. Follow that with "e3d-pilot jobs attach ${merging.id}".`);
  const sign: Ruling['sign'] = (event, fields) =>
    signApproval(make(event, { approval_digest: digest, ...fields }), gate.signer);
  const events = ((gate.kind && fleetRules[signal]) || RULES[signal])({ ...gate, ...history, decision, make, sign });
  if (job || signal === 'resume') requireUnpaused(gate.repo, gate.kind);
  return events;
}

export function requireDigest(idea: Idea, digest: string): void {
  if (digest === approvalDigest(idea)) return;
  throw new UserError(
    `${idea.idea_id} is not what you saw: its digest differs. Read it again with "e3d-pilot ideas show ${idea.idea_id}".`,
  );
}
