import { existsSync, realpathSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import type * as z from 'zod';
import { UserError } from '../core/errors.ts';
import { type FleetConfig, fleetConfigSchema, fleetFileSchema } from '../core/fleet/config.ts';
import { splitHost } from '../core/fleet/names.ts';
import type { Env } from '../core/setting.ts';
import { validate } from '../core/validate.ts';
import { openRepository, type Repository } from '../git/repository.ts';
import { stateFolder } from '../ledger/layout.ts';
import { readUserJson } from '../system/files.ts';
import { expandHome } from '../system/programs.ts';

export interface Fleet extends z.output<typeof fleetFileSchema> {
  file: string;
  /** The file's folder, which holds `.e3d-pilot-fleet/`. */
  root: string;
}

const expanded = (path: string, from: string, env: Env): string => resolve(from, expandHome(path, env));

/** A list that was made on a Mac may spell accents apart from their letters. */
function real(path: string): string {
  const found = [path, path.normalize()].find(existsSync);
  return found ? realpathSync(found) : path;
}

const DEFAULT_FLEET = '~/e3d-fleet.json';

/** Reads a fleet file. Its repositories come back as real paths, each once, whether or not they exist. */
export function readFleet(given: string | undefined, cwd: string, env: Env): Fleet {
  const path = expanded(given ?? DEFAULT_FLEET, cwd, env);
  if (given === undefined && !existsSync(path))
    throw new UserError(`Name a fleet file, or make ${path}: a JSON list of the repositories' paths.`);
  const { repos, training } = validate(fleetFileSchema, readUserJson(path), path);
  const root = realpathSync(dirname(path));
  const found = repos.map((repo) => real(expanded(repo, root, env)));
  return { file: join(root, basename(path)), root, repos: [...new Set(found)], training };
}

export const fleetConfigPath = ({ root }: Pick<Fleet, 'root'>): string =>
  join(stateFolder(root, 'fleet'), 'config.json');

/** Only a config that is named must exist. */
export function loadFleetConfig(fleet: Pick<Fleet, 'root'>, given?: string): FleetConfig {
  const path = given ?? fleetConfigPath(fleet);
  return validate(fleetConfigSchema, given || existsSync(path) ? readUserJson(path) : {}, path);
}

const notTop = (path: string): UserError =>
  new UserError(`${path} is not the top folder of a git repository. Correct it in the fleet file.`);

/** Unlike `--repo`, a path in a fleet never means the repository around it, which may be a home folder's. */
export function requireMember(path: string): void {
  if (existsSync(join(path, '.git'))) return;
  if (existsSync(path)) throw notTop(path);
  const { name, repo } = splitHost(path);
  throw new UserError(
    name
      ? `${name}:${repo} is on another host. Only "fleet run", "implement-approved" and "sync" reach it there, through a worker that "e3d-pilot hosts" lists. For anything else, list a clone on this machine.`
      : `${path} does not exist on this machine. Clone it, or take it out of the fleet file.`,
  );
}

export async function openMember(path: string, env: Env): Promise<Repository> {
  requireMember(path);
  const repository = await openRepository(path, env);
  if (repository.root !== realpathSync(path)) throw notTop(path);
  return repository;
}
