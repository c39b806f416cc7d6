import { realpathSync, statSync } from 'node:fs';
import { resolve } from 'node:path';
import { UserError } from '../core/errors.ts';
import type { TreeShape } from '../core/plans/types.ts';
import type { Env } from '../core/setting.ts';
import { ask, type Git, GitError, gitIn, MODES, nulSeparated } from './git.ts';

export interface Repository {
  /** The checkout's top folder, with symlinks resolved. */
  root: string;
  /** The git folder that all its worktrees share. */
  gitDir: string;
  git: Git;
}

/** The repository that encloses `path`. */
export async function openRepository(path: string, env: Env): Promise<Repository> {
  if (!statSync(path, { throwIfNoEntry: false })?.isDirectory()) {
    throw new UserError(`${path} is not a folder. Give --repo the path of a git repository.`);
  }
  try {
    const [top = '', common = ''] = (
      await gitIn(path, env)(['rev-parse', '--show-toplevel', '--git-common-dir'])
    ).split('\n');
    const root = realpathSync(top);
    return { root, gitDir: realpathSync(resolve(realpathSync(path), common)), git: gitIn(root, env) };
  } catch (error) {
    if (error instanceof GitError && /not a git repository|must be run in a work tree/.test(error.message)) {
      throw new UserError(`${path} is not inside a git repository. Run this in one, or pass --repo <path>.`);
    }
    throw error;
  }
}

export function commitOf(git: Git, revision: string): Promise<string | undefined> {
  return ask(git, ['rev-parse', '--quiet', '--verify', '--end-of-options', `${revision}^{commit}`]);
}

export async function requireCommits({ git, root }: Repository): Promise<void> {
  if (!(await commitOf(git, 'HEAD'))) throw new UserError(`${root} has no commits. Make a first commit and try again.`);
}

/** The tip of a branch, which in a fresh clone may exist only on the remote. */
export async function branchTip(git: Git, branch: string): Promise<string | undefined> {
  return (await commitOf(git, `refs/heads/${branch}`)) ?? commitOf(git, `refs/remotes/origin/${branch}`);
}

/** The remote's default branch, else a conventional one, else the one that is checked out. */
export async function detectBaseBranch(git: Git): Promise<string> {
  const symbolic = (ref: string): Promise<string | undefined> => ask(git, ['symbolic-ref', '--quiet', '--short', ref]);
  const [remote, current] = await Promise.all([symbolic('refs/remotes/origin/HEAD'), symbolic('HEAD')]);
  for (const name of [remote?.replace(/^origin\//, ''), 'main', 'master', current]) {
    if (name && (await branchTip(git, name))) return name;
  }
  throw new UserError(
    'Cannot tell which branch work should start from. Check it out, or set pr.base_branch in the config.',
  );
}

/** The top folder of a commit: what a fresh worktree will hold, whatever the user's checkout holds now. */
export async function topFolder(
  git: Git,
  commit: string,
): Promise<{ names: string[]; read(name: string): Promise<string> }> {
  const names = nulSeparated(await git(['ls-tree', '-z', '--name-only', commit]));
  return { names, read: async (name) => (names.includes(name) ? git(['cat-file', 'blob', `${commit}:${name}`]) : '') };
}

/** The hooks folder that the user's own git would use. Our git is told to use none, so that setting is passed over. */
export async function hooksDirOf({ git, gitDir }: Repository): Promise<string> {
  const lines = (await ask(git, ['config', '--show-scope', '--type=path', '--get-all', 'core.hooksPath'])) ?? '';
  return (
    lines
      .split('\n')
      .findLast((line) => line && !line.startsWith('command'))
      ?.replace(/^\w+\t/, '') ?? resolve(gitDir, 'hooks')
  );
}

export async function treeShape(git: Git, commit: string): Promise<TreeShape> {
  const entries = nulSeparated(await git(['ls-tree', '-r', '-t', '-z', commit]));
  const having = (...modes: string[]): string[] =>
    entries.filter((entry) => modes.includes(entry.slice(0, 6))).map((entry) => entry.slice(entry.indexOf('\t') + 1));
  const folders = having(MODES.folder);
  return { files: entries.length - folders.length, folders, links: having(MODES.symlink, MODES.submodule) };
}
