import { MOST_SCOUTS } from '../core/asks/autopilot.ts';
import type { Ref } from '../core/job.ts';
import { AUTOPILOT_REQUEST, type AutopilotRequest, CONTROL, type PlanContext } from '../core/plans/types.ts';
import { MAIN_WORKTREE } from '../core/run.ts';
import { type Control, TASKS, type Task } from '../core/task-graph.ts';
import { fenced, paragraphs, tail } from '../core/text.ts';
import { headOf } from '../executor/landed.ts';
import { type Callee, calleeFor } from '../executor/routes.ts';
import { stateOf, tasksOf } from '../executor/state.ts';
import { checkOut, localStep, repositoryOf } from '../executor/worktrees.ts';
import { treeShape } from '../git/repository.ts';
import type { Job } from '../jobs/job.ts';
import { workspaceOf } from '../jobs/workspace.ts';
import { writePlanFile } from './files.ts';
import { historyOf, PLAN_HISTORY, type PlanHistory } from './status.ts';

export function loadRun(job: Job): { planned: boolean; replanned: number; replans: number; control: Control } {
  const { replans } = job.readJson<AutopilotRequest>(AUTOPILOT_REQUEST);
  return { planned: job.has(TASKS), replanned: historyOf(job).round, replans, control: job.readJson(CONTROL) };
}

function progressReport(job: Job): string {
  const entries = tasksOf(job).map(({ id, title, description, files, dependencies, verify }) => {
    const { status, setback } = stateOf(job, id);
    if (status === 'verified') return `## ${id}: verified\n\n${title} (${files.join(', ')})`;
    const facts = `Files: ${files.join(', ')}. After: ${dependencies.join(', ') || 'nothing'}. Checked by: ${verify.join('; ')}`;
    const why = status === 'failed' && `It failed: ${setback?.reason}`;
    const detail = why && setback?.detail && fenced(tail(job.read(setback.detail), 4000));
    return paragraphs(
      `## ${id}: ${status === 'failed' ? 'failed' : 'not started'}`,
      title,
      description,
      facts,
      why,
      detail,
    ).trimEnd();
  });
  return paragraphs('# The plan so far', ...entries);
}

/** One scout reads a small repository as well as three do. */
const FILES_PER_SCOUT = 100;

interface Planning {
  scouts: number;
  scout: Callee;
  supervisor: Callee;
  context: Ref;
  progress?: Ref;
}

/** Puts the run's head where scouts and the supervisor can read it, and gathers what a plan is checked against. */
export function preparePlanning(job: Job, round: number): Promise<Planning> {
  return job.once(localStep('plan', String(round)), async () => {
    const head = headOf(job);
    const [shape] = await Promise.all([treeShape(repositoryOf(job).git, head), checkOut(job, MAIN_WORKTREE, head)]);
    const having = (status: string): string[] =>
      tasksOf(job)
        .map(({ id }) => id)
        .filter((id) => stateOf(job, id).status === status);
    const spent = [...having('verified'), ...having('failed'), ...historyOf(job).replaced.map(({ id }) => id)];
    const context: PlanContext = {
      shape,
      protectedPaths: workspaceOf(job).guards.protectedPaths,
      verified: having('verified'),
      spent,
    };
    return {
      scouts: round > 0 ? 0 : Math.min(MOST_SCOUTS, Math.floor(shape.files / FILES_PER_SCOUT) + 1),
      scout: calleeFor(job, 'scout'),
      supervisor: calleeFor(job, 'deep'),
      context: job.writeJson(`planning/${round}.json`, context),
      progress: round > 0 ? job.write(`planning/${round}.md`, progressReport(job)) : undefined,
    };
  });
}

/** Replaces every task that is not verified with the new plan's. */
export function adoptPlan(job: Job, round: number, planned: Ref): void {
  const having = (status: string): Task[] => tasksOf(job).filter(({ id }) => stateOf(job, id).status === status);
  const next = job.readJson<Task[]>(planned);
  const dropped = tasksOf(job).filter(
    ({ id }) => stateOf(job, id).status !== 'verified' && !next.some((task) => task.id === id),
  );
  const known = new Map([...historyOf(job).replaced, ...dropped].map((task) => [task.id, task]));
  job.writeJson(PLAN_HISTORY, { round, replaced: [...known.values()] } satisfies PlanHistory, true);
  job.writeJson(TASKS, [...having('verified'), ...next], true);
  writePlanFile(job);
}
