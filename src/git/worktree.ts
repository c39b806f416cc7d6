import { copyFileSync, existsSync, mkdirSync, readdirSync, rmSync, statSync, utimesSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { UserError } from '../core/errors.ts';
import type { Env } from '../core/setting.ts';
import { namesIn, readIfPresent, readJsonIfPresent, writeWhole } from '../system/files.ts';
import { inTurn } from '../system/in-turn.ts';
import { Checkout, statOf } from './checkout.ts';
import { gitIn } from './git.ts';
import { commitOf, type Repository } from './repository.ts';

interface Submodule {
  path: string;
  commit: string;
  /** Absent when the user's checkout does not have it. */
  files?: Checkout;
}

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
    return new Checkout(this.repository, this.path, this.#index, this.env, readJsonIfPresent(this.#furnishings));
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
    await inTurn(gitDir, () =>
      git(['-c', 'worktree.useRelativePaths=false', '-c', 'core.sparseCheckout=false', ...add]),
    );
    return this.#registration() as string;
  }

  /** The submodules at every depth. One's own are looked for only after it has been yielded, and so filled. */
  async *#submodules(parent = this.#files, prefix = ''): AsyncGenerator<Submodule> {
    if (!existsSync(join(parent.folder, '.gitmodules'))) return;
    for (const { path: name, commit } of await parent.submodules()) {
      const path = join(prefix, name);
      const root = join(this.repository.root, path);
      const source = { root, gitDir: join(root, '.git') };
      const index = join(`${this.path}.modules`, encodeURIComponent(path));
      const files = existsSync(source.gitDir)
        ? new Checkout(source, join(this.path, path), index, this.env)
        : undefined;
      yield { path, commit, files };
      if (files) yield* this.#submodules(files, path);
    }
  }

  async #fill({ path, commit, files }: Submodule): Promise<void> {
    await files?.reset(commit, { clean: true }).catch(async (error) => {
      if (await commitOf(gitIn(files.source.root, this.env), commit)) throw error;
      throw new UserError(
        `The submodule ${path} lacks commit ${commit.slice(0, 12)}. Run "git submodule foreach --recursive git fetch", and try again.`,
      );
    });
  }

  /** Makes the files exactly those of `tree`, with HEAD at `commit`. Furnishings stay, so installed dependencies are reused. */
  async reset(commit: string, tree = commit): Promise<void> {
    const known = existsSync(join(this.path, '.git')) ? this.#registration() : undefined;
    const registration = known ?? (await this.#register(commit));
    await this.#files.reset(tree, { clean: known !== undefined });
    for await (const submodule of this.#submodules()) await this.#fill(submodule);
    await this.#setHead(commit, registration);
  }

  /** Makes the next reset quicker. Nothing waits for it, and nothing is lost if it fails. */
  prepareReset(): void {
    if (this.exists) this.#files.refresh().catch(() => {});
  }

  /** The same as a reset to `commit`, and much quicker, when that was made from the last snapshot. */
  async adopt(commit: string): Promise<void> {
    await this.#files.clean();
    await this.#setHead(commit, this.#registration() as string);
  }

  /** Moves the worktree's own HEAD and index, so that `git status` and `git diff` there tell the truth. */
  async #setHead(commit: string, registration: string): Promise<void> {
    // Where refs are files, this saves a process. A reftable silently ignores an update of `worktrees/<name>/HEAD`.
    if (existsSync(join(registration, 'reftable')))
      await this.repository.git(['update-ref', '--no-deref', 'HEAD', commit], { env: { GIT_DIR: registration } });
    else writeWhole(join(registration, 'HEAD'), `${commit}\n`);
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
    for await (const { path, files } of this.#submodules()) {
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
