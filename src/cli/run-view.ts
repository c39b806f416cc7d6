import type { RunView, TaskView } from '../app/autopilot.ts';
import { tasksInFocus } from '../core/task-focus.ts';
import { count, oneLine, paragraphs } from '../core/text.ts';
import { cost, fields, table } from './output.ts';

const MARKS = { pending: '·', running: '▸', verified: '✓', failed: '✗', paused_quota: '‖' };

function counts({ tasks, scouted, spawns }: RunView): string {
  const having = (status: string, retrying?: boolean): number =>
    tasks.filter((task) => task.status === status && (retrying === undefined || task.retries > 0 === retrying)).length;
  const retrying = having('pending', true) + having('running', true);
  const all = {
    Scouted: scouted,
    Pending: having('pending', false),
    Running: having('running', false),
    Retrying: retrying,
    Verified: having('verified'),
    Paused: having('paused_quota'),
    Failed: having('failed'),
    Spawns: spawns,
  };
  return Object.entries(all)
    .map(([name, amount]) => `${name} ${amount}`)
    .join(', ');
}

/** The graph as a table. When there are more tasks than `rows`, those that need watching are the ones shown. */
export function graphTable(run: RunView, rows = Number.POSITIVE_INFINITY): string {
  const verified = new Set(run.tasks.filter(({ status }) => status === 'verified').map(({ id }) => id));
  const row = ({ id, status, model, dependencies, gitCheckpoint, title }: TaskView): string[] => {
    const effort = run.effort[id];
    const awaited = dependencies.filter((other) => !verified.has(other));
    const state = status === 'pending' && awaited.length > 0 ? oneLine(`after ${awaited.join(', ')}`, 24) : status;
    const figures = effort?.attempts
      ? [String(effort.attempts), `${effort.seconds}s`, effort.calls > 0 ? cost(effort) : '']
      : ['', '', ''];
    return [`${MARKS[status]} ${id}`, state, model, ...figures, gitCheckpoint?.slice(0, 8) ?? '', oneLine(title, 40)];
  };
  const heading = ['  TASK', 'STATE', 'MODEL', 'TRY', 'TIME', 'COST', 'COMMIT', 'TITLE'];
  return [run.tasks.length > 0 && table([heading, ...tasksInFocus(run.tasks, rows).map(row)]), counts(run)]
    .filter(Boolean)
    .join('\n');
}

function nextStep({ status, auto_wait, tasks, branch, user_branch, user_branch_behind }: RunView): string | undefined {
  if (status === 'completed') return branch && (!user_branch || user_branch_behind) ? `git merge ${branch}` : undefined;
  if (status === 'paused_quota') return auto_wait ? undefined : 'e3d-pilot autopilot resume --auto-wait';
  const isStuck = status === 'failed' && tasks.some((task) => task.status === 'failed');
  return status === 'running'
    ? undefined
    : `${isStuck ? 'edit the failed tasks in the plan, then ' : ''}e3d-pilot autopilot resume`;
}

export function renderRun(run: RunView): string {
  const { status, commits, branch, user_branch, user_branch_behind, verification, usage } = run;
  const undone = run.tasks
    .filter((task) => task.status !== 'verified' && task.lastError)
    .map(({ id, lastError }) => `  ${id}: ${lastError}`);
  const checked = verification
    ?.map(({ command, exit_status }) => `${command} ${exit_status === 0 ? 'passed' : 'failed'}`)
    .join(', ');
  return paragraphs(
    graphTable(run),
    run.failure_output ?? undefined,
    undone.length > 0 && `Not done:\n${undone.join('\n')}`,
    fields({
      Run: `${run.run_id} ${run.pause_requested ? 'will pause once the attempts under way have ended' : `is ${status}`}`,
      Goal: oneLine(run.goal, 200),
      Reason: undone.length === 0 && run.reason,
      Commits:
        branch &&
        `${commits.length} on ${branch}${run.branch_behind ? `, which is behind because ${run.branch_behind}` : ''}`,
      'Your branch':
        branch &&
        user_branch &&
        `${user_branch} ${user_branch_behind ? `was left alone because ${user_branch_behind}` : 'has them'}`,
      'Quota back': run.quota_resets_at,
      'Planned away': run.replaced_tasks
        .map(({ id, status }) => `${id} (${status === 'failed' ? 'failed' : 'never started'})`)
        .join(', '),
      'Whole result': verification && (checked || 'the repository has no verify command'),
      'Work kept': run.saved_refs.join(' '),
      Models: `${count(usage.calls, 'call')}, cost ${cost(usage)}`,
      Plan: run.tasks.length > 0 && status !== 'running' && `${run.run_dir}/plan.json`,
      Next: nextStep(run),
    }),
  ).trimEnd();
}
