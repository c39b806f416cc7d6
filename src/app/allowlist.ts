import { existsSync, lstatSync, realpathSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { UserError } from '../core/errors.ts';
import { mcpSettings } from '../core/mcp/settings.ts';
import { openRepository, type Repository } from '../git/repository.ts';
import { stateFolder } from '../ledger/layout.ts';
import { namesIn } from '../system/files.ts';
import { expandHome } from '../system/programs.ts';
import type { Context } from './context.ts';

function realPathOf(path: string): string | undefined {
  try {
    return realpathSync(path);
  } catch {
    return undefined;
  }
}

export const listedRepositories = ({ cwd, env }: Context): string[] =>
  (mcpSettings.repos.read(env) ?? '')
    .split(/[:\n]/)
    .flatMap((path) => (path.trim() ? resolve(cwd, expandHome(path.trim(), env)) : []));

/** The real paths that a server's tools may use. `folders` are the editor's workspace folders. */
export async function allowedRepositories(context: Context, folders: string[]): Promise<string[]> {
  const named = [...listedRepositories(context), ...folders];
  if (named.length > 0) return [...new Set(named.flatMap((path) => realPathOf(path) ?? []))];
  return openRepository(context.cwd, context.env).then(
    ({ root }) => [root],
    () => [],
  );
}

/** A repository can bring links with it, through which reading its state would read, or write, any file of the user's. */
export function requireNoLinks(folder: string): void {
  const isLink = (path: string): boolean => lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink() ?? false;
  const link = isLink(folder)
    ? folder
    : (lstatSync(folder, { throwIfNoEntry: false })?.isDirectory() ? namesIn(folder) : [])
        .map((name) => join(folder, name))
        .find(isLink);
  if (link)
    throw new UserError(`${link} is a symbolic link, which tools do not follow. Replace it with what it points to.`);
}

/** The repository that a caller names, if they may use it. Nothing is run in one that they may not. */
export async function requireAllowed(context: Context, repo: string, folders: string[]): Promise<Repository> {
  const allowed = await allowedRepositories(context, folders);
  const path = realPathOf(resolve(context.cwd, repo));
  if (!path || !allowed.includes(path)) {
    throw new UserError(
      `${repo} is not an allowed repository. Give the top level of one that is (${allowed.join(', ') || 'there is none'}), or have the person add it to ${mcpSettings.repos.name}.`,
    );
  }
  const repository = existsSync(join(path, '.git')) ? await openRepository(path, context.env) : undefined;
  if (repository?.root !== path)
    throw new UserError(`${repo} is not the top level of a git repository. Allow and name the folder that holds .git.`);
  requireNoLinks(stateFolder(path));
  return repository;
}
