import { parseSynthesis } from '../debate/replies.ts';
import { ruleOf } from '../ideas/lifecycle.ts';
import type { LedgerEvent } from '../ideas/types.ts';
import { type CommitLink, commitsOf, type IdeaEvents, recordsIn } from './commits.ts';
import { readable } from './run.ts';

const stamp = ({ timestamp, event_id, actor }: LedgerEvent) => ({ timestamp, event_id, actor });

/** The edge from an actor to an idea that the event makes, if it makes one. */
export function relationOf({ event, kind }: LedgerEvent): string | undefined {
  if (event === 'idea_proposed') return 'proposed_by';
  if (event === 'note_appended') return kind === 'decision' ? 'decision' : 'finding';
  return ruleOf(event)?.decision ? `decided:${event}` : undefined;
}

export const isFailure = ({ event }: LedgerEvent): boolean =>
  event === 'implementation_failed' || event === 'revision_failed';

export const isOutcome = ({ event }: LedgerEvent): boolean => event === 'outcome_recorded';

export function proposingModel({ candidate }: LedgerEvent): string | null {
  const model = (candidate?.provenance as { model?: unknown } | null | undefined)?.model;
  return typeof model === 'string' && model !== '' ? model : null;
}

/** The verdict, when the event is a decision that records a debate. */
export function debateIn(event: LedgerEvent) {
  if (relationOf(event) !== 'decision') return undefined;
  const text = event.text ?? '';
  const verdict = readable(parseSynthesis, text);
  if (!verdict && !event.actor.startsWith('e3d-debate:')) return undefined;
  return {
    ...stamp(event),
    final_answer: verdict?.finalAnswer ?? text,
    consensus: verdict?.consensus ?? 'unknown',
    /** Empty when there was none, and null when the note does not say. */
    dissent: verdict?.dissent ?? null,
    evidence_ref: event.evidence_ref,
  };
}

const remark = (event: LedgerEvent) => ({
  relation: relationOf(event) as string,
  ...stamp(event),
  text: event.text ?? event.note ?? null,
  evidence_ref: event.evidence_ref,
  head_sha: (event.head_sha ?? recordsIn(event.targets)[0]?.head_sha) as string | undefined,
});

function failureAt(events: LedgerEvent[], index: number) {
  const event = events[index] as LedgerEvent;
  const prior = events.findLast((earlier, at) => at < index && at > 0 && relationOf(earlier));
  const target = recordsIn(event.outcome?.targets).find(({ failure }) => failure);
  const { stage = null, reason = event.outcome?.failure_reason ?? event.note ?? null } = (target?.failure ?? {}) as {
    stage?: string;
    reason?: unknown;
  };
  return {
    ...stamp(event),
    run_id: (target?.run_id ?? null) as string | null,
    stage,
    reason: reason as string | null,
    nearest_prior_context: prior ? remark(prior) : null,
  };
}

/** What the ledger says about one idea, sorted by kind. */
export function ledgerTrace({ idea, events }: IdeaEvents) {
  const commits = commitsOf({ idea, events });
  const having = (wanted: CommitLink['relation']) =>
    commits
      .filter(({ relation }) => relation === wanted)
      .map(({ repo, commit, pr, relation, merged, event }) => ({
        repo,
        commit,
        pr,
        relation,
        merged,
        ...stamp(event),
      }));
  const failure = events.flatMap((event, index) => (isFailure(event) ? [failureAt(events, index)] : []));
  return {
    idea_id: idea.idea_id,
    title: idea.title,
    status: idea.status,
    proposed: events.slice(0, 1).map((event) => ({ ...stamp(event), model: proposingModel(event) })),
    decisions: events.filter((event) => relationOf(event)?.startsWith('deci')).map(remark),
    findings: events.filter((event) => relationOf(event) === 'finding').map(remark),
    debates: events.flatMap((event) => debateIn(event) ?? []),
    produced: having('produced_commit'),
    observed: having('observed_commit'),
    outcomes: events.filter(isOutcome).map((event) => ({ ...stamp(event), data: event.outcome ?? {} })),
    failure: failure.length > 0 ? failure : undefined,
  };
}

export type LedgerTrace = ReturnType<typeof ledgerTrace>;
