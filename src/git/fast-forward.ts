import { dirname, join } from 'node:path';
import type { Env } from '../core/setting.ts';
import { namesIn, readIfPresent } from '../system/files.ts';
import { changedPaths } from './ancestry.ts';
import { statOf } from './checkout.ts';
import { type Git, GitError, gitIn } from './git.ts';
import type { Repository } from './repository.ts';

export interface BranchState {
  /** Absent when there is no such branch. */
  tip?: string;
  /** The folder in which it is checked out, if any. */
  checkout?: string;
}

export async function branchState({ git, root, gitDir }: Repository, branch: string): Promise<BranchState> {
  const ref = `refs/heads/${branch}`;
  const rows = await git(['for-each-ref', '--format=%(refname)%00%(objectname)%00%(HEAD)%00%(worktreepath)%00', ref]);
  const [, tip, mark, folder] =
    rows
      .split('\0\n')
      .map((row) => row.split('\0'))
      .find(([name]) => name === ref) ?? [];
  // Git names its own folder as the checkout when that is kept elsewhere, and when there is none.
  if (mark === '*') return { tip, checkout: root };
  const mayBeBare = folder === gitDir || folder === dirname(gitDir);
  const isBare =
    mayBeBare && (await git(['rev-parse', '--is-bare-repository'], { env: { GIT_DIR: gitDir } })) === 'true';
  return { tip, checkout: (!isBare && folder) || undefined };
}

/** A branch has no checkout while it is being rebased, and moving it then would strand the rebase. */
function isBeingRebased({ gitDir }: Repository, branch: string): boolean {
  const others = namesIn(join(gitDir, 'worktrees')).map((name) => join(gitDir, 'worktrees', name));
  return [gitDir, ...others].some((folder) =>
    ['rebase-merge', 'rebase-apply'].some(
      (kind) => readIfPresent(join(folder, kind, 'head-name')) === `refs/heads/${branch}\n`,
    ),
  );
}

/** Whether an ignored file is where one of these new files, or one of their folders, would go. */
async function hitsIgnored(git: Git, checkout: string, added: string[]): Promise<boolean> {
  const taken = added.flatMap((path) => {
    const steps = path.split('/').map((_, index, names) => names.slice(0, index + 1).join('/'));
    return steps.filter((step) => {
      const stat = statOf(join(checkout, step));
      return stat && (step === path || !stat.isDirectory());
    });
  });
  const ignored = ['--literal-pathspecs', 'ls-files', '--others', '--ignored', '--exclude-standard', '--'];
  return taken.length > 0 && (await git([...ignored, ...new Set(taken)])) !== '';
}

const EDITS = 'you have edits to the same files';

function whyRefused({ message }: GitError): string {
  if (/index\.lock|Another git process/.test(message))
    return "git's index.lock exists (delete it if no git command is running)";
  if (/not concluded|unmerged files|unresolved conflict/.test(message)) return 'you are in the middle of a merge';
  return /overwritten|would lose|uptodate/.test(message) ? EDITS : message;
}

/**
 * Moves a branch forward, with its checkout if it has one. Returns why it did not, when that would overwrite something.
 * Ignored files under `expendable`, a folder, are overwritten.
 */
export async function fastForward(
  repository: Repository,
  env: Env,
  branch: string,
  { tip = '', checkout }: BranchState,
  commit: string,
  { action = 'checkpoint', expendable }: { action?: string; expendable?: string } = {},
): Promise<string | undefined> {
  try {
    if (!checkout) {
      if (isBeingRebased(repository, branch)) return 'you are rebasing it';
      await repository.git(['update-ref', '-m', `e3d-pilot: ${action}`, `refs/heads/${branch}`, commit, tip]);
      return undefined;
    }
    const git = gitIn(checkout, env);
    if (expendable) {
      const added = await changedPaths(git, tip, commit, '--diff-filter=A');
      const precious = added.filter((path) => !path.startsWith(`${expendable}/`));
      if (await hitsIgnored(git, checkout, precious)) return EDITS;
    }
    // Git itself refuses where an edited, staged, untracked or ignored file is in the way. The user's own options for
    // merging could stash their edits or make a merge commit, so they are overridden.
    const merge = [
      'merge',
      '--quiet',
      '--ff-only',
      '--no-squash',
      '--no-autostash',
      expendable ? '--overwrite-ignore' : '--no-overwrite-ignore',
      '--no-verify-signatures',
      commit,
    ];
    await git(merge, { env: { GIT_REFLOG_ACTION: `e3d-pilot: ${action}` } });
    return undefined;
  } catch (error) {
    if (!(error instanceof GitError)) throw error;
    return whyRefused(error);
  }
}
