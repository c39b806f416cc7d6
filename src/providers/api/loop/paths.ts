import { lstatSync, realpathSync } from 'node:fs';
import { basename, dirname, join, relative, resolve } from 'node:path';
import { isInside } from '../../../system/files.ts';

/** The path with every link followed. Its end need not exist, but a link that leads nowhere is an error. */
function followLinks(path: string): string {
  return lstatSync(path, { throwIfNoEntry: false })
    ? realpathSync(path)
    : join(followLinks(dirname(path)), basename(path));
}

/** Where a path that a model named really is. Throws unless that is in the worktree and outside git's own files. */
export function insideWorktree(worktree: string, named: string): string {
  const root = realpathSync(worktree);
  const asked = resolve(root, named);
  // Checked before links are followed too, so that an error says nothing of what exists outside.
  const path = isInside(root, asked) ? followLinks(asked) : asked;
  if (!isInside(root, path)) throw new Error(`${named} is outside the worktree`);
  if (relative(root, path).toLowerCase().split('/').includes('.git')) throw new Error(`${named} belongs to git`);
  return path;
}
