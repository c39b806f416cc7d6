import type { Candidate } from '../core/ideas/candidate.ts';
import type { Idea } from '../core/ideas/types.ts';
import { approvalDigest, ideaIdOf, newEvent } from '../ledger/identity.ts';
import { type LedgerPlace, ledgerAt } from '../ledger/ledger.ts';

export interface Origin {
  runId: string;
  candidateId: string;
  actor: string;
}

/** Adds a proposed idea, unless that run and candidate have one. Then `created` is false. */
export async function appendProposal(
  place: LedgerPlace,
  { runId, candidateId, actor }: Origin,
  candidate: Candidate,
): Promise<{ idea: Idea; created: boolean }> {
  const ledger = ledgerAt(place);
  const { repo: root, kind } = ledger;
  const idea_id = ideaIdOf(root, runId, candidateId, kind);
  const origin = { workspace_kind: kind, workspace_path: root, source_run_id: runId, source_candidate: candidateId };
  // The same proposal on two branches is one event once they are merged.
  const cause = `${idea_id} ${approvalDigest(candidate)}`;
  let created = false;
  const { idea } = await ledger.append(idea_id, (existing) => {
    created = !existing;
    return existing ? [] : [newEvent({ idea_id, event: 'idea_proposed', actor, ...origin, candidate }, cause)];
  });
  return { idea, created };
}
