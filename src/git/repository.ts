import { realpathSync, statSync } from 'node:fs';
import { resolve } from 'node:path';
import { UserError } from '../core/errors.ts';
import type { TreeShape } from '../core/plans/types.ts';
import type { Env } from '../core/setting.ts';
import { isInside } from '../system/files.ts';
import { ask, type Git, GitError, gitIn, MODES, nulSeparated, settingsLike } from './git.ts';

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
    const lines = await gitIn(path, env)(['rev-parse', '--show-toplevel', '--git-common-dir']);
    const [top = '', common = ''] = lines.split(/\n(?=[^\n]*$)/);
    const root = realpathSync(top);
    return { root, gitDir: realpathSync(resolve(realpathSync(path), common)), git: gitIn(root, env) };
  } catch (error) {
    const said = error instanceof GitError ? error.message : '';
    if (/not a git repository/.test(said))
      throw new UserError(`${path} is not inside a git repository. Run this in one, or pass --repo <path>.`);
    if (/must be run in a work tree/.test(said))
      throw new UserError(`${path} has no checked-out files. Run this in a worktree, which "git worktree add" makes.`);
    if (/dubious ownership/.test(said)) {
      const fix = /git config --global .*/.exec(said)?.[0] ?? 'git config --global --add safe.directory <folder>';
      throw new UserError(`${path} belongs to another user. If you trust it, run: ${fix}`);
    }
    throw error;
  }
}

export function commitOf(git: Git, revision: string): Promise<string | undefined> {
  return ask(git, ['rev-parse', '--quiet', '--verify', '--end-of-options', `${revision}^{commit}`]);
}

/** The commit that is checked out. */
export async function requireCommits({ git, root }: Repository): Promise<string> {
  const head = await commitOf(git, 'HEAD');
  if (!head) throw new UserError(`${root} has no commits. Make a first commit and try again.`);
  return head;
}

/** The remote that work is published to: `origin`, else the one that git pushes to by default, else the only one. */
export async function mainRemote(git: Git): Promise<{ name: string; url: string } | undefined> {
  const settings = await settingsLike(git, '^(remote\\.(.*\\.url|pushdefault)|branch\\.(main|master)\\.remote)$');
  const setting = (key: string): string | undefined => settings.findLast(([name]) => name === key)?.[1];
  const names = [...new Set(settings.flatMap(([key]) => /^remote\.(.*)\.url$/.exec(key)?.[1] ?? []))];
  const defaults = ['remote.pushdefault', 'branch.main.remote', 'branch.master.remote'].map(setting);
  const name = names.length === 1 ? names[0] : ['origin', ...defaults].find((name) => name && names.includes(name));
  return name === undefined
    ? undefined
    : { name, url: settings.find(([key]) => key === `remote.${name}.url`)?.[1] ?? '' };
}

/** The tip of a branch, which in a fresh clone may exist only on the remote. */
export async function branchTip(git: Git, branch: string): Promise<string | undefined> {
  const local = await commitOf(git, `refs/heads/${branch}`);
  const remote = local ? undefined : await mainRemote(git);
  return remote ? commitOf(git, `refs/remotes/${remote.name}/${branch}`) : local;
}

/** The branch that a symbolic ref names. Git's own short form changes when a tag has the same name. */
export async function branchAt(git: Git, ref: string, folder = 'refs/heads'): Promise<string | undefined> {
  return (await ask(git, ['symbolic-ref', '--quiet', ref]))?.slice(folder.length + 1);
}

/** The remote's default branch, else a conventional one, else the one that is checked out. */
export async function detectBaseBranch(git: Git): Promise<string> {
  const [remote, current] = await Promise.all([mainRemote(git), branchAt(git, 'HEAD')]);
  const folder = `refs/remotes/${remote?.name}`;
  const remoteDefault = remote && (await branchAt(git, `${folder}/HEAD`, folder));
  for (const name of [remoteDefault, 'main', 'master', 'trunk', current]) {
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

/**
 * The hooks folder that the user's own git would use, which is relative only if a worktree has its own. Our git is told
 * to use none, so that setting is passed over.
 */
export async function hooksDirOf({ git, gitDir, root }: Repository): Promise<string> {
  const lines = (await ask(git, ['config', '--show-scope', '--type=path', '--get-all', 'core.hooksPath'])) ?? '';
  const chosen = lines
    .split('\n')
    .findLast((line) => line && !line.startsWith('command'))
    ?.replace(/^\w+\t/, '');
  if (!chosen) return resolve(gitDir, 'hooks');
  const folder = resolve(root, chosen);
  return isInside(root, folder) && !isInside(resolve(root, '.git'), folder) ? chosen : folder;
}

export async function treeShape(git: Git, commit: string): Promise<TreeShape> {
  const entries = nulSeparated(await git(['ls-tree', '-r', '-t', '-z', commit]));
  const having = (...modes: string[]): string[] =>
    entries.filter((entry) => modes.includes(entry.slice(0, 6))).map((entry) => entry.slice(entry.indexOf('\t') + 1));
  const folders = having(MODES.folder);
  return { files: entries.length - folders.length, folders, links: having(MODES.symlink, MODES.submodule) };
}
