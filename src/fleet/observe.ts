import { approvedPulls, firstDrift } from '../core/fleet/ideas.ts';
import type { Observation } from '../core/ideas/pull.ts';
import type { Idea, LedgerEvent } from '../core/ideas/types.ts';
import { newEvent } from '../ledger/identity.ts';
import { canonical } from '../system/digest.ts';
import { statusWithoutApproval } from './gates.ts';

/** What the fleet's ledger should say of all targets' pull requests together, if that is news. */
export function eventsAfter(idea: Idea, observations: Observation[]): LedgerEvent[] {
  const { idea_id, status, merge_approval, forge, outcomes } = idea;
  const make = (event: LedgerEvent['event'], fields: Partial<LedgerEvent> = {}): LedgerEvent =>
    newEvent({ idea_id, event, actor: 'system-sync', observations, ...fields });
  const having = (state: Observation['pr_state']): number =>
    observations.filter(({ pr_state }) => pr_state === state).length;
  const moved = firstDrift(approvedPulls(idea), observations);
  if (having('merged') === observations.length) {
    const approval = { approval_present: merge_approval !== null, approval_matched_head: !moved };
    const outcome = { type: 'merge_external', status: 'merged_external', ...approval, targets: observations };
    return [make('merge_observed_external', { outcome })];
  }
  const closed = (prior_status: Idea['status']): LedgerEvent =>
    make('idea_closed', { outcome: { type: 'closed', prior_status, targets: observations } });
  if (having('closed') === observations.length) return [closed(status)];

  const events: LedgerEvent[] = [];
  if (merge_approval && moved)
    events.push(make('merge_approval_invalidated', { note: moved, restore_status: statusWithoutApproval(idea) }));
  const recorded = outcomes.findLast((outcome) => outcome.status === 'partial')?.targets ?? [];
  if (having('merged') > recorded.filter((target) => target.status === 'merged').length) {
    const targets = observations.map((seen) => ({
      ...seen,
      status: seen.pr_state === 'merged' ? 'merged' : 'not_merged',
    }));
    events.push(make('merge_partially_completed', { outcome: { type: 'merge', idea_id, status: 'partial', targets } }));
  }
  // Some are merged and the rest closed, so no verb could take it further.
  if (having('open') === 0) events.push(closed('partially_merged'));
  const known = new Set(forge.targets.map(canonical));
  return events.length > 0 || observations.every((seen) => known.has(canonical(seen))) ? events : [make('forge_sync')];
}
