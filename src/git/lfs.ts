import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Repository } from './repository.ts';

/** The sizes between which a blob may be a pointer. */
const POINTER = { least: 120, most: 1024 };
const POINTED_SIZE = /^([\da-f]+) blob \d+\nversion https:\/\/git-lfs\S+\n(?:ext-.*\n)*oid \S+\nsize (\d+)$/gm;

const storeOf = ({ gitDir }: Repository): string => join(gitDir, 'lfs/objects');

export const usesLfs = (repository: Repository): boolean => existsSync(storeOf(repository));

/** Given blobs' sizes: for those that are Git LFS pointers, the size of the file that each stands for. */
export async function pointedSizes(repository: Repository, sizes: Map<string, number>): Promise<Map<string, number>> {
  const ids = [...sizes].flatMap(([id, size]) => (size >= POINTER.least && size < POINTER.most ? [id] : []));
  if (ids.length === 0 || !usesLfs(repository)) return new Map();
  const blobs = await repository.git(['cat-file', '--batch'], { input: `${ids.join('\n')}\n` });
  return new Map([...blobs.matchAll(POINTED_SIZE)].map(([, id = '', size]) => [id, Number(size)]));
}

/** The files behind the pointers that a patch adds. One that is not stored here cannot be uploaded either. */
export async function* filesAddedBy(repository: Repository, patch: string): AsyncGenerator<Buffer> {
  for (const [, id = ''] of patch.matchAll(/^\+oid sha256:([\da-f]{64})$/gm)) {
    const path = join(storeOf(repository), id.slice(0, 2), id.slice(2, 4), id);
    if (existsSync(path)) yield readFile(path);
  }
}
