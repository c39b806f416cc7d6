import { type DecisionOptions, type DecisionResult, decideIdea } from '../../app/decisions.ts';
import { type IdeaDetail, showIdea } from '../../app/ideas.ts';
import type { DecisionName } from '../../core/ideas/decision.ts';
import { oneLine, paragraphs } from '../../core/text.ts';
import { fields, report, table } from '../output.ts';
import { type FollowOptions, follow } from './follow.ts';
import type { Handler } from './handler.ts';

function renderIdea(idea: IdeaDetail): string {
  const { implementation_approval: approval, scores, validation } = idea;
  const run = idea.outcomes.findLast(({ type }) => type === 'implementation')?.targets?.[0];
  const trust = idea.approval_signed ? 'signed' : 'unsigned; approving again confirms it';
  const stale = approval?.digest !== idea.approval_digest;
  const history = idea.events.map(({ timestamp, event, actor, note, text }) => [
    timestamp,
    event,
    oneLine(actor),
    oneLine(note ?? text ?? '', 100),
  ]);
  return paragraphs(
    `${idea.idea_id}: ${oneLine(idea.title ?? '(no title)')}`,
    idea.summary ?? undefined,
    fields({
      Status: idea.status,
      Category: idea.category,
      Scores: Object.entries(scores)
        .flatMap(([name, score]) => (score === null ? [] : [`${name} ${score}`]))
        .join(', '),
      'Why new': idea.dedup_rationale,
      Targets: idea.implementation.targets.length > 0 && JSON.stringify(idea.implementation.targets),
      Blocked: !validation.approvable && (validation.eligibility_reason ?? 'not approvable'),
      Digest: idea.approval_digest,
      Approval:
        approval &&
        `${approval.actor} at ${approval.approved_at} (${stale ? 'void: the idea has changed since' : trust})`,
      Run: run?.run_id,
      Branch: run?.status === 'succeeded' && run.branch,
      Failure: run?.failure && oneLine(`${run.failure.stage}: ${run.failure.reason}`, 1000),
      'Work kept': run?.saved_refs?.join(' '),
    }),
    table(history),
  ).trimEnd();
}

export const show: Handler = async (context, options, [id = '']) =>
  report(options, await showIdea(context, { ...options, id }), renderIdea);

function renderSignal({ address, namespace, workflow_id, name, input }: NonNullable<DecisionResult['signal']>): string {
  const json = JSON.stringify(input);
  const quote = (text: string): string => `'${text.replaceAll("'", "'\\''")}'`;
  const command = `temporal workflow signal --address ${quote(address)} --namespace ${quote(namespace)} --workflow-id ${workflow_id} --name ${name} --input ${quote(json)}`;
  return `${fields({ Workflow: workflow_id, Signal: name, Input: json })}\n\n${command}`;
}

const decide =
  (name: DecisionName): Handler<Omit<DecisionOptions, 'id'> & FollowOptions & { reason?: string }> =>
  async (context, options, [id = '']) => {
    const result = await decideIdea(context, name, { ...options, id, note: options.note ?? options.reason });
    if (result.signal) return report(options, result.signal, renderSignal);
    if (result.job_id) return follow(context, result.job_id, options);
    report(
      options,
      result,
      ({ idea_id, status, changed }) => `${idea_id} ${changed ? 'is now' : 'was already'} ${status}.`,
    );
  };

export const approve = decide('approve');
export const reject = decide('reject');
export const implement = decide('implement');
