import { adoptPull } from '../../app/adopt.ts';
import type { Context } from '../../app/context.ts';
import { type DecisionResult, decideIdea, type PlainDecision } from '../../app/decisions.ts';
import { showIdea } from '../../app/ideas.ts';
import * as merging from '../../app/merge.ts';
import { planOf, waitingFor } from '../../app/plan.ts';
import * as resuming from '../../app/resume.ts';
import { pullName, shortSha } from '../../core/ideas/pull.ts';
import { renderIdea, renderPlan } from '../idea-view.ts';
import { fields, report, say } from '../output.ts';
import { type FollowOptions, follow } from './follow.ts';
import type { Handler } from './handler.ts';

export { implementApproved, sync } from './batches.ts';

export const show: Handler = async (context, options, [id = '']) => {
  const idea = await showIdea(context, { ...options, id });
  report(options, { ...idea, waiting: waitingFor(context, idea) }, renderIdea);
};

export const plan: Handler = async (context, options, [id = '']) =>
  report(options, await planOf(context, { ...options, id }), renderPlan);

function renderSignal({ address, namespace, workflow_id, name, input }: NonNullable<DecisionResult['signal']>): string {
  const json = JSON.stringify(input);
  const quote = (text: string): string => `'${text.replaceAll("'", "'\\''")}'`;
  const command = `temporal workflow signal --address ${quote(address)} --namespace ${quote(namespace)} --workflow-id ${workflow_id} --name ${name} --input ${quote(json)}`;
  return `${fields({ Workflow: workflow_id, Signal: name, Input: json })}\n\n${command}`;
}

const renderStatus = ({ idea_id, status, changed }: DecisionResult): string =>
  `${idea_id} ${changed ? 'is now' : 'was already'} ${status}.`;

/** A command that passes a gate, and then follows the job that this has started, if any. */
const deciding =
  <Result extends DecisionResult>(
    act: (context: Context, options: { id: string; note?: string }) => Promise<Result>,
    render: (result: Result) => string = renderStatus,
  ): Handler<FollowOptions & { note?: string; reason?: string }> =>
  async (context, options, [id = '']) => {
    const result = await act(context, { ...options, id, note: options.note ?? options.reason });
    if (result.signal) return report(options, result.signal, renderSignal);
    if (result.job_id) return follow(context, result.job_id, options);
    report(options, result, render);
  };

const decide = (name: PlainDecision) => deciding((context, options) => decideIdea(context, name, options));

export const approve = decide('approve');
export const reject = decide('reject');
export const revoke = decide('revoke');
export const implement = decide('implement');
export const requestChanges = decide('request-changes');
export const resume = deciding(resuming.resumeIdea);
export const repairRun = deciding(resuming.repairRun);
export const cancelPaused = deciding(resuming.cancelPaused);
export const merge = deciding(merging.mergeIdea);
export const approveMerge = deciding(
  merging.approveMerge,
  (result) =>
    `${renderStatus(result)} That holds for ${pullName(result)} at ${shortSha(result.head_sha)}, into ${result.base_branch}.`,
);

export const adopt: Handler = async (context, options, [pull = '']) => {
  const { idea, created } = await adoptPull(context, { ...options, pull });
  report(options, idea, ({ idea_id }) => idea_id);
  if (!created) say('That pull request was in the ledger already.');
  else if (!options.json) say(`Adopted. Once you have reviewed it: e3d-pilot ideas approve-merge ${idea.idea_id}`);
};
