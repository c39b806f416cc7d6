import type { JobOutcome } from '../core/job.ts';
import {
  AUTOPILOT_REQUEST,
  type AutopilotRequest,
  CONTROL,
  PLANNING_WAIT,
  type RunStatus,
} from '../core/plans/types.ts';
import { splitThinking } from '../core/provider-spec.ts';
import type { Setback } from '../core/run.ts';
import { type Control, inDependencyOrder, type Task, type TaskState, toolsOfRole } from '../core/task-graph.ts';
import { oneLine, tail, timestamp } from '../core/text.ts';
import { followedBranches } from '../executor/branches.ts';
import { detailOf } from '../executor/commands.ts';
import { commitsOf } from '../executor/landed.ts';
import { policyOf, stateOf, tasksOf } from '../executor/state.ts';
import type { Job } from '../jobs/job.ts';
import { workspaceOf } from '../jobs/workspace.ts';
import { runFolder } from '../ledger/layout.ts';
import { jobTally } from '../spend/governor.ts';
import { groupTotals, totalsOf } from '../spend/report.ts';

export const PLAN_HISTORY = 'plan-history.json';

export interface PlanHistory {
  /** How often the run has been planned again. */
  round: number;
  /** Failed and unstarted tasks that a later plan took the place of. */
  replaced: Task[];
}

export const historyOf = (job: Job): PlanHistory => job.find(PLAN_HISTORY) ?? { round: 0, replaced: [] };

/** What is known only once a run has come to rest. */
export interface RunEnd {
  saved_refs: string[];
  /** The end of what those commands printed, if they failed. */
  output?: string;
  /** The repository's own commands on the whole result. Null when they were not reached. */
  verification: { command: string; exit_status: number }[] | null;
}

function explain(job: Job, setback: Setback): string {
  const detail = detailOf(job, setback);
  return detail ? `${setback.reason}: ${oneLine(tail(detail, 600), 600)}` : setback.reason;
}

/** A task in the original autopilot's schema. */
function taskView(job: Job, task: Task, state: TaskState, checkpoint: string | undefined, blocker?: string) {
  const { routing } = policyOf(job);
  const provider = state.provider ?? task.model ?? routing[task.tier].primary;
  const setback = state.halted ?? state.setback;
  const [model, thinking] = splitThinking(provider);
  return {
    id: task.id,
    title: task.title,
    description: task.description,
    dependencies: task.dependencies,
    role: task.role,
    complexityTier: task.tier === 'reviewer' ? 'standard' : task.tier,
    model,
    thinkingLevel: thinking ?? routing[task.tier].thinkingLevel ?? task.thinking ?? null,
    allowedTools: task.tools ?? [...toolsOfRole(task.role)],
    filesToTouch: [...task.files, ...(state.granted ?? [])],
    verificationCommand: task.verify.join(' && '),
    status: state.status,
    retries: state.retries,
    gitCheckpoint: checkpoint ?? null,
    resultSummary: state.status === 'verified' && state.summary ? oneLine(job.read(state.summary), 600) : null,
    lastError: blocker ? `blocked by the failed task ${blocker}` : setback ? explain(job, setback) : null,
  };
}

export type TaskView = ReturnType<typeof taskView>;

function statusOf(outcome: JobOutcome | undefined, states: TaskState[], planningWaits: boolean): RunStatus {
  if (outcome?.state === 'paused') return outcome.reason as RunStatus;
  if (outcome) return ({ succeeded: 'completed', cancelled: 'stopped', failed: 'failed' } as const)[outcome.state];
  const has = (status: string): boolean => states.some((state) => state.status === status);
  return (planningWaits || has('paused_quota')) && !has('running') ? 'paused_quota' : 'running';
}

/** Everything about a run, from its files alone. */
export function runStatus(job: Job, outcome = job.outcome<RunEnd>()) {
  const tasks = tasksOf(job);
  const { replaced, round } = historyOf(job);
  const states = new Map([...replaced, ...tasks].map(({ id }) => [id, stateOf(job, id)]));
  const state = (id: string): TaskState => states.get(id) as TaskState;
  const commits = commitsOf(job);
  const checkpoints = new Map(commits.map(({ task, commit }) => [task, commit]));
  const blockers = new Map<string, string | undefined>();
  for (const { id, dependencies } of inDependencyOrder(tasks)) {
    blockers.set(
      id,
      dependencies.map((other) => (state(other).status === 'failed' ? other : blockers.get(other))).find(Boolean),
    );
  }
  const view = (task: Task): TaskView =>
    taskView(job, task, state(task.id), checkpoints.get(task.id), blockers.get(task.id));
  const rows = [...jobTally(job).rows.values()];
  const costs = groupTotals(rows, ({ task }) => task ?? '');
  const { repo, baseSha } = workspaceOf(job);
  const { branches, routing } = policyOf(job);
  const resets = tasks.flatMap(({ id }) => (state(id).status === 'paused_quota' && state(id).retryAt) || []);
  const planningResumes = job.find<number>(PLANNING_WAIT) ?? 0;
  const planningWaits = planningResumes > Date.now();
  if (planningWaits) resets.push(planningResumes);
  const followed = followedBranches(job);
  const control = job.readJson<Control>(CONTROL);
  return {
    run_id: job.id,
    status: statusOf(
      outcome,
      tasks.map(({ id }) => state(id)),
      planningWaits,
    ),
    reason: (outcome?.state === 'failed' && outcome.reason) || null,
    goal: job.readJson<AutopilotRequest>(AUTOPILOT_REQUEST).goal,
    pause_requested: !outcome && control.paused,
    auto_wait: control.autoWait,
    quota_resets_at: resets.length > 0 ? timestamp(new Date(Math.min(...resets))) : null,
    tasks: tasks.map(view),
    replaced_tasks: replaced.map(view),
    replans: round,
    effort: Object.fromEntries(
      [...states].map(([id, { status, retries, seconds, startedAt }]) => {
        const attempts = retries + (status === 'running' || status === 'verified' ? 1 : 0);
        const elapsed = seconds + (startedAt ? (Date.now() - startedAt) / 1000 : 0);
        return [id, { attempts, seconds: Number(elapsed.toFixed(1)), ...(costs.get(id) ?? totalsOf([])) }];
      }),
    ),
    scouted: rows.filter(({ stage, settled, calls }) => stage === 'scout' && settled && calls > 0).length,
    spawns: rows.reduce((sum, { calls }) => sum + calls, 0),
    usage: totalsOf(rows),
    routing,
    base_sha: baseSha,
    commits: commits.map(({ task, commit }) => ({ task, commit })),
    branch: (commits.length > 0 && branches?.run) || null,
    branch_behind: followed.run?.behind ?? null,
    user_branch: branches?.user ?? null,
    user_branch_behind: followed.user?.behind ?? null,
    verification: outcome?.result?.verification ?? null,
    failure_output: outcome?.result?.output ?? null,
    saved_refs: outcome?.result?.saved_refs ?? [],
    run_dir: runFolder(repo, job.id),
  };
}

export type RunView = ReturnType<typeof runStatus>;
