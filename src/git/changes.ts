import type { FileChange } from '../core/guards.ts';
import { type Git, MODES, nulSeparated } from './git.ts';
import { pointedSizes } from './lfs.ts';
import type { Repository } from './repository.ts';

const PLAIN_DIFF = ['diff-tree', '-r', '--no-ext-diff', '--no-textconv', '--ignore-submodules=none'];

async function blobSizes(git: Git, ids: string[]): Promise<Map<string, number>> {
  const lines =
    ids.length > 0
      ? await git(['cat-file', '--batch-check=%(objectname) %(objectsize)'], { input: `${ids.join('\n')}\n` })
      : '';
  return new Map(lines.split('\n').map((line) => [line.split(' ')[0] ?? '', Number(line.split(' ')[1]) || 0]));
}

/** The last comparison. A run asks for the same one to judge, to publish and to record its result. */
let latest: { key: string; changes: FileChange[] } | undefined;

/** Every path that differs between two commits or trees, given by id. Renames are not followed, so both names are judged. */
export async function changesBetween(repository: Repository, from: string, to: string): Promise<FileChange[]> {
  const key = `${from} ${to} ${repository.gitDir}`;
  const changes = latest?.key === key ? latest.changes : await compare(repository, from, to);
  latest = { key, changes };
  return [...changes];
}

async function compare(repository: Repository, from: string, to: string): Promise<FileChange[]> {
  const { git, gitDir } = repository;
  // Away from any `.gitattributes`, whose `-diff` would pass source code off as binary.
  const env = { GIT_DIR: gitDir, GIT_WORK_TREE: gitDir, GIT_INDEX_FILE: `${gitDir}/no-index` };
  // First a pair of fields for each path (its modes and ids, then its name), then one field of line counts for each.
  const fields = (
    await git(
      ['-c', 'core.attributesFile=/dev/null', ...PLAIN_DIFF, '-z', '--no-renames', '--raw', '--numstat', from, to],
      { env, cwd: gitDir },
    )
  )
    .split('\0')
    .slice(0, -1);
  const total = fields.length / 3;
  const entries = Array.from({ length: total }, (_, index) => {
    const [oldMode, newMode, oldId = '', newId = ''] = (fields[index * 2] ?? '').slice(1).split(' ');
    const [added, removed] = (fields[total * 2 + index] ?? '').split('\t');
    return {
      path: fields[index * 2 + 1] ?? '',
      submodule: oldMode === MODES.submodule || newMode === MODES.submodule,
      symlink: newMode === MODES.symlink,
      oldId,
      newId,
      added,
      removed,
    };
  });
  const sizes = await blobSizes(
    git,
    entries.flatMap(({ oldId, newId }) => [oldId, newId]),
  );
  const pointed = await pointedSizes(repository, sizes);
  return entries.map(({ oldId, newId, added, removed, ...entry }) => {
    const [before = 0, after = 0] = [sizes.get(oldId), sizes.get(newId)];
    const binary = added === '-';
    return {
      ...entry,
      lines: binary ? 0 : Number(added) + Number(removed),
      bytes: pointed.get(newId) ?? (binary ? after : Math.max(0, after - before)),
    };
  });
}

/** The whole difference, with every file treated as text, and without the audit files of earlier runs. */
export function rawPatch(git: Git, from: string, to: string): Promise<string> {
  return git([
    ...PLAIN_DIFF,
    '--patch',
    '--text',
    '--find-renames',
    '--no-color',
    from,
    to,
    '--',
    ':(top,exclude).e3d-pilot/runs',
  ]);
}

const SAMPLE_CHARS = 20_000;

/** Git calls a file binary for a single NUL, which would let a coder hide source code from its reviewers. */
function isBinary(hunks: string): boolean {
  const sample = hunks.slice(0, SAMPLE_CHARS);
  return hunks.includes('\0') && sample.replace(/[^\0\ufffd]/g, '').length > sample.length / 10;
}

/** The difference as reviewers see it: whole, but for the content of files that really are binary. */
export async function patchBetween(git: Git, from: string, to: string): Promise<string> {
  const files = (await rawPatch(git, from, to)).split(/(?<=\n)(?=diff --git )/);
  const readable = files.map((file) => {
    const start = file.indexOf('\n@@ ') + 1;
    if (start === 0 || !isBinary(file.slice(start))) return file;
    // Git's own header, without which a parser would take a changed file for one that was only renamed.
    const header = file.slice(0, start).replace('\n--- ', '\nBinary files differ\n--- ');
    return `${header}Binary content is not shown.\n`;
  });
  return readable.join('').replaceAll('\0', '␀');
}

/** The paths that each commit changed. */
export async function pathsByCommit(git: Git, commits: string[]): Promise<Record<string, string[]>> {
  if (commits.length === 0) return {};
  const input = commits.map((commit) => `${commit}\n`).join('');
  const paths = Object.fromEntries(commits.map((commit): [string, string[]] => [commit, []]));
  let open: string[] = [];
  for (const field of nulSeparated(
    await git([...PLAIN_DIFF, '--stdin', '-z', '--name-only', '--no-renames'], { input }),
  )) {
    if (Object.hasOwn(paths, field)) open = paths[field] as string[];
    else open.push(field);
  }
  return paths;
}
