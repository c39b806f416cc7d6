import { type FileChange, guardViolations, listPaths } from '../core/guards.ts';
import { reservationRule } from '../core/plans/plan.ts';
import { type Task, taskOfAttempt } from '../core/task-graph.ts';
import { changesBetween, rawPatch } from '../git/changes.ts';
import { filesAddedBy } from '../git/lfs.ts';
import type { Job } from '../jobs/job.ts';
import { workspaceOf } from '../jobs/workspace.ts';
import { policyOf, stateOf, tasksOf, updateState } from './state.ts';
import { leasesOf, repositoryOf } from './worktrees.ts';

/** Everything that the task builds on. Those tasks are finished, and were in before it started. */
function ancestorsOf(id: string, tasks: Task[]): Set<string> {
  const dependencies = new Map(tasks.map((task) => [task.id, task.dependencies]));
  const ancestors = new Set(dependencies.get(id));
  for (const ancestor of ancestors) for (const next of dependencies.get(ancestor) ?? []) ancestors.add(next);
  return ancestors;
}

/** Gives the task the unplanned files that it changed, if nobody else has a claim on them. Otherwise says why not. */
function claimFiles(job: Job, id: string, changes: FileChange[], extraFiles: number): string | undefined {
  const links = changes.filter(({ symlink }) => symlink).map(({ path }) => path);
  if (links.length > 0) return `it changes a symlink (${listPaths(links)})`;
  const tasks = tasksOf(job);
  const own = new Set(tasks.find((task) => task.id === id)?.files);
  const extra = changes.map(({ path }) => path).filter((path) => !own.has(path));
  if (extra.length === 0) return undefined;
  if (extra.length > extraFiles) return `it changes files that it did not reserve (${listPaths(extra)})`;

  const whyNot = reservationRule({ shape: { files: 0, folders: [], links: [] }, protectedPaths: [] });
  const ancestors = ancestorsOf(id, tasks);
  const owners = new Map<string, string>();
  for (const rival of tasks.filter((task) => task.id !== id && !ancestors.has(task.id))) {
    for (const path of rival.files) owners.set(path, rival.id);
  }
  // Only an attempt that is under way holds a worktree, and so only those can have been granted anything.
  for (const attempt of Object.keys(leasesOf(job))) {
    const rival = taskOfAttempt(attempt);
    if (rival !== id && !ancestors.has(rival))
      for (const path of stateOf(job, rival).granted ?? []) owners.set(path, rival);
  }
  for (const path of extra) {
    const problem = owners.has(path) ? `is reserved by task ${owners.get(path)}` : whyNot(path);
    if (problem) return `it changes ${path}, which ${problem}`;
  }
  updateState(job, id, { granted: extra });
  return undefined;
}

async function leaksSecret(job: Job, from: string, tree: string): Promise<boolean> {
  const secrets = job.access.secrets.filter((secret) => secret.length >= 16);
  if (secrets.length === 0) return false;
  const repository = repositoryOf(job);
  const leaks = (text: string | Buffer): boolean => secrets.some((secret) => text.includes(secret));
  const patch = await rawPatch(repository.git, from, tree);
  for await (const file of filesAddedBy(repository, patch)) if (leaks(file)) return true;
  return patch.split('\n').some((line) => line.startsWith('+') && leaks(line));
}

/** Why the guards stop this tree, or undefined. They judge the run's whole change or, where policy says so, the task's own. */
export async function guardTree(
  job: Job,
  tree: string,
  attempt?: { task: string; base: string },
): Promise<string | undefined> {
  const { baseSha, guards } = workspaceOf(job);
  const { perTask } = policyOf(job);
  const from = perTask && attempt ? attempt.base : baseSha;
  const changes = await changesBetween(repositoryOf(job), from, tree);
  const violation =
    guardViolations(changes, guards).join('; ') ||
    ((await leaksSecret(job, from, tree)) && 'it writes a secret from the environment into a file') ||
    (perTask && attempt && claimFiles(job, attempt.task, changes, perTask.extraFiles));
  return violation ? job.redact(`the guards stopped the change: ${violation}`) : undefined;
}
