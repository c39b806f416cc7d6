import { type Candidate, candidateSchema } from '../ideas/candidate.ts';
import { missingScores, whyIneligible } from './rank.ts';
import { candidateId, type Slate, type Suggestion } from './types.ts';

/** A suggestion as the ledger records it. */
export function candidateOf(
  suggestion: Suggestion,
  { suggestions, modelSelected, focus = 'default' }: Slate,
): Candidate {
  const { number, title, description, rationale, category, analogy, provider, model } = suggestion;
  const { attraction, retention, revenue, effort, ensemble } = suggestion;
  const obstacle = whyIneligible(suggestion);
  return candidateSchema.parse({
    rank: suggestions.indexOf(suggestion) + 1,
    selected_by_model: number === modelSelected,
    focus,
    title: title || null,
    summary: description || null,
    repos: suggestion.paths,
    scores: { attraction, retention, revenue, effort, ensemble },
    category,
    analogy,
    dedup_rationale: rationale,
    provenance: {
      source_candidate: candidateId(number),
      duplicate: false,
      raw_repos: suggestion.repos ?? null,
      ...(provider && { provider, model: model ?? provider }),
    },
    validation: {
      approvable: !obstacle,
      eligibility_reason: obstacle,
      warnings: missingScores(suggestion, focus).map((name) => `it has no ${name} score from 1 to 5`),
    },
  });
}
