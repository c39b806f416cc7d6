import { commitSubject } from '../core/commit-subject.ts';
import { listPaths } from '../core/guards.ts';
import type { Ref } from '../core/job.ts';
import { LIMITS } from '../core/limits.ts';
import { type Attempt, attemptName } from '../core/task-graph.ts';
import { patchBetween } from '../git/changes.ts';
import { commitTree } from '../git/commits.ts';
import type { Job } from '../jobs/job.ts';
import { workspaceOf } from '../jobs/workspace.ts';
import { type Captured, capturedStep, type StepResult, saveWork } from './attempt.ts';
import { commandTimeoutMs } from './commands.ts';
import { guardTree } from './guard.ts';
import { runCommitHooks } from './hooks.ts';
import { policyOf, taskOf } from './state.ts';
import { checkoutStep, verifyCommit } from './verify.ts';
import { leasesOf, localStep, repositoryOf, setLease, worktreeOf } from './worktrees.ts';

export interface Sealed {
  base: string;
  /** Equal to the base when nothing changed. */
  commit: string;
}

type Placed = Attempt & { worktree: string };

const verifyStep = (attempt: Attempt, commit: string): string =>
  localStep(attemptName(attempt), `verify-${commit.slice(0, 12)}`);

export function commitMessage(job: Job, title: string, task?: string): string {
  const { idea_id } = job.record;
  const trailers = [idea_id && `E3d-Idea: ${idea_id}`, `E3d-Run: ${job.id}`, task && `E3d-Task: ${task}`];
  const type = !task ? 'chore' : /^(repair|revision)/.test(task) ? 'fix' : 'feat';
  return `${commitSubject(title, workspaceOf(job).conventional && type)}\n\n${trailers.filter(Boolean).join('\n')}\n`;
}

/** Turns what the coder left into a commit: saved first, then guarded, and only then shown to any hook. */
async function seal(job: Job, attempt: Placed, signal: AbortSignal): Promise<StepResult<Sealed>> {
  const { worktree, task } = attempt;
  const name = attemptName(attempt);
  const { perTask } = policyOf(job);
  const base = leasesOf(job)[name]?.base as string;
  if (taskOf(job, task).role !== 'coder') return { base, commit: base };
  if (!worktreeOf(job, worktree).exists) return { end: { setback: { reason: 'its worktree vanished' } } };

  let { tree } = await job.once<Captured>(capturedStep(name), () => saveWork(job, name, worktree, base));
  setLease(job, name, { worktree, base, unsaved: false });
  const lost = await worktreeOf(job, worktree).leftOut(taskOf(job, task).files);
  if (lost.length > 0) {
    return {
      end: {
        setback: {
          reason: `its work on ${listPaths(lost)} cannot be committed: git ignores that, or it is a submodule`,
        },
      },
    };
  }
  let violation = tree && (await guardTree(job, tree, { task, base }));
  const message = commitMessage(job, taskOf(job, task).title, task);
  const hooks =
    tree && !violation ? await runCommitHooks(job, localStep(name, 'hook'), worktree, message, signal) : undefined;
  if (hooks?.setback) return { end: { setback: hooks.setback } };
  if (hooks) {
    ({ tree } = await saveWork(job, name, worktree, base));
    violation = tree && (await guardTree(job, tree, { task, base }));
  }
  if (violation) return { end: { setback: { reason: violation }, final: !perTask } };
  if (!tree) return perTask ? { end: { setback: { reason: 'the agent changed nothing' } } } : { base, commit: base };
  const commit = await commitTree(repositoryOf(job).git, tree, base, hooks?.message ?? message, commandTimeoutMs(job));
  // The files are this commit's already, and in a large repository checking that again would be most of a task's overhead.
  await job.once(checkoutStep(verifyStep(attempt, commit)), () => worktreeOf(job, worktree).adopt(commit));
  return { base, commit };
}

/** Runs the task's own commands on a commit. */
export function verifyTask(job: Job, attempt: Placed, commit: string, signal: AbortSignal) {
  const { worktree, task } = attempt;
  const step = verifyStep(attempt, commit);
  return verifyCommit(
    job,
    { step, worktree, commit, commands: taskOf(job, task).verify, heading: 'Execute', label: `${task}: checks` },
    signal,
  );
}

/** Guards, commits and verifies what the agent left, and gathers what a reviewer needs. */
export async function checkAttempt(
  job: Job,
  attempt: Placed,
  signal: AbortSignal,
): Promise<StepResult<Sealed & { patch?: Ref; verification: Ref }>> {
  const name = attemptName(attempt);
  const sealed = await job.once(`${name}-sealed`, () => seal(job, attempt, signal));
  if (sealed.end) return sealed;
  const { base, commit } = sealed;
  const reviewed = commit !== base && policyOf(job).perTask;
  const [{ setback, report }, diff] = await Promise.all([
    verifyTask(job, attempt, commit, signal),
    reviewed ? patchBetween(repositoryOf(job).git, base, commit) : '',
  ]);
  if (setback) return { end: { setback } };
  if (diff.length > LIMITS.patchBytes)
    return { end: { setback: { reason: `its diff is larger than ${LIMITS.patchBytes / 2 ** 20} MB` } } };
  return {
    ...sealed,
    verification: report,
    patch: diff ? job.write(`patches/${name}.patch`, `${job.redact(diff)}\n`) : undefined,
  };
}
