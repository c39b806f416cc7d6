import { rootMessage } from '../core/errors.ts';
import type { Ending } from '../core/job.ts';
import { detectVerify } from '../core/project.ts';
import { MAIN_WORKTREE, type Setback, type Verification } from '../core/run.ts';
import { taskOfAttempt } from '../core/task-graph.ts';
import { advanceBranches, followedBranches } from '../executor/branches.ts';
import { detailOf } from '../executor/commands.ts';
import { headOf } from '../executor/landed.ts';
import { stateOf } from '../executor/state.ts';
import { pruneSavedRefs, tearDown } from '../executor/teardown.ts';
import { verifyCommit } from '../executor/verify.ts';
import { localStep, repositoryOf } from '../executor/worktrees.ts';
import { topFolder } from '../git/repository.ts';
import { closeJob } from '../jobs/close.ts';
import type { Job } from '../jobs/job.ts';
import { workspaceOf, writeRunFile } from '../jobs/workspace.ts';
import { writePlanFile } from './files.ts';
import { type RunEnd, runStatus } from './status.ts';

const FINAL = localStep('final', 'verify');

/** Runs the repository's own commands on the whole result, in a worktree that no coder has touched. */
export async function verifyRun(job: Job, signal: AbortSignal): Promise<{ setback?: Setback }> {
  const commit = headOf(job);
  const { verify } = workspaceOf(job);
  // The goal may have been to give the project its first tests.
  const commands = verify.length > 0 ? verify : await detectVerify(await topFolder(repositoryOf(job).git, commit));
  const { setback } = await verifyCommit(
    job,
    { step: FINAL, worktree: MAIN_WORKTREE, commit, commands, heading: 'Verify', label: commands.join(', ') },
    signal,
  );
  return { setback };
}

/** Brings a run to rest, whether it is finished, paused or stopped. */
export function closeAutopilot(job: Job, ending: Ending): Promise<Ending> {
  return closeJob(job, ending, async () => {
    const final = job.done<Verification>(FINAL);
    const trouble = await tearDown(job).catch((error) => `its worktrees were left in place: ${rootMessage(error)}`);
    await advanceBranches(job);
    const isNeeded = (name: string): boolean =>
      name === 'landed'
        ? followedBranches(job).run?.at !== headOf(job)
        : stateOf(job, taskOfAttempt(name)).status !== 'verified';
    const result: RunEnd = {
      output: detailOf(job, final?.setback),
      saved_refs: await pruneSavedRefs(job, isNeeded),
      verification: final ? JSON.parse(job.redact(job.read(final.results))) : null,
    };
    const end: Ending = trouble
      ? { state: 'failed', reason: [ending.reason, trouble].filter(Boolean).join('; ') }
      : ending;
    const view = runStatus(job, { ...end, finished_at: '', result });
    writePlanFile(job, view);
    writeRunFile(job, 'summary.json', `${JSON.stringify(view, null, 2)}\n`);
    return { ...end, result };
  });
}
