import { commitsOf, folderName, type IdeaEvents } from './commits.ts';
import { isFailure, isOutcome, ledgerTrace, relationOf } from './trace.ts';

const named = ({ idea }: IdeaEvents) => ({ idea_id: idea.idea_id, title: idea.title });
const distinct = (values: string[]): string[] => [...new Set(values)];

function lineage(history: IdeaEvents) {
  const { idea, events } = history;
  const commits = commitsOf(history);
  const outcomes = events.filter(isOutcome);
  const [produced, observed] = ['produced_commit', 'observed_commit'].map((wanted) =>
    commits.some(({ relation }) => relation === wanted),
  );
  const summaries = {
    rejected: idea.status === 'rejected',
    shipped: produced,
    shipped_externally: observed,
    in_progress: events.slice(1).some(relationOf),
    no_activity: true,
  };
  return {
    ...named(history),
    has_produced_commit: produced,
    has_observed_commit: observed,
    has_outcome: outcomes.length > 0,
    evidence: distinct([...commits.map(({ event }) => event), ...outcomes].map(({ event_id }) => event_id)),
    status_summary: Object.entries(summaries).find(([, holds]) => holds)?.[0] as keyof typeof summaries,
  };
}

function reversals(history: IdeaEvents) {
  const event_ids = history.events.flatMap(({ event, event_id }) => (event === 'changes_requested' ? [event_id] : []));
  if (event_ids.length < 2) return undefined;
  return { ...named(history), changes_requested_count: event_ids.length, event_ids, final_status: history.idea.status };
}

function crossRepo(history: IdeaEvents) {
  if (history.idea.workspace_kind !== 'fleet') return undefined;
  const commits = commitsOf(history);
  const proposed_repos = distinct((history.idea.repos ?? []).map(folderName)).sort();
  const actual_repos = distinct(commits.map(({ repo }) => repo)).sort();
  return {
    ...named(history),
    proposed_repos,
    actual_repos,
    matches: proposed_repos.join('/') === actual_repos.join('/'),
    evidence: distinct(commits.map(({ event }) => event.event_id)),
  };
}

/** Each gives an idea's row, or nothing when the question is not about that idea. */
export const QUERIES = {
  lineage,
  reversals,
  failures: (history: IdeaEvents) => (history.events.some(isFailure) ? ledgerTrace(history) : undefined),
  'cross-repo': crossRepo,
};

export type QueryName = keyof typeof QUERIES;
export type QueryRow<Name extends QueryName> = NonNullable<ReturnType<(typeof QUERIES)[Name]>>;
