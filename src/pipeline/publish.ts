import { rmSync } from 'node:fs';
import { commitSubject } from '../core/commit-subject.ts';
import { UserError } from '../core/errors.ts';
import type { FileChange } from '../core/guards.ts';
import { type PullTarget, pullName } from '../core/ideas/pull.ts';
import { type Judgement, MAIN_WORKTREE, type RunRecord, type Setback } from '../core/run.ts';
import { paragraphs } from '../core/text.ts';
import { commitMessage } from '../executor/check.ts';
import { commandTimeoutMs } from '../executor/commands.ts';
import { runMessageHooks, runPushHook } from '../executor/hooks.ts';
import { branchOf, headOf, savedRef } from '../executor/landed.ts';
import { localStep, repositoryOf } from '../executor/worktrees.ts';
import type { Forge } from '../forge/forge.ts';
import { openForge } from '../forge/open.ts';
import { changesBetween } from '../git/changes.ts';
import { commitTree, treeWith } from '../git/commits.ts';
import type { Job } from '../jobs/job.ts';
import { workspaceOf } from '../jobs/workspace.ts';
import { STATE_FOLDER } from '../ledger/layout.ts';
import { targetOf } from './observe.ts';
import { pullText } from './pull-text.ts';
import { requestOf, requireApproval } from './request.ts';
import { auditFiles, showFiles } from './run-files.ts';

export interface Published {
  pull: PullTarget;
  text: string;
  changes: FileChange[];
  warnings: string[];
  /** Why it is only a local branch, although the repository is on a forge. */
  attention?: string;
}

const PUBLISHED = 'published';
const HOOK_SETBACK = 'hook-setback.json';

export const publicationOf = (job: Job): Published | undefined => job.done(PUBLISHED);
export const forgetPublication = (job: Job): void => rmSync(job.path(`steps/${PUBLISHED}.json`), { force: true });
export const hookSetback = (job: Job): Setback | undefined => job.find<Setback | null>(HOOK_SETBACK) ?? undefined;

const auditPath = (job: Job, name: string): string => `${STATE_FOLDER}/runs/${job.id}/${name}`;

function requirePassed(job: Job, setback: Setback | undefined): void {
  job.writeJson(HOOK_SETBACK, setback ?? null);
  if (setback) throw new UserError(setback.reason);
}

/** Made once for each head, so that publishing again pushes the same commit. */
function auditCommit(job: Job, head: string, files: Record<string, string>, signal: AbortSignal): Promise<string> {
  return job.once(`audit-${head}`, async () => {
    const { git } = repositoryOf(job);
    const sources = Object.entries(files).map(([name, text]) => [
      auditPath(job, name),
      job.path(job.write(`audit/${name}`, text)),
    ]);
    const tree = await treeWith(git, head, Object.fromEntries(sources), job.path('audit.index'));
    const proposed = commitMessage(job, 'Record how this change was made');
    const { message, setback } = await runMessageHooks(
      job,
      localStep(MAIN_WORKTREE, 'audit'),
      MAIN_WORKTREE,
      proposed,
      signal,
    );
    requirePassed(job, setback);
    const commit = await commitTree(git, tree, head, message, commandTimeoutMs(job));
    await git(['update-ref', savedRef(job, 'landed'), commit]);
    return commit;
  });
}

/** Our git runs no hooks, since they may be an agent's code. So this one is run in the sandbox first. */
async function passPushHook(
  job: Job,
  { remote }: Forge,
  branch: string,
  commit: string,
  signal: AbortSignal,
): Promise<void> {
  if (!remote) return;
  const before = requestOf(job).revision?.pull.head_sha ?? '0'.repeat(commit.length);
  const update = `refs/heads/${branch} ${commit} refs/heads/${branch} ${before}`;
  const setback = await runPushHook(job, localStep(MAIN_WORKTREE, 'push'), MAIN_WORKTREE, { remote, update }, signal);
  requirePassed(job, setback);
}

async function publish(job: Job, record: RunRecord, signal: AbortSignal): Promise<Published> {
  const { ideaId, title, pr, revision, baseBranch } = requestOf(job);
  const { head } = record.judgements.at(-1) as Judgement;
  if (head !== headOf(job)) throw new UserError('its code has changed since it was reviewed');
  const repository = repositoryOf(job);
  const files = auditFiles(job, record);
  const [forge, commit, changes] = await Promise.all([
    openForge(repository, job.env, revision?.pull.publish_backend ?? pr.backend),
    auditCommit(job, head, files, signal),
    changesBetween(repository, workspaceOf(job).baseSha, head),
    requireApproval(job, { mayBeAway: true }),
  ]);
  const links = Object.keys(files).map((name) => [name, forge.fileUrl(commit, auditPath(job, name)) ?? name]);
  const text = pullText(job, record, changes, Object.fromEntries(links));
  const branch = revision?.pull.branch ?? branchOf(job);
  await passPushHook(job, forge, branch, commit, signal);
  signal.throwIfAborted();

  const heading = commitSubject(title, workspaceOf(job).conventional && 'feat', 200);
  const { pull, warnings } = await forge.publish({
    ...pr,
    branch,
    commit,
    base: baseBranch,
    title: heading,
    body: text,
  });
  if (revision) await forge.comment(pull, job.id, text).catch((error) => warnings.push(error.message));
  const target = { ...targetOf(repository.root, forge, pull), head_sha: commit };
  showFiles(job, { 'publish-summary.md': paragraphs(`# ${heading}`, pullName(target), text.trimEnd()) });
  return {
    pull: target,
    text,
    changes,
    warnings,
    attention:
      forge.attention && `${forge.attention} Then "e3d-pilot ideas repair-run ${ideaId}" opens the pull request.`,
  };
}

/** Publishes the very commit that was verified and reviewed, and one more that holds the audit files. */
export async function publishRun(job: Job, record: RunRecord, signal: AbortSignal): Promise<void> {
  await job.once(PUBLISHED, () => publish(job, record, signal));
}
