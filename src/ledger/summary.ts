import type { Candidate } from '../core/ideas/candidate.ts';
import { shortSha } from '../core/ideas/pull.ts';
import type { Idea } from '../core/ideas/types.ts';
import { commitsOf } from '../core/provenance/commits.ts';
import { approvalDigest } from './identity.ts';
import type { IdeaHistory } from './replay.ts';

type Listed = 'idea_id' | 'status' | 'title' | 'category' | 'created_at' | 'updated_at' | 'last_decision_at';

/** Enough of an idea to list it or pick it out, without reading its events. */
export interface IdeaSummary extends Pick<Idea, Listed | 'source_run_id' | 'source_candidate'> {
  /** Its approval digest with an empty target plan, which is equal for exact duplicates. */
  content_digest: string;
  /** Merged, with no metrics recorded since. */
  pending_outcome: boolean;
  /** The first characters of each commit that it produced or observed. */
  commits: string[];
  /** Its first event that the lifecycle refused. */
  conflict?: string;
  /** A checksum of its `idea.json`. */
  snapshot?: string;
}

export const contentDigest = (idea: Candidate): string => approvalDigest({ ...idea, implementation: { targets: [] } });

export function summarize({ idea, events, conflicts }: IdeaHistory): IdeaSummary {
  const last = events.findLast(({ event }) =>
    /^(outcome_recorded|merge_completed|merge_observed_external)$/.test(event),
  );
  return {
    idea_id: idea.idea_id,
    status: idea.status,
    title: idea.title,
    category: idea.category,
    created_at: idea.created_at,
    updated_at: idea.updated_at,
    last_decision_at: idea.last_decision_at,
    source_run_id: idea.source_run_id,
    source_candidate: idea.source_candidate,
    content_digest: contentDigest(idea),
    pending_outcome: idea.status === 'merged' && last?.event !== 'outcome_recorded',
    commits: [...new Set(commitsOf({ idea, events }).map(({ commit }) => shortSha(commit)))],
    conflict: conflicts[0],
  };
}
