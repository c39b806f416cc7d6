import { basename } from 'node:path';
import { UserError } from '../core/errors.ts';
import type { Context } from './context.ts';
import { type RepoOption, repositoryFor } from './repository.ts';

/** Somewhere that has a ledger. */
export interface Place extends RepoOption {
  /** Its folder's name, made unique and safe for a URL. */
  name: string;
  root: string;
}

export interface Unreadable<Where> {
  place: Where;
  reason: string;
}

/** The repositories that were named, each once. Default: the enclosing one. */
export async function placesOf(context: Context, { repos = [] }: { repos?: string[] }): Promise<Place[]> {
  const opened = await Promise.all((repos.length > 0 ? repos : ['.']).map((repo) => repositoryFor(context, { repo })));
  const places: Place[] = [];
  for (const root of new Set(opened.map(({ root }) => root))) {
    const stem = basename(root).replace(/[^\p{L}\p{N}._-]+/gu, '-') || 'repo';
    let name = stem;
    for (let number = 2; places.some((place) => place.name === name); number++) name = `${stem}-${number}`;
    places.push({ name, root, repo: root });
  }
  return places;
}

/** Reads all the places at once. One that cannot be read hides none of the others. */
export async function acrossPlaces<Where extends RepoOption, Item extends object>(
  places: Where[],
  read: (place: Where) => Promise<Item[]>,
): Promise<{ found: (Item & { place: Where })[]; unreadable: Unreadable<Where>[] }> {
  const unreadable: Unreadable<Where>[] = [];
  const found = await Promise.all(
    places.map(async (place) => {
      try {
        return (await read(place)).map((item) => Object.assign(item, { place }));
      } catch (error) {
        if (!(error instanceof UserError)) throw error;
        unreadable.push({ place, reason: error.message });
        return [];
      }
    }),
  );
  return { found: found.flat(), unreadable };
}
