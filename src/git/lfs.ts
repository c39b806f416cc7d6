import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { readIfPresent } from '../system/files.ts';
import { ask } from './git.ts';
import type { Repository } from './repository.ts';

/** The sizes between which a blob may be a pointer. */
const POINTER = { least: 120, most: 1024 };
const POINTED_SIZE = /^([\da-f]+) blob \d+\nversion https:\/\/git-lfs\S+\n(?:ext-.*\n)*oid \S+\nsize (\d+)$/gm;

async function storeOf({ git, gitDir }: Repository): Promise<string> {
  return resolve(gitDir, (await ask(git, ['config', 'lfs.storage'])) ?? 'lfs', 'objects');
}

/** Told without a process. The attributes show it for a repository that keeps its files elsewhere. */
export const usesLfs = ({ gitDir, root }: Repository): boolean =>
  existsSync(join(gitDir, 'lfs/objects')) || /\bfilter=lfs\b/.test(readIfPresent(join(root, '.gitattributes')) ?? '');

/** Given blobs' sizes: for those that are Git LFS pointers, the size of the file that each stands for. */
export async function pointedSizes(repository: Repository, sizes: Map<string, number>): Promise<Map<string, number>> {
  const ids = [...sizes].flatMap(([id, size]) => (size >= POINTER.least && size < POINTER.most ? [id] : []));
  if (ids.length === 0 || !usesLfs(repository)) return new Map();
  const blobs = await repository.git(['cat-file', '--batch'], { input: `${ids.join('\n')}\n` });
  return new Map([...blobs.matchAll(POINTED_SIZE)].map(([, id = '', size]) => [id, Number(size)]));
}

/** The files behind the pointers that a patch adds. One that is not stored here cannot be uploaded either. */
export async function* filesAddedBy(repository: Repository, patch: string): AsyncGenerator<Buffer> {
  let store: string | undefined;
  for (const [, id = ''] of patch.matchAll(/^\+oid sha256:([\da-f]{64})$/gm)) {
    store ??= await storeOf(repository);
    const path = join(store, id.slice(0, 2), id.slice(2, 4), id);
    if (existsSync(path)) yield readFile(path);
  }
}
