export const STATUSES = [
  'proposed',
  'approved_for_implementation',
  'rejected',
  'implementing',
  'implemented',
  'implementation_failed',
  'changes_requested',
  'approved_for_merge',
  'partially_merged',
  'merge_failed',
  'merged',
  'closed',
  'reverted',
] as const;
export type Status = (typeof STATUSES)[number];

interface Rule {
  from: readonly Status[];
  /** Absent when the event leaves the status as it is. */
  to?: Status;
  /** What its `restore_status` may be, when it carries the next status itself. */
  restores?: readonly Status[];
  /** A person's decision, which moves the idea's `last_decision_*` fields. */
  decision?: true;
}

const MERGING = ['approved_for_merge', 'partially_merged'] as const;
/** The statuses in which a pull request is open, and no run is working on it. */
export const PUBLISHED = ['implemented', 'changes_requested', 'merge_failed', ...MERGING] as const;

const RULES = {
  idea_proposed: { from: [], to: 'proposed' },
  implementation_approved: { from: ['proposed'], to: 'approved_for_implementation', decision: true },
  implementation_approval_confirmed: {
    from: ['approved_for_implementation', 'implementation_failed', 'changes_requested', 'implemented'],
    decision: true,
  },
  idea_revoked: { from: ['approved_for_implementation', 'implementation_failed'], to: 'proposed', decision: true },
  pr_adopted: { from: ['proposed'], to: 'implemented', decision: true },
  idea_rejected: { from: ['proposed'], to: 'rejected', decision: true },
  implementation_started: { from: ['approved_for_implementation', 'changes_requested'], to: 'implementing' },
  implementation_completed: { from: ['implementing'], to: 'implemented' },
  implementation_failed: { from: ['implementing'], to: 'implementation_failed' },
  implementation_retry_approved: { from: ['implementation_failed'], to: 'implementing', decision: true },
  follow_up_started: { from: ['implemented', 'approved_for_merge'], to: 'implementing' },
  revision_failed: {
    from: ['implementing'],
    restores: ['implemented', 'changes_requested', 'approved_for_merge', 'implementation_failed'],
  },
  changes_requested: {
    from: ['implemented', 'approved_for_merge', 'merge_failed', 'changes_requested'],
    to: 'changes_requested',
    decision: true,
  },
  merge_approved: { from: ['implemented', 'changes_requested'], to: 'approved_for_merge', decision: true },
  merge_retry_approved: { from: ['merge_failed'], to: 'approved_for_merge', decision: true },
  merge_approval_renewed: { from: ['partially_merged'], decision: true },
  merge_approval_invalidated: {
    from: [...MERGING, 'merge_failed'],
    restores: ['implemented', 'changes_requested', 'partially_merged'],
    decision: true,
  },
  merge_target_merged: { from: MERGING },
  merge_target_failed: { from: MERGING },
  merge_completed: { from: MERGING, to: 'merged' },
  merge_partially_completed: { from: PUBLISHED, to: 'partially_merged' },
  merge_failed: { from: MERGING, to: 'merge_failed' },
  merge_observed_external: { from: PUBLISHED, to: 'merged' },
  idea_closed: { from: PUBLISHED, to: 'closed', decision: true },
  forge_sync: { from: [...PUBLISHED, 'merged'] },
  idea_reverted: { from: ['merged'], to: 'reverted', decision: true },
  outcome_recorded: { from: [...PUBLISHED, 'implementation_failed', 'merged', 'closed', 'reverted'] },
  project_tracking_synced: { from: STATUSES },
  note_appended: { from: STATUSES },
} as const satisfies Record<string, Rule>;

export type EventType = keyof typeof RULES;

/** Undefined for an event type that this version does not know. */
export function ruleOf(event: string): Rule | undefined {
  return Object.hasOwn(RULES, event) ? RULES[event as EventType] : undefined;
}

/** Whether no gate lies ahead, so that no workflow needs to wait for the idea. */
export function isSettled(status: Status): boolean {
  return ['rejected', 'merged', 'closed', 'reverted'].includes(status);
}
