import type { Setback } from '../core/run.ts';
import { type Attempt, attemptName, TASKS, type Task } from '../core/task-graph.ts';
import { oneLine } from '../core/text.ts';
import { combineTrees, commitTree, deleteRefs, keepTree } from '../git/commits.ts';
import type { Job } from '../jobs/job.ts';
import { worktreePath } from '../jobs/workspace.ts';
import { guardTree } from './guard.ts';
import { runCommitHooks } from './hooks.ts';
import { headOf, landingsOf, recordLanding, savedRef } from './landed.ts';
import { verifyCommit } from './verify.ts';
import { checkOut, leasesOf, leaseWorktree, repositoryOf, setLease, setUp, worktreeOf } from './worktrees.ts';

/** A step's result: what it made, or why the attempt is over. `final` means that another attempt is not allowed. */
export type StepResult<Made> = (Made & { setback?: undefined }) | { setback: Setback; final?: boolean };

export interface Opened {
  worktree: string;
  base: string;
}

export interface Sealed {
  /** Equal to the base when the coder changed nothing. */
  commit: string;
}

const taskOf = (job: Job, id: string): Task => job.readJson<Task[]>(TASKS).find((task) => task.id === id) as Task;

/** Readies a worktree that holds everything landed so far. */
export function openAttempt(job: Job, attempt: Attempt, signal: AbortSignal): Promise<StepResult<Opened>> {
  const name = attemptName(attempt);
  return job.once(`${name}-open`, async () => {
    const { worktree, base = headOf(job) } = leaseWorktree(job, name);
    await job.once(`${name}-checkout`, async () => {
      await checkOut(job, worktree, base);
      setLease(job, name, { worktree, base });
    });
    const setback = await setUp(job, worktree, name, signal);
    return setback ? { setback, final: true } : { worktree, base };
  });
}

/** Puts whatever the worktree holds under the attempt's ref. Returns its tree, or undefined when nothing changed. */
export async function saveWork(job: Job, name: string, { worktree, base }: Opened): Promise<string | undefined> {
  const { git } = repositoryOf(job);
  const [tree, baseTree] = await Promise.all([
    worktreeOf(job, worktree).snapshot(),
    git(['rev-parse', `${base}^{tree}`]),
  ]);
  if (tree === baseTree) return undefined;
  await keepTree(git, savedRef(job, name), tree, base);
  return tree;
}

function commitMessage(job: Job, id: string): string {
  const { idea_id } = job.record;
  const trailers = [idea_id && `E3d-Idea: ${idea_id}`, `E3d-Run: ${job.id}`, `E3d-Task: ${id}`];
  return `${oneLine(taskOf(job, id).title, 72)}\n\n${trailers.filter(Boolean).join('\n')}\n`;
}

/** Turns what the coder left into a commit: saved first, then guarded, and only then shown to any hook. */
export function sealAttempt(job: Job, attempt: Attempt & Opened, signal: AbortSignal): Promise<StepResult<Sealed>> {
  const name = attemptName(attempt);
  const { worktree, base, task } = attempt;
  const capture = (step: string) =>
    job.once(step, async () => {
      const tree = await saveWork(job, name, attempt);
      return { tree, violation: tree && (await guardTree(job, tree)) };
    });
  return job.once(`${name}-seal`, async () => {
    if (!worktreeOf(job, worktree).exists) return { setback: { reason: 'its worktree vanished' } };
    let { tree, violation } = await capture(`${name}-coded`);
    const message = commitMessage(job, task);
    const hooks = tree && !violation ? await runCommitHooks(job, name, worktree, message, signal) : undefined;
    if (hooks?.setback) return { setback: hooks.setback };
    if (hooks) ({ tree, violation } = await capture(`${name}-hooked`));
    if (violation) return { setback: { reason: violation }, final: true };
    // From here the worktree holds only checkouts of commits, so there is nothing more in it to save.
    setLease(job, name, { worktree });
    return { commit: tree ? await commitTree(repositoryOf(job).git, tree, base, hooks?.message ?? message) : base };
  });
}

/** Runs the task's own commands on a commit. */
export async function verifyAttempt(
  job: Job,
  attempt: Attempt & Opened & Sealed,
  signal: AbortSignal,
): Promise<StepResult<object>> {
  const { worktree, commit, task } = attempt;
  const step = `${attemptName(attempt)}-verify-${commit.slice(0, 12)}`;
  const check = {
    step,
    worktree,
    commit,
    commands: taskOf(job, task).verify,
    heading: 'Execute',
    label: `${task}: checks`,
  };
  const { setback } = await verifyCommit(job, check, signal);
  return setback ? { setback } : {};
}

/** Moves the run's head. If other tasks landed meanwhile, the combined tree is guarded and verified first. */
export async function landAttempt(
  job: Job,
  attempt: Attempt & Opened & Sealed,
  signal: AbortSignal,
): Promise<StepResult<object>> {
  const { task, base, worktree } = attempt;
  if (landingsOf(job).some((landing) => landing.task === task)) return {};
  const name = attemptName(attempt);
  const { git } = repositoryOf(job);
  const head = headOf(job);
  let commit = attempt.commit === base ? head : attempt.commit;
  if (head !== base && commit !== head) {
    const rebased = await job.once(`${name}-onto-${head.slice(0, 12)}`, async (): Promise<StepResult<Sealed>> => {
      const tree = await combineTrees(git, base, head, commit, `${worktreePath(job, worktree)}.merge`);
      if (!tree) return { setback: { reason: 'another task changed the same files while it ran' } };
      const violation = await guardTree(job, tree);
      if (violation) return { setback: { reason: violation }, final: true };
      return {
        commit: await commitTree(
          git,
          tree,
          head,
          await git(['log', '-1', '--no-show-signature', '--format=%B', commit]),
        ),
      };
    });
    if (rebased.setback) return rebased;
    commit = rebased.commit;
    const verified = await verifyAttempt(job, { ...attempt, commit }, signal);
    if (verified.setback) return verified;
  }
  if (commit !== head) await git(['update-ref', savedRef(job, 'landed'), commit]);
  recordLanding(job, { task, commit });
  await deleteRefs(git, [savedRef(job, name)]);
  return {};
}

/** Frees the attempt's worktree, after saving any work that is only there. */
export async function releaseAttempt(job: Job, name: string): Promise<void> {
  const lease = leasesOf(job)[name];
  if (lease?.base && worktreeOf(job, lease.worktree).exists)
    await saveWork(job, name, { worktree: lease.worktree, base: lease.base });
  if (lease) setLease(job, name, undefined);
}
