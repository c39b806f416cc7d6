import { copyFileSync, existsSync, mkdirSync, readdirSync, rmSync, statSync, utimesSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import type { Env } from '../core/setting.ts';
import { readIfPresent, writeWhole } from '../system/files.ts';
import { inTurn } from '../system/in-turn.ts';
import { type Git, gitIn, nulSeparated } from './git.ts';
import type { Repository } from './repository.ts';

/** Installed and generated files that are never part of a change, even where a repository forgets to ignore them. */
const BYPRODUCTS = ['node_modules', '__pycache__', '.pytest_cache', '.venv'];

/** Whatever the user's own checkout does, ours have every file and an index that can be copied. */
const WHOLE_INDEX = ['-c', 'core.sparseCheckout=false', '-c', 'core.splitIndex=false', '-c', 'core.ignoreStat=false'];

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
    this.unregister();
    for (const path of [this.path, this.#index]) rmSync(path, { recursive: true, force: true });
    mkdirSync(dirname(this.path), { recursive: true });
    const { gitDir, git } = this.repository;
    const add = ['worktree', 'add', '--quiet', '--detach', '--no-checkout', this.path, commit];
    // Git reads every registration while it adds one, and fails on one that is half written.
    await inTurn(gitDir, () => git(['-c', 'worktree.useRelativePaths=false', ...add]));
    return this.#registration() as string;
  }

  /** Makes the files exactly those of `tree`, with HEAD at `commit`. Ignored files stay, so installed dependencies are reused. */
  async reset(commit: string, tree = commit): Promise<void> {
    const known = existsSync(join(this.path, '.git')) ? this.#registration() : undefined;
    const registration = known ?? (await this.#register(commit));
    rmSync(`${this.#index}.lock`, { force: true });
    const git = this.#git();
    await git([
      ...WHOLE_INDEX,
      '-c',
      'checkout.workers=0',
      'read-tree',
      '--reset',
      '-u',
      '--no-recurse-submodules',
      tree,
    ]);
    if (known) await git(['clean', '-ffdq', ...BYPRODUCTS.map((name) => `--exclude=${name}`)]);
    this.#showAgent(registration, commit);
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
    await git([...WHOLE_INDEX, '-c', 'core.safecrlf=false', 'add', '--update']);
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

  /** Deletes git's record of this worktree. `git worktree prune` would also delete those of the user's that are on an unplugged disk. */
  unregister(): void {
    const registration = this.#registration();
    if (registration) rmSync(registration, { recursive: true, force: true });
  }
}
