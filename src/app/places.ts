import { basename } from 'node:path';
import pLimit from 'p-limit';
import { UserError } from '../core/errors.ts';
import { type Fleet, openMember } from '../fleet/file.ts';
import type { Context } from './context.ts';
import { fleetFor } from './fleet-case.ts';
import { type RepoOption, repositoryFor } from './repository.ts';

/** Somewhere that has a ledger. */
export interface Place extends RepoOption {
  /** Its folder's name, made unique and safe for a URL. */
  name: string;
}

export interface Unreadable<Where> {
  place: Where;
  reason: string;
}

/** Reading a place runs git, and a fleet may have a thousand. */
const AT_ONCE = 16;

/** One that has not been cloned yet is no reason to show none. */
async function membersOf({ env, say }: Context, { repos }: Fleet): Promise<string[]> {
  const present = pLimit(AT_ONCE).map(repos, (path) =>
    openMember(path, env).then(
      ({ root }) => [root],
      (error) => {
        if (!(error instanceof UserError)) throw error;
        say(`Left out: ${error.message}`);
        return [];
      },
    ),
  );
  return (await present).flat();
}

/** The repositories that were named, a fleet's, and that fleet itself, each once. Default: the enclosing repository. */
export async function placesOf(context: Context, options: { repos: string[]; fleet?: string }): Promise<Place[]> {
  const fleet = options.fleet === undefined ? undefined : fleetFor(context, options);
  const named = options.repos.length > 0 || fleet ? options.repos : ['.'];
  const roots = await Promise.all(named.map(async (repo) => (await repositoryFor(context, { repo })).root));
  const places: Place[] = [];
  function add(wanted: string, place: Omit<Place, 'name'>): void {
    const stem = wanted.replace(/[^\p{L}\p{N}._-]+/gu, '-') || 'repo';
    let name = stem;
    for (let number = 2; places.some((other) => other.name === name); number++) name = `${stem}-${number}`;
    places.push({ name, ...place });
  }
  for (const root of new Set([...roots, ...(fleet ? await membersOf(context, fleet) : [])]))
    add(basename(root), { repo: root });
  if (fleet) add('fleet', { fleet: fleet.file });
  return places;
}

/** For reading the places again and again: opening one starts a git process. One that fails says so when it is read. */
export async function withPlacesOpen(context: Context, places: RepoOption[]): Promise<Context> {
  const repos = places.flatMap(({ repo }) => repo ?? []);
  const all = await pLimit(AT_ONCE).map(repos, (repo) => repositoryFor(context, { repo }).catch(() => []));
  return { ...context, opened: new Map(all.flat().map((repository) => [repository.root, repository])) };
}

/** Reads all the places. One that cannot be read hides none of the others. */
export async function acrossPlaces<Where extends RepoOption, Item extends object>(
  places: Where[],
  read: (place: Where) => Promise<Item[]>,
): Promise<{ found: (Item & { place: Where })[]; unreadable: Unreadable<Where>[] }> {
  const unreadable: Unreadable<Where>[] = [];
  const found = await pLimit(AT_ONCE).map(places, async (place) => {
    try {
      return (await read(place)).map((item) => Object.assign(item, { place }));
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      unreadable.push({ place, reason: error.message });
      return [];
    }
  });
  return { found: found.flat(), unreadable };
}
