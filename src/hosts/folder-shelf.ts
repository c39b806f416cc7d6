import { mkdir, readdir, readFile, rename, rm, stat, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { randomHex } from '../system/digest.ts';
import { errorCode } from '../system/files.ts';
import type { Shelf } from './store.ts';

/** Keeps objects as files below `mount`. That folder is never made: a share that is not mounted must not look like an empty one. */
export function folderShelf(mount: string, prefix: string): Shelf {
  const pathOf = (key: string): string => join(mount, prefix, key);
  async function ifPresent<Result>(reading: Promise<Result>): Promise<Result | undefined> {
    try {
      return await reading;
    } catch (error) {
      if (errorCode(error) !== 'ENOENT') throw error;
      await stat(mount);
      return undefined;
    }
  }
  return {
    get: (key) => ifPresent(readFile(pathOf(key), 'utf8')),
    async put(key, text) {
      // Drafts lie among the calls, where no list is read for its values, and whatever a crash leaves is pruned.
      const draft = pathOf(`calls/draft-${randomHex(16)}`);
      await stat(mount);
      await Promise.all([draft, pathOf(key)].map((path) => mkdir(dirname(path), { recursive: true })));
      await writeFile(draft, text);
      await rename(draft, pathOf(key));
    },
    remove: (key) => rm(pathOf(key), { force: true }),
    async list(folder) {
      const names = (await ifPresent(readdir(pathOf(folder)))) ?? [];
      // Dot files are the file server's or a file browser's.
      const keys = names.filter((name) => !name.startsWith('.')).map((name) => `${folder}/${name}`);
      const stats = await Promise.all(keys.map((key) => ifPresent(stat(pathOf(key)))));
      return keys.flatMap((key, index) => (stats[index]?.isFile() ? [{ key, modifiedAt: stats[index].mtimeMs }] : []));
    },
  };
}
