import type { IdeaDetail } from '../app/ideas.ts';
import type { RunPlan, Waiting } from '../app/plan.ts';
import { pullIn, shortSha } from '../core/ideas/pull.ts';
import { oneLine, paragraphs, spelledOut } from '../core/text.ts';
import { renderWaiting } from './implementation-view.ts';
import { fields, table } from './output.ts';

/** `targets` is a fleet's table, which takes the place of the one pull request. */
export function renderIdea(idea: IdeaDetail & { waiting: Waiting | null }, targets?: string): string {
  const { implementation_approval: approval, merge_approval: merge, scores, validation, waiting } = idea;
  const pull = targets ? undefined : pullIn(idea.events);
  const run = idea.outcomes
    .findLast(({ type }) => type === 'implementation')
    ?.targets?.find(({ failure }) => failure || !targets);
  const trust = idea.approval_signed ? 'signed' : 'unsigned; approving again confirms it';
  const stale = approval?.digest !== idea.approval_digest;
  const history = idea.events.map(({ timestamp, event, actor, note, text }) => [
    timestamp,
    event,
    oneLine(actor),
    oneLine(note ?? text ?? '', 100),
  ]);
  return paragraphs(
    `${idea.idea_id}: ${oneLine(spelledOut(idea.title ?? '(no title)'), 2000)}`,
    spelledOut(idea.summary ?? ''),
    fields({
      Status: idea.status,
      Category: spelledOut(idea.category ?? ''),
      Scores: Object.entries(scores)
        .flatMap(([name, score]) => (score === null ? [] : [`${name} ${score}`]))
        .join(', '),
      'Why new': spelledOut(idea.dedup_rationale ?? ''),
      Targets: !targets && idea.implementation.targets.length > 0 && JSON.stringify(idea.implementation.targets),
      Closes: idea.closes_issue && `issue #${idea.closes_issue}, when it is merged`,
      Blocked: !validation.approvable && (validation.eligibility_reason ?? 'not approvable'),
      Digest: idea.approval_digest,
      Approval:
        approval &&
        `${approval.actor} at ${approval.approved_at} (${stale ? 'void: the idea has changed since' : trust})`,
      Run: idea.events.findLast(({ run_id }) => run_id)?.run_id ?? run?.run_id,
      Branch: pull?.branch,
      'Pull request': pull?.pr_url,
      Head: pull?.head_sha,
      'Merge approval':
        merge && `${merge.actor} at ${merge.approved_at}${merge.head_sha ? `, for ${shortSha(merge.head_sha)}` : ''}`,
      Failure:
        idea.status !== 'implementing' && run?.failure && oneLine(`${run.failure.stage}: ${run.failure.reason}`, 1000),
      'Work kept': run?.saved_refs?.join(' '),
    }),
    targets,
    waiting ? renderWaiting(waiting) : undefined,
    table(history),
  ).trimEnd();
}

export function renderPlan(plan: RunPlan): string {
  const phases = plan.phases.map(({ task, title, provider, model, after, touches, verify }) => {
    const facts = fields({
      '  Coder': model ? `${provider}:${model}` : provider,
      '  After': after.join(', '),
      '  Files': touches.join(', '),
      '  Checks': verify.join(' && '),
    });
    return `${task}: ${oneLine(title)}\n${facts}`;
  });
  return paragraphs(
    fields({
      Run: `${plan.run_id}${plan.paused_before ? `, waiting before ${plan.paused_before}` : ''}`,
      Spec: `${plan.spec_sha256} (${plan.agreed ? 'agreed' : 'not agreed yet'})`,
      Base: shortSha(plan.base_sha),
      Verify: plan.verify.join(' && '),
      Limits: `${plan.max_diff_files} files, ${plan.max_diff_lines} lines`,
      Protected: plan.protected_paths.join(', '),
    }),
    ...phases,
  ).trimEnd();
}
