import { createHash } from 'node:crypto';
import { existsSync, lstatSync, readFileSync, rmSync, type Stats } from 'node:fs';
import { join } from 'node:path';
import type { Env } from '../core/setting.ts';
import { readJsonIfPresent, writeWhole } from '../system/files.ts';
import { inTurn } from '../system/in-turn.ts';
import { filtersRunIn } from './filters.ts';
import { configEnv, type Git, gitIn, MODES, nulSeparated } from './git.ts';

/** Installed and generated files that are never part of a change, even where a repository forgets to ignore them. */
const BYPRODUCTS = ['node_modules', '__pycache__', '.pytest_cache', '.venv'];

/** Build caches that are kept from task to task if they are ignored. Their tools notice when they are stale. */
const BUILD_CACHES = [
  'target',
  '.gradle',
  '.build',
  '.cache',
  '.mypy_cache',
  '.ruff_cache',
  '.tox',
  '.turbo',
  '.next',
  'venv',
];

/** Whatever the user's own checkout does, ours have every file, notice every change, and have an index that can be copied. */
const WHOLE_INDEX = [
  'core.sparseCheckout=false',
  'core.splitIndex=false',
  'core.ignoreStat=false',
  'core.trustCtime=true',
  'core.checkStat=default',
  'core.fileMode=true',
  'core.symlinks=true',
  'core.safecrlf=false',
  'checkout.workers=0',
];

/** Past this many, it is safer to list the whole index than to name each path on a command line. */
const MOST_NAMED = 200;

/** A checkout of the user's. Its git folder has our objects. */
export interface Source {
  root: string;
  gitDir: string;
}

interface Entry {
  mode: string;
  id: string;
  path: string;
}

const terminated = (paths: string[]): string => paths.map((path) => `${path}\0`).join('');

/** Undefined also where a file has taken the place of one of its folders. */
export function statOf(path: string): Stats | undefined {
  try {
    return lstatSync(path);
  } catch {
    return undefined;
  }
}

/** A folder of files, compared with and written from an index that only we use. */
export class Checkout {
  readonly #excludes: string[];
  readonly #filters: string;

  /** `furnishings` are paths to leave alone and leave out, whatever a `.gitignore` says. */
  constructor(
    readonly source: Source,
    readonly folder: string,
    readonly index: string,
    readonly env: Env,
    furnishings: string[] = [],
  ) {
    const literal = (path: string): string => `/${path.replace(/^\.\//, '').replace(/[\\*?[ ]/g, '\\$&')}`;
    this.#excludes = [...BYPRODUCTS, ...furnishings.map(literal)].map((pattern) => `--exclude=${pattern}`);
    this.#filters = `${index}.filters`;
  }

  readonly #git: Git = (args, options) => {
    const env = {
      ...this.env,
      ...configEnv(this.env, readJsonIfPresent(this.#filters) ?? []),
      GIT_DIR: this.source.gitDir,
      GIT_WORK_TREE: this.folder,
      GIT_INDEX_FILE: this.index,
    };
    return gitIn(this.folder, env)([...WHOLE_INDEX.flatMap((setting) => ['-c', setting]), ...args], options);
  };

  /** What the index has for these paths, or for all. */
  async #entries(paths?: string[]): Promise<Entry[]> {
    if (paths?.length === 0) return [];
    const named = paths && paths.length <= MOST_NAMED ? paths : [];
    const lines = nulSeparated(await this.#git(['--literal-pathspecs', 'ls-files', '-z', '--stage', '--', ...named]));
    const wanted = paths && new Set(paths);
    return lines.flatMap((line) => {
      const [mode = '', id = ''] = line.split(' ');
      const path = line.slice(line.indexOf('\t') + 1);
      return wanted?.has(path) === false ? [] : [{ mode, id, path }];
    });
  }

  /** Git calls a file modified if its line endings break the repository's own rules, even when nobody has touched it. */
  #isUntouched({ mode, id, path }: Entry): boolean {
    const file = join(this.folder, path);
    const stat = statOf(file);
    // A submodule's content is compared separately.
    if (mode === MODES.submodule) return stat?.isDirectory() === true;
    if (!stat?.isFile() || mode !== (stat.mode & 0o100 ? '100755' : '100644')) return false;
    return (
      createHash(id.length === 40 ? 'sha1' : 'sha256')
        .update(`blob ${stat.size}\0`)
        .update(readFileSync(file))
        .digest('hex') === id
    );
  }

  /** Tracked files that were changed or deleted. */
  async modified(): Promise<string[]> {
    const suspects = nulSeparated(await this.#git(['ls-files', '-z', '--modified']));
    return (await this.#entries(suspects)).filter((entry) => !this.#isUntouched(entry)).map(({ path }) => path);
  }

  #others(...flags: string[]): Promise<string[]> {
    return this.#git(['ls-files', '-z', '--others', ...flags, ...this.#excludes]).then(nulSeparated);
  }

  /** New files that would be part of a change. */
  async untracked(): Promise<string[]> {
    const paths = await this.#others('--exclude-standard');
    // A project generator often makes its folder a repository, whose files git would neither save nor show to a reviewer.
    const nested = paths.filter((path) => path.endsWith('/')).map((path) => join(this.folder, path, '.git'));
    if (!nested.some(statOf)) return paths;
    for (const path of nested) rmSync(path, { recursive: true, force: true });
    return this.untracked();
  }

  /** Every file and folder that is neither tracked nor furnishing, ignored or not. */
  strays(): Promise<string[]> {
    return this.#others('--directory');
  }

  /** Removes strays. An ignored file could otherwise make a check pass that will fail for the user. */
  async clean(): Promise<void> {
    if ((await this.strays()).length === 0) return;
    await this.#git(['clean', '-ffdq', ...this.#excludes]);
    await this.#git(['clean', '-ffdxq', ...this.#excludes, ...BUILD_CACHES.map((name) => `--exclude=${name}/`)]);
  }

  async submodules(): Promise<{ path: string; commit: string }[]> {
    return (await this.#entries()).flatMap(({ mode, id, path }) =>
      mode === MODES.submodule ? [{ path, commit: id }] : [],
    );
  }

  /** Those of the files that the index lacks. */
  async unrecorded(files: string[]): Promise<string[]> {
    const paths = files.map((file) => file.replace(/^\.\//, ''));
    const recorded = new Set((await this.#entries(paths)).map(({ path }) => path));
    return paths.filter((path) => !recorded.has(path));
  }

  /**
   * Git reads again each file that is no older than the index, which after a checkout is all of them. This does that
   * ahead of the next reset, which waits for it.
   */
  refresh(): Promise<unknown> {
    return inTurn(this.index, () => this.#git(['update-index', '-q', '--ignore-submodules', '--refresh']));
  }

  async reset(tree: string, { clean }: { clean: boolean }): Promise<void> {
    if (!existsSync(this.#filters))
      writeWhole(this.#filters, JSON.stringify(await filtersRunIn(this.#git, this.source.root)));
    await inTurn(this.index, () => {
      rmSync(`${this.index}.lock`, { force: true });
      return this.#git(['read-tree', '--reset', '-u', '--no-recurse-submodules', tree]);
    });
    if (clean) await this.clean();
  }

  async restore(): Promise<string[]> {
    const paths = await this.modified();
    if (paths.length > 0)
      await this.#git(['checkout-index', '--force', '--index', '-z', '--stdin'], { input: terminated(paths) });
    return paths;
  }

  async snapshot(): Promise<string> {
    rmSync(`${this.index}.lock`, { force: true });
    const record = async (flag: string, paths: string[]): Promise<unknown> =>
      paths.length > 0 &&
      this.#git(['update-index', '--add', flag, '--replace', '-z', '--stdin'], { input: terminated(paths) });
    const [changed, untracked] = await Promise.all([this.modified(), this.untracked()]);
    // A folder that has replaced a file is not listed until the file has left the index.
    const folders = new Set(changed.filter((path) => statOf(join(this.folder, path))?.isDirectory()));
    await record('--force-remove', [...folders]);
    const added = folders.size > 0 ? await this.untracked() : untracked;
    await record('--remove', [...changed.filter((path) => !folders.has(path)), ...added]);
    return this.#git(['write-tree']);
  }
}
