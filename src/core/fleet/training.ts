import type * as z from 'zod';
import type { EventType } from '../ideas/lifecycle.ts';
import type { Idea, LedgerEvent } from '../ideas/types.ts';
import { groupBy } from '../provenance/run.ts';
import type { trainingSchema } from './config.ts';

export type Training = Required<z.output<typeof trainingSchema>>;

export const DEFAULT_TRAINING: Training = {
  min_reviewed_ideas: 30,
  min_implemented_ideas: 10,
  require_negative_examples: true,
  outcome_windows: ['7d', '30d'],
};

export const SCHEMAS = {
  ideation: 'e3d-qwen-ideation-v1',
  preferences: 'e3d-qwen-preference-v1',
  implementation: 'e3d-qwen-implementation-v1',
};

/** An idea as it stood at the cutoff. */
export interface Example {
  idea: Idea;
  events: LedgerEvent[];
  /** The ledger that holds it. */
  workspace: string;
}

/** Least held out first. */
const SPLITS = ['training', 'validation', 'evaluation'] as const;
type Split = (typeof SPLITS)[number];

const measures = (window: string | undefined) => (event: LedgerEvent) =>
  event.event === 'outcome_recorded' && event.outcome?.window === window;

/** An id's digits are a hash, so a fifth of all ideas go to validation, and the same ones every week. */
function splitOf({ idea, events }: Example, { outcome_windows }: Training): Split {
  if (events.some(measures(outcome_windows.at(-1)))) return 'evaluation';
  return Number.parseInt(idea.idea_id.slice('idea-'.length), 16) % 5 === 0 ? 'validation' : 'training';
}

const DECIDING: EventType[] = ['implementation_approved', 'idea_rejected', 'idea_revoked'];

/** What a person decided at the first gate. An approval that was taken back, or given by the config, is no label. */
function verdictOn({ events }: Example): LedgerEvent | undefined {
  const last = events.findLast(({ event }) => DECIDING.includes(event));
  return last?.event === 'idea_revoked' || last?.actor === 'config' ? undefined : last;
}

const decisionOf = (verdict?: LedgerEvent): 'approved' | 'rejected' | null =>
  verdict ? (verdict.event === 'idea_rejected' ? 'rejected' : 'approved') : null;

function sideOf(example: Example) {
  const { idea_id, title, summary, status, changes_requested_review } = example.idea;
  const verdict = verdictOn(example);
  return status === 'changes_requested'
    ? { idea_id, title, summary, decision: status, reason: changes_requested_review?.reason ?? null }
    : { idea_id, title, summary, decision: decisionOf(verdict), reason: verdict?.note ?? null };
}

const isNegative = (example: Example): boolean =>
  ['rejected', 'changes_requested'].includes(sideOf(example).decision ?? '');

function ideationOf(example: Example) {
  const { idea } = example;
  const { focus, title, summary, repos, scores, category, analogy, dedup_rationale, validation } = idea;
  const { workspace_kind = null, workspace_path = null, provenance, content_digests, rank, selected_by_model } = idea;
  const origin = { run_id: idea.source_run_id ?? null, candidate_id: idea.source_candidate ?? null };
  const verdict = verdictOn(example);
  const { note: reason = null, actor = null, timestamp = null } = verdict ?? {};
  return {
    source: { workspace_kind, workspace_path, ...origin, provenance, content_digests },
    candidate: { focus, title, summary, repos, scores, category, analogy, dedup_rationale, validation },
    model_selection: { rank, selected_by_model },
    label: { decision: decisionOf(verdict), reason, actor, timestamp },
  };
}

function implementationOf({ idea }: Example) {
  const { title, summary, repos, scores, forge, changes_requested_review, outcomes } = idea;
  const typed = (...types: string[]) => outcomes.filter(({ type = '' }) => types.includes(type));
  return {
    approved_idea: {
      title,
      summary,
      repos,
      scores,
      approval: idea.implementation_approval,
      target_plan: idea.implementation.targets,
    },
    delivery: {
      implementation: typed('implementation'),
      merge: typed('merge', 'merge_external'),
      forge,
      changes_requested_review,
      outcomes: typed('metrics', 'closed', 'revert'),
    },
  };
}

/** Each approved idea against each that was turned down in the same run. */
function pairsIn(examples: Example[]): [Example, Example][] {
  const runOf = ({ workspace, idea }: Example): string =>
    JSON.stringify([workspace, idea.source_run_id ?? idea.idea_id]);
  const negatives = groupBy(examples.filter(isNegative), runOf);
  return examples
    .filter((example) => sideOf(example).decision === 'approved')
    .flatMap((chosen) =>
      (negatives.get(runOf(chosen)) ?? []).map((rejected): [Example, Example] => [chosen, rejected]),
    );
}

export function recordsOf(examples: Example[], training: Training, cutoff: string) {
  const head = (file: keyof typeof SCHEMAS, kind: string, ...about: [Example, ...Example[]]) => ({
    schema_version: SCHEMAS[file],
    record_id: [kind, ...about.map(({ idea }) => idea.idea_id)].join(':'),
    idea_id: about[0].idea.idea_id,
    // A pair is held out if either of its ideas is, or training would see that idea.
    split: SPLITS.findLast((split) => about.some((example) => splitOf(example, training) === split)) as Split,
    cutoff,
  });
  const wasBuilt = ({ idea }: Example): boolean =>
    idea.outcomes.some(({ type, adopted }) => type === 'implementation' && !adopted);
  return {
    ideation: examples.map((example) => ({ ...head('ideation', 'ideation', example), ...ideationOf(example) })),
    preferences: pairsIn(examples).map(([chosen, rejected]) => ({
      ...head('preferences', 'preference', chosen, rejected),
      compared_idea_id: rejected.idea.idea_id,
      comparable_context: {
        workspace_kind: chosen.idea.workspace_kind ?? null,
        source_run_id: chosen.idea.source_run_id,
      },
      chosen: sideOf(chosen),
      rejected: sideOf(rejected),
    })),
    implementation: examples
      .filter(wasBuilt)
      .map((example) => ({ ...head('implementation', 'implementation', example), ...implementationOf(example) })),
  };
}

/** Each count is of ideas, and takes in those to which it happened from `since` on. */
export function readinessOf(examples: Example[], training: Training, since: string | null, cutoff: string) {
  const isRecent = (event?: LedgerEvent): boolean =>
    event !== undefined && Date.parse(event.timestamp) >= Date.parse(since ?? '1970');
  const where = (test: (event: LedgerEvent) => boolean): number =>
    examples.filter(({ events }) => events.some((event) => test(event) && isRecent(event))).length;
  const having = (...types: EventType[]): number => where(({ event }) => types.includes(event));
  const verdicts = examples.map(verdictOn).filter(isRecent).map(decisionOf);
  const counts = {
    proposed: having('idea_proposed'),
    reviewed: verdicts.length,
    approved: verdicts.filter((decision) => decision === 'approved').length,
    rejected: verdicts.filter((decision) => decision === 'rejected').length,
    implementation_successes: having('implementation_completed'),
    implementation_failures: having('implementation_failed'),
    merge_approvals: having('merge_approved'),
    merged: having('merge_completed', 'merge_observed_external'),
    partially_merged: having('merge_partially_completed'),
    closed: having('idea_closed'),
    reverted: having('idea_reverted'),
    outcomes_7d: where(measures('7d')),
    outcomes_30d: where(measures('30d')),
  };
  const unmet = {
    min_reviewed_ideas: counts.reviewed < training.min_reviewed_ideas,
    min_implemented_ideas: counts.implementation_successes < training.min_implemented_ideas,
    require_negative_examples:
      training.require_negative_examples && counts.rejected + having('changes_requested') === 0,
  };
  const unmet_thresholds = Object.entries(unmet).flatMap(([name, isUnmet]) => (isUnmet ? [name] : []));
  return { since, cutoff, ready: unmet_thresholds.length === 0, unmet_thresholds, training_config: training, counts };
}

export type Readiness = ReturnType<typeof readinessOf>;
