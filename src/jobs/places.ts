import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { JobRecord } from '../core/job.ts';
import { sha256 } from '../system/digest.ts';
import { namesIn, readJsonIfPresent, writeWhole } from '../system/files.ts';

/** A repository's top folder, or a fleet's file. */
export type Place = { repo: string; fleet?: undefined } | { fleet: string; repo?: undefined };

export const pathOf = (place: Place): string => place.repo ?? place.fleet;

export function placeOfJob({ repo, fleet }: Pick<JobRecord, 'repo' | 'fleet'>): Place | undefined {
  if (repo) return { repo };
  return fleet ? { fleet } : undefined;
}

/** Lets `status` and `gc` find the place later. It makes no home folder. */
export function rememberPlace(home: string, place: Place): void {
  const file = join(home, 'places', `${sha256(pathOf(place)).slice(0, 24)}.json`);
  if (existsSync(home) && !existsSync(file)) writeWhole(file, JSON.stringify(place));
}

/** Those that are not there now are left out, and not forgotten: a disk may only be unplugged. */
export function knownPlaces(home: string): Place[] {
  return namesIn(join(home, 'places'))
    .flatMap((name) => (name.endsWith('.json') && readJsonIfPresent<Place>(join(home, 'places', name))) || [])
    .filter((place) => existsSync(pathOf(place)));
}
