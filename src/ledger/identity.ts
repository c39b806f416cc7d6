import type { Idea, LedgerEvent } from '../core/ideas/types.ts';
import { timestamp } from '../core/text.ts';
import { canonical, randomHex, sha256 } from '../system/digest.ts';
import type { Signer } from '../system/signer.ts';
import type { LedgerKind } from './layout.ts';

const hashOf = (value: object): string => sha256(`${canonical(value)}\n`);

/** An idea is named by where it came from. Its content plays no part. */
export function ideaIdOf(workspace: string, runId: string, candidateId: string, kind: LedgerKind = 'repo'): string {
  const source = {
    candidate_identifier: candidateId,
    source_run_id: runId,
    workspace_kind: kind,
    workspace_path: workspace,
  };
  return `idea-${hashOf(source).slice(0, 12)}`;
}

/** What an approval is bound to. */
export function approvalDigest({
  category,
  dedup_rationale,
  implementation,
  repos,
  scores,
  summary,
  title,
}: Idea): string {
  const { attraction = null, effort = null, retention = null, revenue = null } = scores ?? {};
  return hashOf({
    category: category ?? null,
    dedup_rationale: dedup_rationale ?? null,
    implementation_target_plan: implementation?.targets ?? [],
    repos: repos ?? [],
    scores: { attraction, effort, retention, revenue },
    summary: summary ?? null,
    title: title ?? null,
  });
}

type EventFields = Omit<LedgerEvent, 'schema_version' | 'event_id' | 'timestamp'>;

/** Give a `cause` when the step may be retried: the same cause makes the same id, which the ledger then skips. */
export function newEvent(fields: EventFields, cause?: string): LedgerEvent {
  const id = cause ? sha256(`${cause} ${fields.event}`).slice(0, 24) : randomHex(24);
  return {
    schema_version: 1,
    event_id: `evt-${id}`,
    timestamp: timestamp(),
    ...fields,
    note: fields.note || undefined,
  };
}

export function signApproval(event: LedgerEvent, signer: Signer): LedgerEvent {
  return { ...event, signature: signer.sign('approval', signedPart(event)) };
}

function signedPart({
  event,
  event_id,
  idea_id,
  actor,
  timestamp,
  approval_digest,
  note,
  targets,
}: LedgerEvent): object {
  return { event, event_id, idea_id, actor, timestamp, approval_digest, note, targets };
}

/** Whether the decision was given through this home's gate, and not by the original tool or in a pulled commit. */
export function isSigned(event: LedgerEvent | undefined, signer: Signer | undefined): boolean {
  return Boolean(event && signer?.verify('approval', signedPart(event), event.signature));
}

/** The same for the idea's current implementation approval. */
export function isApprovalSigned(idea: Idea, events: LedgerEvent[], signer: Signer | undefined): boolean {
  return isSigned(
    events.find(({ event_id }) => event_id === idea.implementation_approval?.event_id),
    signer,
  );
}
