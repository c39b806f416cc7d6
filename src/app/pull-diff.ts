import { UserError } from '../core/errors.ts';
import { isSettled } from '../core/ideas/lifecycle.ts';
import { type KnownPull, pullIn, pullName, shortSha } from '../core/ideas/pull.ts';
import type { Idea } from '../core/ideas/types.ts';
import { LIMITS } from '../core/limits.ts';
import { openForge } from '../forge/open.ts';
import { changedPaths } from '../git/ancestry.ts';
import { patchBetween } from '../git/changes.ts';
import { ask } from '../git/git.ts';
import { branchTip, commitOf, type Repository } from '../git/repository.ts';
import { STATE_FOLDER } from '../ledger/layout.ts';
import type { Context } from './context.ts';
import { type IdeaPart, withParts } from './parts.ts';
import { type RepoOption, repositoryFor } from './repository.ts';

export interface PullDiff {
  head_sha: string;
  base_branch: string;
  /** Where the head left its base. */
  fork_sha: string;
  patch: string;
  /** Files in run folders, which the head also changes and the patch leaves out. */
  audit_files: string[];
}

/** For an open pull request the forge is asked: a local base branch may hold commits that a merge would bring with it. */
async function baseOf(
  { env }: Context,
  repository: Repository,
  idea: Idea,
  known: KnownPull,
): Promise<string | undefined> {
  const { git } = repository;
  const { base_branch: base, branch, pr_number: number, head_sha } = known;
  const forge = () => openForge(repository, env, known.publish_backend);
  if (!(await commitOf(git, head_sha))) {
    const open = await forge();
    await open.fetchHead({ ...(await open.pull({ number, branch, base }, head_sha)), headSha: head_sha });
  }
  if (!isSettled(idea.status)) return (await forge()).tip(base);
  const began = idea.outcomes.flatMap(({ targets }) => targets ?? []).find((target) => target.branch === branch);
  return (began?.approved_base_sha && (await commitOf(git, began.approved_base_sha))) || branchTip(git, base);
}

async function diffOf(context: Context, { name, done }: IdeaPart, headSha: string | undefined): Promise<PullDiff> {
  const known = done && pullIn(done.idea.events);
  if (!done || !known?.head_sha)
    throw new UserError(`${name ?? 'The idea'} has no pull request on record here. Implement it, or sync it.`);
  const repository = await repositoryFor(context, { repo: done.root });
  const { head_sha, base_branch } = known;
  if (head_sha !== headSha)
    throw new UserError(`The head of ${pullName(known)} is now ${shortSha(head_sha)}. Open the idea again.`);

  const { git } = repository;
  const base = await baseOf(context, repository, done.idea, known);
  const head = await commitOf(git, head_sha);
  const fork_sha = base && head && (await ask(git, ['merge-base', base, head]));
  if (!fork_sha)
    throw new UserError(`This clone cannot compare ${shortSha(head_sha)} with ${base_branch}. Fetch them both.`);
  const [patch, paths] = await Promise.all([patchBetween(git, fork_sha, head), changedPaths(git, fork_sha, head)]);
  if (patch.length > LIMITS.fileBytes) {
    throw new UserError(
      `The change is over ${LIMITS.fileBytes / 2 ** 20} MB. Read it with "git diff ${shortSha(fork_sha)} ${shortSha(head)}", and decide on the command line.`,
    );
  }
  const audit_files = paths.filter((path) => path.startsWith(`${STATE_FOLDER}/runs/`));
  return { head_sha, base_branch, fork_sha, patch, audit_files };
}

/** What merging `heads`, one for each part, would change. It is computed from those commits, never from a branch or a stored patch. */
export async function pullDiffs(
  context: Context,
  options: RepoOption & { id: string; heads: string[] },
): Promise<PullDiff[]> {
  const { parts } = await withParts(context, options);
  return Promise.all(parts.map((part, index) => diffOf(context, part, options.heads[index])));
}
