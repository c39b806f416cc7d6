import { existsSync, realpathSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { UserError } from '../core/errors.ts';
import { isInside } from '../system/files.ts';
import { homePath } from '../system/home.ts';
import type { Context } from './context.ts';
import { accessOf } from './new-job.ts';

/** Where a path leads, though its end may not exist yet. */
const leadsTo = (path: string): string =>
  existsSync(path) ? realpathSync(path) : join(leadsTo(dirname(path)), basename(path));

/** All of git's folder, and all of a state folder but the places that are meant for exports. */
const KEPT = /\/\.git(?:\/|$)|\/\.e3d-pilot(?:-fleet)?(?:$|\/(?!provenance[^/]*$|datasets\/))/i;

/** Refuses an export whose files would lie among our own, or git's. */
export function requireFreeToWrite(context: Context, flag: string, paths: string[], fleetFile?: string): void {
  const ours = [homePath(context.env), ...accessOf(context).keyFiles, ...(fleetFile ? [fleetFile] : [])];
  const kept = ours.map((path) => leadsTo(resolve(context.cwd, path)));
  for (const path of paths) {
    const real = leadsTo(path);
    if (KEPT.test(path) || KEPT.test(real) || kept.some((place) => isInside(place, real)))
      throw new UserError(`${path} is among e3d-pilot's or git's own files. Give ${flag} another path.`);
  }
}
