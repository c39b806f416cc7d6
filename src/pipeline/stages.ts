import { guardViolations } from '../core/guards.ts';
import { LIMITS } from '../core/limits.ts';
import { type ImplementInput, isBefore, type Judgement, MAIN_WORKTREE, type RunRecord } from '../core/run.ts';
import { TASKS } from '../core/task-graph.ts';
import { guardTree } from '../executor/guard.ts';
import { commitsOf, headOf } from '../executor/landed.ts';
import { checkoutStep, verifyCommit } from '../executor/verify.ts';
import { checkOut, localStep, repositoryOf, worktreeOf } from '../executor/worktrees.ts';
import { changesBetween, patchBetween, pathsByCommit } from '../git/changes.ts';
import type { Job } from '../jobs/job.ts';
import { workspaceOf } from '../jobs/workspace.ts';
import { isPaused, STATE_FOLDER } from '../ledger/layout.ts';
import { recordOf, requestOf, requireApproval } from './request.ts';
import { COMMIT_PATHS, writeRunFiles } from './run-files.ts';
import { revisionTask, setCodeAside, tasksOfSpec } from './tasks.ts';

/** What the pull request's own commits change. The audit files are ours, and count against no ceiling. */
async function pullChanges(job: Job, forkSha: string, head: string) {
  const changes = await changesBetween(repositoryOf(job), forkSha, head);
  return changes.filter(({ path }) => !path.startsWith(`${STATE_FOLDER}/runs/`));
}

/** Stores how far the run has got. One that has come to its coding gets its tasks. */
export async function recordRun(job: Job, record: RunRecord): Promise<{ paused: boolean }> {
  const { stage, spec, negotiation } = record;
  if (stage === 'execute' && spec && !job.has(TASKS)) {
    const forkSha = negotiation.length === 0 && requestOf(job).revision?.forkSha;
    const changed = forkSha && (await pullChanges(job, forkSha, workspaceOf(job).baseSha));
    const files = changed ? changed.slice(0, LIMITS.filesPerTask).map(({ path }) => path) : undefined;
    job.writeJson(TASKS, files ? [revisionTask(job, spec, files)] : tasksOfSpec(job.read(spec), spec));
  }
  if (record.stage === 'execute') worktreeOf(job, MAIN_WORKTREE).prepareReset();
  writeRunFiles(job, record);
  return { paused: isPaused(workspaceOf(job).repo) };
}

/** Readies a run that is new or is being taken up again, and says where it stands. */
export async function beginRun(job: Job, { leg, recode }: ImplementInput): Promise<RunRecord> {
  await job.once(`begin-${leg}`, async () => {
    await requireApproval(job);
    if (recode) await setCodeAside(job, leg);
    const record = recordOf(job);
    await recordRun(job, record);
    // Coding and verification make the worktrees that they need.
    if (isBefore(record.stage, 'execute')) await checkOut(job, MAIN_WORKTREE, workspaceOf(job).baseSha);
    if (isBefore('verify', record.stage)) await checkOut(job, MAIN_WORKTREE, headOf(job));
  });
  return recordOf(job);
}

/** Revisions that each keep under the ceilings must not add up to more. One that was over them already is a person's doing. */
async function guardPull(job: Job, head: string): Promise<string | undefined> {
  const { revision } = requestOf(job);
  if (!revision) return undefined;
  const { baseSha, guards } = workspaceOf(job);
  const [before = [], after = []] = await Promise.all(
    [baseSha, head].map(async (commit) =>
      guardViolations(await pullChanges(job, revision.forkSha, commit), { ...guards, protectedPaths: [] }),
    ),
  );
  return before.length === 0 && after.length > 0
    ? `the guards stopped the change: with the rest of the pull request, ${after.join('; ')}`
    : undefined;
}

export const NO_CHANGE = 'the agent changed nothing';

export type Judged = { stopped: string } | ({ stopped?: undefined } & Omit<Judgement, 'reviews'>);

/** Guards and verifies the whole result, in a worktree that no coder has touched, and leaves it there for reviewers. */
export async function judgeResult(job: Job, leg: number, signal: AbortSignal): Promise<Judged> {
  const { baseSha, verify } = workspaceOf(job);
  const { git } = repositoryOf(job);
  const head = headOf(job);
  const step = `verify-${leg}-${head.slice(0, 12)}`;
  const [stopped, overgrown, diff, trees, paths] = await Promise.all([
    guardTree(job, head),
    guardPull(job, head),
    patchBetween(git, requestOf(job).revision?.forkSha ?? baseSha, head),
    git(['rev-parse', `${baseSha}^{tree}`, `${head}^{tree}`]),
    pathsByCommit(
      git,
      commitsOf(job).map(({ commit }) => commit),
    ),
    job.once(checkoutStep(step), () => checkOut(job, MAIN_WORKTREE, head)),
  ]);
  job.writeJson(COMMIT_PATHS, paths);
  if (stopped ?? overgrown) return { stopped: (stopped ?? overgrown) as string };
  if (new Set(trees.split('\n')).size === 1) return { stopped: NO_CHANGE };
  if (diff.length > LIMITS.patchBytes) return { stopped: `the diff is larger than ${LIMITS.patchBytes / 2 ** 20} MB` };

  const check = { step, worktree: MAIN_WORKTREE, commit: head, commands: verify };
  const verification = await verifyCommit(job, { ...check, heading: 'Verify', label: verify.join(', ') }, signal);
  await job.once(localStep(MAIN_WORKTREE, step), () => checkOut(job, MAIN_WORKTREE, head));
  return { head, patch: job.write(`patches/${head}.patch`, `${job.redact(diff)}\n`), verification };
}
