import type { Env } from '../core/setting.ts';
import { GitError, gitIn } from './git.ts';
import type { Repository } from './repository.ts';

export interface BranchState {
  /** Absent when there is no such branch. */
  tip?: string;
  /** The folder in which it is checked out, if any. */
  checkout?: string;
}

export async function branchState({ git }: Repository, branch: string): Promise<BranchState> {
  const ref = `refs/heads/${branch}`;
  const lines = await git(['for-each-ref', '--format=%(refname)%00%(objectname)%00%(worktreepath)', ref]);
  const [, tip, checkout] =
    lines
      .split('\n')
      .map((line) => line.split('\0'))
      .find(([name]) => name === ref) ?? [];
  return { tip, checkout: checkout || undefined };
}

/** Moves a branch forward, with its checkout if it has one. Returns why it did not, when that would overwrite something. */
export async function fastForward(
  { git }: Repository,
  env: Env,
  branch: string,
  { tip = '', checkout }: BranchState,
  commit: string,
): Promise<string | undefined> {
  try {
    if (!checkout) await git(['update-ref', '-m', 'e3d-pilot: checkpoint', `refs/heads/${branch}`, commit, tip]);
    else {
      // Git itself refuses where an edited, staged, untracked or ignored file is in the way. The user's own options for
      // merging could stash their edits or make a merge commit, so they are overridden.
      const merge = [
        'merge',
        '--quiet',
        '--ff-only',
        '--no-squash',
        '--no-autostash',
        '--no-overwrite-ignore',
        '--no-verify-signatures',
        commit,
      ];
      await gitIn(checkout, env)(merge, { env: { GIT_REFLOG_ACTION: 'e3d-pilot: checkpoint' } });
    }
    return undefined;
  } catch (error) {
    if (!(error instanceof GitError)) throw error;
    return /overwritten|would lose|uptodate/.test(error.message) ? 'you have edits to the same files' : error.message;
  }
}
