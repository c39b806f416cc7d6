import type { Candidate } from './candidate.ts';
import type { EventType, Status } from './lifecycle.ts';

type Fields = Record<string, unknown>;

export interface ImplementationTarget {
  repo: string;
  role: string;
  run_id: string;
  status: 'succeeded' | 'failed';
  approved_base_sha: string;
  actual_start_sha: string;
  base_branch: string;
  branch: string | null;
  worktree: string | null;
  commit_shas: string[];
  changed_files: string[];
  changed_file_count: number;
  changed_lines: number;
  verification: { command: string; exit_status: number }[];
  review_outcome: 'passed' | 'failed' | null;
  publish_backend: string | null;
  pr_url: string | null;
  pr_number: number | null;
  final_pr_head_sha: string | null;
  failure?: { stage: string; reason: string };
  /** The commit that was verified and reviewed. The published head adds only the run's audit files to it. */
  reviewed_sha?: string;
  skipped_reviewers?: string[];
  /** Refs that hold work which did not reach a branch. */
  saved_refs?: string[];
}

export interface Outcome extends Fields {
  type?: string;
  targets?: (Partial<Omit<ImplementationTarget, 'status'>> & { status?: string })[];
  metrics?: ({ key: string } & Fields)[];
}

/** One line of `events.jsonl`. */
export interface LedgerEvent {
  schema_version: 1;
  event_id: string;
  idea_id: string;
  event: EventType;
  timestamp: string;
  actor: string;
  note?: string;
  workspace_kind?: string;
  workspace_path?: string;
  source_run_id?: string;
  source_candidate?: string;
  candidate?: Candidate;
  approval_digest?: string;
  /** On approvals that we write: proof that they came through this home's gate. */
  signature?: string;
  /** On events that start an implementation: its run. */
  run_id?: string;
  /** On a follow-up: the failed checks and the comments that it answers. */
  causes?: string[];
  targets?: Fields[];
  head_sha?: string;
  source_status?: Status;
  restore_status?: Status;
  observations?: Fields[];
  outcome?: Outcome;
  tracking?: Fields;
  kind?: 'finding' | 'decision';
  text?: string;
  evidence_ref?: unknown;
}

export interface Approval {
  actor: string;
  approved_at: string;
  digest: string | null;
  note: string | null;
  event_id: string;
}

/** `idea.json`: what an idea's events add up to. */
export interface Idea extends Candidate {
  schema_version: 1;
  idea_id: string;
  workspace_kind?: string;
  workspace_path?: string;
  source_run_id?: string;
  source_candidate?: string;
  created_at: string;
  updated_at: string;
  status: Status;
  last_event_id: string;
  last_decision_actor: string | null;
  last_decision_at: string | null;
  implementation_approval: Approval | null;
  merge_approval: (Approval & { head_sha: string | null; targets: Fields[]; source_status: Status }) | null;
  changes_requested_review: ({ reason: string | null } & Fields) | null;
  outcomes: Outcome[];
  outcomes_latest: Record<string, Fields>;
  forge: { targets: Fields[] };
  tracking: Fields;
  notes?: Pick<LedgerEvent, 'event_id' | 'timestamp' | 'actor' | 'kind' | 'text' | 'evidence_ref'>[];
}
