import { copyFileSync, existsSync, mkdirSync, readdirSync, rmSync, statSync, utimesSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import type { Env } from '../core/setting.ts';
import { namesIn, readIfPresent, readJsonIfPresent, writeWhole } from '../system/files.ts';
import { inTurn } from '../system/in-turn.ts';
import { Checkout, statOf } from './checkout.ts';
import type { Repository } from './repository.ts';

/**
 * A detached worktree that an agent works in. Our own git commands on it use the repository's git folder and an index
 * of ours, so nothing that the agent staged, committed or wrote into `.git` affects what they see or run.
 */
export class Worktree {
  readonly #index: string;
  readonly #furnishings: string;

  constructor(
    readonly repository: Repository,
    readonly path: string,
    readonly env: Env,
  ) {
    this.#index = `${path}.index`;
    this.#furnishings = `${path}.furnishings`;
  }

  get exists(): boolean {
    return existsSync(this.path);
  }

  get #files(): Checkout {
    return new Checkout(this.repository.gitDir, this.path, this.#index, this.env, readJsonIfPresent(this.#furnishings));
  }

  /** Git's own folder for this worktree, found from the repository's side. */
  #registration(): string | undefined {
    const folder = join(this.repository.gitDir, 'worktrees');
    const names = namesIn(folder).filter((name) => name.startsWith(basename(this.path)));
    return names
      .map((name) => join(folder, name))
      .find((entry) => readIfPresent(join(entry, 'gitdir'))?.trim() === join(this.path, '.git'));
  }

  async #register(commit: string): Promise<string> {
    this.unregister();
    for (const path of [this.path, this.#index, this.#furnishings, `${this.path}.modules`])
      rmSync(path, { recursive: true, force: true });
    mkdirSync(dirname(this.path), { recursive: true });
    const { gitDir, git } = this.repository;
    const add = ['worktree', 'add', '--quiet', '--detach', '--no-checkout', this.path, commit];
    // Git reads every registration while it adds one, and fails on one that is half written.
    await inTurn(gitDir, () => git(['-c', 'worktree.useRelativePaths=false', ...add]));
    return this.#registration() as string;
  }

  /** Each submodule, with the git folder that the user's checkout has for it, if it has one. */
  async #submodules(): Promise<{ path: string; commit: string; files?: Checkout }[]> {
    const links = existsSync(join(this.path, '.gitmodules')) ? await this.#files.submodules() : [];
    return links.map(({ path, commit }) => {
      const source = join(this.repository.root, path, '.git');
      const index = join(`${this.path}.modules`, encodeURIComponent(path));
      return {
        path,
        commit,
        files: existsSync(source) ? new Checkout(source, join(this.path, path), index, this.env) : undefined,
      };
    });
  }

  /** Makes the files exactly those of `tree`, with HEAD at `commit`. Furnishings stay, so installed dependencies are reused. */
  async reset(commit: string, tree = commit): Promise<void> {
    const known = existsSync(join(this.path, '.git')) ? this.#registration() : undefined;
    const registration = known ?? (await this.#register(commit));
    await this.#files.reset(tree, { clean: known !== undefined });
    for (const { commit, files } of await this.#submodules()) await files?.reset(commit, { clean: true });
    this.#setHead(commit, registration);
  }

  /** The same as a reset to `commit`, and much quicker, when that was made from the last snapshot. */
  async adopt(commit: string): Promise<void> {
    await this.#files.clean();
    this.#setHead(commit, this.#registration() as string);
  }

  /** Moves the worktree's own HEAD and index, so that `git status` and `git diff` there tell the truth. */
  #setHead(commit: string, registration: string): void {
    writeWhole(join(registration, 'HEAD'), `${commit}\n`);
    this.copyIndex(join(registration, 'index'));
  }

  /** Git trusts file times older than the index, so a copy must keep the index's time or it would miss quick edits. */
  copyIndex(target: string): void {
    const { atime, mtime } = statSync(this.#index);
    copyFileSync(this.#index, target);
    utimesSync(target, atime, mtime);
  }

  /** Marks paths as the worktree's own, such as local data. They survive resets and are never part of a change. */
  furnish(paths: string[]): void {
    writeWhole(
      this.#furnishings,
      JSON.stringify([...new Set([...(readJsonIfPresent<string[]>(this.#furnishings) ?? []), ...paths])]),
    );
  }

  /** After setup: what it added is furnishing, and what it rewrote is put back. Neither is a coder's work. */
  async settle(): Promise<void> {
    this.furnish(await this.#files.strays());
    await this.restore();
  }

  /** Puts back the tracked files that have changed since the last reset, and returns their names. */
  restore(): Promise<string[]> {
    return this.#files.restore();
  }

  /** The tree of the files as they are now. */
  snapshot(): Promise<string> {
    return this.#files.snapshot();
  }

  /** After a snapshot: those of `files` that exist and are not in it, and the submodules that were edited. */
  async leftOut(files: string[]): Promise<string[]> {
    const present = files.filter((file) => statOf(join(this.path, file))?.isFile());
    const lost = await this.#files.unrecorded(present);
    for (const { path, files } of await this.#submodules()) {
      const edits = files
        ? [...(await files.modified()), ...(await files.untracked())]
        : readdirSync(join(this.path, path));
      if (edits.length > 0) lost.push(path);
    }
    return lost;
  }

  /** Deletes git's record of this worktree. `git worktree prune` would also delete those of the user's that are on an unplugged disk. */
  unregister(): void {
    const registration = this.#registration();
    if (registration) rmSync(registration, { recursive: true, force: true });
  }
}
