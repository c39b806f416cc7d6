import { createHash } from 'node:crypto';
import { lstatSync, mkdirSync, readFileSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { Env } from '../core/setting.ts';
import { type Git, gitIn, nulSeparated } from './git.ts';

/** Installed and generated files that are never part of a change, even where a repository forgets to ignore them. */
const BYPRODUCTS = ['node_modules', '__pycache__', '.pytest_cache', '.venv'];

/** Whatever the user's own checkout does, ours have every file and an index that can be copied. */
const WHOLE_INDEX = [
  'core.sparseCheckout=false',
  'core.splitIndex=false',
  'core.ignoreStat=false',
  'core.safecrlf=false',
  'checkout.workers=0',
];

interface Entry {
  mode: string;
  id: string;
  path: string;
}

const terminated = (paths: string[]): string => paths.map((path) => `${path}\0`).join('');

/** A folder of files, compared with and written from an index that only we use. */
export class Checkout {
  readonly #excludes: string[];

  /** `furnishings` are paths to leave alone and leave out, whatever a `.gitignore` says. */
  constructor(
    readonly gitDir: string,
    readonly folder: string,
    readonly index: string,
    readonly env: Env,
    furnishings: string[] = [],
  ) {
    const literal = (path: string): string => `/${path.replace(/^\.\//, '').replace(/[\\*?[ ]/g, '\\$&')}`;
    this.#excludes = [...BYPRODUCTS, ...furnishings.map(literal)].map((pattern) => `--exclude=${pattern}`);
  }

  readonly #git: Git = (args, options) => {
    const env = { ...this.env, GIT_DIR: this.gitDir, GIT_WORK_TREE: this.folder, GIT_INDEX_FILE: this.index };
    return gitIn(this.folder, env)([...WHOLE_INDEX.flatMap((setting) => ['-c', setting]), ...args], options);
  };

  async #entries(...flags: string[]): Promise<Entry[]> {
    return nulSeparated(await this.#git(['ls-files', '-z', '--stage', ...flags])).map((line) => {
      const [mode = '', id = ''] = line.split(' ');
      return { mode, id, path: line.slice(line.indexOf('\t') + 1) };
    });
  }

  /** Git calls a file modified if its line endings break the repository's own rules, even when nobody has touched it. */
  #isUntouched({ mode, id, path }: Entry): boolean {
    const file = join(this.folder, path);
    try {
      const stat = lstatSync(file);
      if (!stat.isFile() || mode !== (stat.mode & 0o100 ? '100755' : '100644')) return false;
      return (
        createHash(id.length === 40 ? 'sha1' : 'sha256')
          .update(`blob ${stat.size}\0`)
          .update(readFileSync(file))
          .digest('hex') === id
      );
    } catch {
      return false;
    }
  }

  /** Tracked files that were changed or deleted. */
  async modified(): Promise<string[]> {
    return (await this.#entries('--modified')).filter((entry) => !this.#isUntouched(entry)).map(({ path }) => path);
  }

  async untracked({ folders = false } = {}): Promise<string[]> {
    const flags = folders ? ['--directory', '--no-empty-directory'] : [];
    return nulSeparated(
      await this.#git(['ls-files', '-z', '--others', '--exclude-standard', ...flags, ...this.#excludes]),
    );
  }

  async submodules(): Promise<{ path: string; commit: string }[]> {
    return (await this.#entries()).flatMap(({ mode, id, path }) => (mode === '160000' ? [{ path, commit: id }] : []));
  }

  /** Those of the files that the index lacks. */
  async unrecorded(files: string[]): Promise<string[]> {
    if (files.length === 0) return [];
    const recorded = new Set(nulSeparated(await this.#git(['--literal-pathspecs', 'ls-files', '-z', '--', ...files])));
    return files.filter((file) => !recorded.has(file.replace(/^\.\//, '')));
  }

  async reset(tree: string, { clean }: { clean: boolean }): Promise<void> {
    mkdirSync(dirname(this.index), { recursive: true });
    rmSync(`${this.index}.lock`, { force: true });
    await this.#git(['read-tree', '--reset', '-u', '--no-recurse-submodules', tree]);
    if (clean) await this.#git(['clean', '-ffdq', ...this.#excludes]);
  }

  async restore(): Promise<string[]> {
    const paths = await this.modified();
    if (paths.length > 0)
      await this.#git(['checkout-index', '--force', '--index', '-z', '--stdin'], { input: terminated(paths) });
    return paths;
  }

  async snapshot(): Promise<string> {
    rmSync(`${this.index}.lock`, { force: true });
    const record = async (paths: string[]): Promise<unknown> =>
      paths.length > 0 &&
      this.#git(['update-index', '--add', '--remove', '--replace', '-z', '--stdin'], { input: terminated(paths) });
    // In this order, because a folder that has replaced a file is not listed until the file has left the index.
    await record(await this.modified());
    // A nested repository is listed as a folder, and recorded as a link for the guards to find.
    await record((await this.untracked()).map((path) => path.replace(/\/$/, '')));
    return this.#git(['write-tree']);
  }
}
