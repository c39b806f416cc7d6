import { copyFileSync, existsSync, mkdirSync, readdirSync, rmSync, statSync, utimesSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import type { Env } from '../core/setting.ts';
import { readIfPresent, writeWhole } from '../system/files.ts';
import { runBriefly } from '../system/programs.ts';
import { type Git, gitIn, nulSeparated } from './git.ts';
import type { Repository } from './repository.ts';

/** Installed and generated files that are never part of a change, even where a repository forgets to ignore them. */
const BYPRODUCTS = ['node_modules', '__pycache__', '.pytest_cache', '.venv'];

const registering = new Map<string, Promise<unknown>>();

/**
 * A detached worktree that an agent works in. Our own git commands on it use the repository's git folder and an index
 * of ours, so nothing that the agent staged, committed or wrote into `.git` affects what they see or run.
 */
export class Worktree {
  readonly #index: string;

  constructor(
    readonly repository: Repository,
    readonly path: string,
    readonly env: Env,
  ) {
    this.#index = `${path}.index`;
  }

  get exists(): boolean {
    return existsSync(this.path);
  }

  #git(): Git {
    const { gitDir } = this.repository;
    return gitIn(this.path, { ...this.env, GIT_DIR: gitDir, GIT_WORK_TREE: this.path, GIT_INDEX_FILE: this.#index });
  }

  /** Git's own folder for this worktree, found from the repository's side. */
  #registration(): string | undefined {
    const folder = join(this.repository.gitDir, 'worktrees');
    const names = existsSync(folder) ? readdirSync(folder).filter((name) => name.startsWith(basename(this.path))) : [];
    return names
      .map((name) => join(folder, name))
      .find((entry) => readIfPresent(join(entry, 'gitdir'))?.trim() === join(this.path, '.git'));
  }

  async #register(commit: string): Promise<string> {
    await this.remove();
    mkdirSync(dirname(this.path), { recursive: true });
    // Git reads every registration while it adds one, and fails on one that is half written.
    const { gitDir, git } = this.repository;
    const add = (): Promise<string> =>
      git([
        '-c',
        'worktree.useRelativePaths=false',
        'worktree',
        'add',
        '--quiet',
        '--detach',
        '--no-checkout',
        this.path,
        commit,
      ]);
    const added = (registering.get(gitDir) ?? Promise.resolve()).then(add, add);
    registering.set(gitDir, added);
    await added;
    return this.#registration() as string;
  }

  /** Makes the files exactly those of `commit`. Ignored files stay, so installed dependencies are reused. Returns whether the worktree is new. */
  async reset(commit: string): Promise<boolean> {
    const known = existsSync(join(this.path, '.git')) ? this.#registration() : undefined;
    const registration = known ?? (await this.#register(commit));
    rmSync(`${this.#index}.lock`, { force: true });
    const git = this.#git();
    await git([
      '-c',
      'core.sparseCheckout=false',
      '-c',
      'core.splitIndex=false',
      'read-tree',
      '--reset',
      '-u',
      '--no-recurse-submodules',
      commit,
    ]);
    if (known) await git(['clean', '-ffdq', ...BYPRODUCTS.map((name) => `--exclude=${name}`)]);
    this.#showAgent(registration, commit);
    return !known;
  }

  /** Points the worktree's own HEAD and index at `commit`, so that `git status` and `git diff` there tell the truth. */
  #showAgent(registration: string, commit: string): void {
    writeWhole(join(registration, 'HEAD'), `${commit}\n`);
    this.copyIndex(join(registration, 'index'));
  }

  /** Git trusts file times older than the index, so a copy must keep the index's time or it would miss quick edits. */
  copyIndex(target: string): void {
    const { atime, mtime } = statSync(this.#index);
    copyFileSync(this.#index, target);
    utimesSync(target, atime, mtime);
  }

  /** The tree of the files as they are now. */
  async snapshot(): Promise<string> {
    const git = this.#git();
    rmSync(`${this.#index}.lock`, { force: true });
    const add = ['-c', 'core.sparseCheckout=false', '-c', 'core.splitIndex=false', '-c', 'core.safecrlf=false', 'add'];
    await git([...add, '--update']);
    const fresh = await git([
      'ls-files',
      '-z',
      '--others',
      '--exclude-standard',
      ...BYPRODUCTS.map((name) => `--exclude=${name}`),
    ]);
    if (fresh)
      await git(['-c', 'core.safecrlf=false', 'update-index', '--add', '--replace', '-z', '--stdin'], {
        input: fresh.replaceAll('/\0', '\0'),
      });
    return git(['write-tree']);
  }

  /** The tracked files that have changed since the last reset. */
  async modifiedFiles(): Promise<string[]> {
    return nulSeparated(await this.#git()(['ls-files', '-z', '--modified']));
  }

  /** Deletes the folder and git's record of it, and no other worktree's. */
  async remove(): Promise<void> {
    const registration = this.#registration();
    const discard = (): Promise<void> => rm(this.path, { recursive: true, force: true });
    // Some package managers leave folders read-only.
    await discard().catch(() => runBriefly(['chmod', '-R', 'u+rwX', this.path], this.env).then(discard));
    if (registration) rmSync(registration, { recursive: true, force: true });
    rmSync(this.#index, { force: true });
  }
}
