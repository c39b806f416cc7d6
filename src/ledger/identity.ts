import type { Candidate } from '../core/ideas/candidate.ts';
import type { Approval, Idea, LedgerEvent } from '../core/ideas/types.ts';
import { timestamp } from '../core/text.ts';
import { canonical, randomHex, sha256 } from '../system/digest.ts';
import type { Signer } from '../system/signer.ts';
import type { LedgerKind } from './layout.ts';
import type { IdeaHistory } from './replay.ts';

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

/** The forge issue that the idea came from, which its merge closes. */
export function issueOf({ provenance }: Candidate): number | undefined {
  const number = (provenance as { issue?: { number?: number } } | null)?.issue?.number;
  return Number.isSafeInteger(number) && Number(number) > 0 ? number : undefined;
}

/** What an approval is bound to. For an idea without an issue, it is the original tool's digest. */
export function approvalDigest(idea: Candidate): string {
  const { category, dedup_rationale, implementation, repos, scores, summary, title } = idea;
  const { attraction = null, effort = null, retention = null, revenue = null } = scores ?? {};
  return hashOf({
    category: category ?? null,
    dedup_rationale: dedup_rationale ?? null,
    implementation_target_plan: implementation?.targets ?? [],
    issue: issueOf(idea),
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

const eventOf = (approval: Approval | null, events: LedgerEvent[]): LedgerEvent | undefined =>
  events.find(({ event_id }) => event_id === approval?.event_id);

/** The same for the idea's current implementation approval. */
export const isApprovalSigned = (idea: Idea, events: LedgerEvent[], signer: Signer | undefined): boolean =>
  isSigned(eventOf(idea.implementation_approval, events), signer);

export const isMergeSigned = ({ idea, events }: Pick<IdeaHistory, 'idea' | 'events'>, signer: Signer): boolean =>
  isSigned(eventOf(idea.merge_approval, events), signer);
