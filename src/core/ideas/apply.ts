import { UserError } from '../errors.ts';
import { candidateSchema } from './candidate.ts';
import { ruleOf, type Status } from './lifecycle.ts';
import type { Approval, Idea, LedgerEvent } from './types.ts';

/** Why the event may not follow the idea's present state, or undefined when it may. */
export function illegality(
  idea: Idea | undefined,
  event: Pick<LedgerEvent, 'event' | 'restore_status'>,
): string | undefined {
  const rule = ruleOf(event.event);
  if (!rule) return `the event type "${event.event}" is unknown to this version`;
  if (!idea) return event.event === 'idea_proposed' ? undefined : `${event.event} comes before the idea was proposed`;
  if (!rule.from.includes(idea.status)) return `${event.event} is not allowed while the idea is ${idea.status}`;
  if (event.event === 'implementation_approved' && idea.validation.approvable === false) {
    return `the idea is not approvable (${idea.validation.eligibility_reason ?? 'no reason recorded'})`;
  }
  if (rule.restores && !rule.restores.includes(event.restore_status as Status))
    return `restore_status must be ${rule.restores.join(' or ')}`;
  return undefined;
}

const EMPTY_CANDIDATE = candidateSchema.parse({});

function propose(event: LedgerEvent): Idea {
  return {
    ...EMPTY_CANDIDATE,
    ...event.candidate,
    validation: event.candidate?.validation ?? EMPTY_CANDIDATE.validation,
    schema_version: 1,
    idea_id: event.idea_id,
    workspace_kind: event.workspace_kind,
    workspace_path: event.workspace_path,
    source_run_id: event.source_run_id,
    source_candidate: event.source_candidate,
    created_at: event.timestamp,
    updated_at: event.timestamp,
    status: 'proposed',
    last_event_id: event.event_id,
    last_decision_actor: null,
    last_decision_at: null,
    implementation_approval: null,
    merge_approval: null,
    changes_requested_review: null,
    outcomes: [],
    outcomes_latest: {},
    forge: { targets: [] },
    tracking: { project_item_id: null, project_kind: null, project_status: null },
  };
}

function approval({ actor, timestamp, approval_digest, note, event_id }: LedgerEvent): Approval {
  return { actor, approved_at: timestamp, digest: approval_digest ?? null, note: note ?? null, event_id };
}

/** The fields that only this type of event changes. */
function effects(idea: Idea, event: LedgerEvent): Partial<Idea> {
  const { actor, event_id, timestamp, targets } = event;
  const plan = targets && { implementation: { ...idea.implementation, targets } };
  switch (event.event) {
    case 'implementation_approved':
    case 'implementation_approval_confirmed':
    case 'implementation_retry_approved':
      return { ...plan, implementation_approval: approval(event) };
    case 'implementation_started':
      return { ...plan };
    case 'idea_revoked':
      return { implementation_approval: null };
    case 'implementation_completed':
      // A follow-up has moved the head.
      return { merge_approval: null };
    case 'revision_failed':
      return {
        status: event.restore_status,
        merge_approval: event.restore_status === 'approved_for_merge' ? idea.merge_approval : null,
      };
    case 'merge_approved':
    case 'merge_retry_approved':
    case 'merge_approval_renewed':
      return {
        merge_approval: {
          ...approval(event),
          head_sha: event.head_sha ?? null,
          targets: targets ?? [],
          source_status: event.source_status ?? idea.status,
        },
      };
    case 'merge_approval_invalidated':
      return { merge_approval: null, status: event.restore_status };
    case 'changes_requested':
      return {
        merge_approval: null,
        changes_requested_review: {
          actor,
          event_id,
          requested_at: timestamp,
          reason: event.note ?? null,
          reviewed_head_sha: event.head_sha ?? null,
          targets: (targets ?? []).map(({ repo = null, pr_url = null, reviewed_head_sha = null }) => ({
            repo,
            pr_url,
            reviewed_head_sha,
          })),
          invalidated_merge_approval: idea.merge_approval !== null,
        },
      };
    case 'project_tracking_synced':
      return { tracking: { ...idea.tracking, ...event.tracking } };
    case 'note_appended': {
      const { kind, text, evidence_ref } = event;
      return { notes: [...(idea.notes ?? []), { event_id, timestamp, actor, kind, text, evidence_ref }] };
    }
    default:
      return {};
  }
}

function observe(known: Idea['forge']['targets'], observations: Idea['forge']['targets']): Idea['forge'] {
  const merged = new Map<string, Record<string, unknown>>();
  for (const target of [...known, ...observations]) {
    const key = JSON.stringify([target.repo, target.pr_url, target.pr_number]);
    merged.set(key, { ...merged.get(key), ...target });
  }
  return { targets: [...merged.values()] };
}

/** The idea after one more event. Throws when the lifecycle forbids that event. */
export function applyEvent(idea: Idea | undefined, event: LedgerEvent): Idea {
  const problem = illegality(idea, event);
  if (problem) throw new UserError(problem);
  if (!idea) return propose(event);

  const rule = ruleOf(event.event);
  const next: Idea = {
    ...idea,
    status: rule?.to ?? idea.status,
    updated_at: event.timestamp,
    last_event_id: event.event_id,
    ...effects(idea, event),
  };
  if (rule?.decision || event.kind === 'decision') {
    next.last_decision_actor = event.actor;
    next.last_decision_at = event.timestamp;
  }
  if (event.observations) next.forge = observe(idea.forge.targets, event.observations);
  if (event.outcome) next.outcomes = [...idea.outcomes, event.outcome];
  if (event.outcome?.metrics) {
    const latest = event.outcome.metrics.map(({ key, ...metric }) => [key, metric]);
    next.outcomes_latest = { ...idea.outcomes_latest, ...Object.fromEntries(latest) };
  }
  return next;
}
