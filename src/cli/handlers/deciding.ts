import type { Context } from '../../app/context.ts';
import type { DecisionResult } from '../../app/decisions.ts';
import { shellWord } from '../../core/shell.ts';
import { fields, report } from '../output.ts';
import { type FollowOptions, follow } from './follow.ts';
import type { Handler } from './handler.ts';

function renderSignal({ address, namespace, workflow_id, name, input }: NonNullable<DecisionResult['signal']>): string {
  const json = JSON.stringify(input);
  const command = `temporal workflow signal --address ${shellWord(address)} --namespace ${shellWord(namespace)} --workflow-id ${workflow_id} --name ${name} --input ${shellWord(json)}`;
  return `${fields({ Workflow: workflow_id, Signal: name, Input: json })}\n\n${command}`;
}

export const renderStatus = ({ idea_id, status, changed }: DecisionResult): string =>
  `${idea_id} ${changed ? 'is now' : 'was already'} ${status}.`;

/** A command that passes a gate, and then follows the job that this has started, if any. */
export const deciding =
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
