import { existsSync, readdirSync, realpathSync } from 'node:fs';
import { join } from 'node:path';
import { UserError } from '../core/errors.ts';
import { oneLine } from '../core/text.ts';
import { type LedgerKind, runFolder } from '../ledger/layout.ts';
import { readUserText } from '../system/files.ts';
import type { Context } from './context.ts';
import { ledgerFor, type RepoOption } from './repository.ts';

function filesIn(folder: string, prefix = ''): string[] {
  return readdirSync(folder, { withFileTypes: true }).flatMap((entry) => {
    if (entry.name.startsWith('.')) return [];
    if (entry.isDirectory()) return filesIn(join(folder, entry.name), `${prefix}${entry.name}/`);
    return entry.isFile() ? [`${prefix}${entry.name}`] : [];
  });
}

/** The files of a run. Runs can be committed, so any part of a path may be a stranger's link, and none is followed. */
export function artifactsOf(root: string, runId: string, kind?: LedgerKind): string[] {
  const folder = runFolder(root, runId, kind);
  const plain = /^\w[\w.-]{0,199}$/.test(runId) && existsSync(`${folder}/`) && realpathSync(folder) === folder;
  return plain ? filesIn(folder).sort() : [];
}

/** Only a name that `artifactsOf` lists is read, so no path can leave the run's folder. */
export async function readArtifact(
  context: Context,
  options: RepoOption & { runId: string; name: string },
): Promise<string> {
  const { runId, name } = options;
  const { repo: root, kind } = await ledgerFor(context, options);
  if (!artifactsOf(root, runId, kind).includes(name))
    throw new UserError(`Run "${oneLine(runId, 80)}" has no file "${oneLine(name, 200)}". Choose one that it lists.`);
  return readUserText(join(runFolder(root, runId, kind), name));
}
