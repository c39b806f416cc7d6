import { spelledOut } from '../../core/text.ts';
import type { Noticed, SiteInfo } from '../site.ts';

/** Characters that are invisible, or that reorder their neighbours, are spelled out: models read them, so the person must too. */
export function parse<Value>(json: string): Value {
  return JSON.parse(json, (_, value) => (typeof value === 'string' ? spelledOut(value) : value));
}

export const UNREACHABLE = 'The dashboard does not answer. Check that "e3d-pilot web" is still running.';

export async function fetchText(path: string, init?: RequestInit): Promise<string> {
  // Built from the origin, since a page that was opened with a password in its address may not fetch relative to it.
  const response = await fetch(`${location.origin}/api${path}`, init).catch(() => undefined);
  if (!response?.headers.get('content-type')?.includes('json')) throw new Error(UNREACHABLE);
  const text = await response.text();
  if (!response.ok) throw new Error(parse<{ error: string }>(text).error);
  return text;
}

export const site: SiteInfo = { places: [] };

export async function openSite(): Promise<void> {
  const fromLink = /^#csrf=([\w-]+)$/.exec(location.hash)?.[1];
  if (fromLink) history.replaceState(null, '', location.pathname);
  Object.assign(site, JSON.parse(await fetchText('/site')));
  if (fromLink) localStorage.setItem('csrf', fromLink);
}

export async function post<Result>(path: string, body: object = {}): Promise<Noticed<Result>> {
  const headers = {
    'content-type': 'application/json',
    'x-csrf-token': site.csrf ?? localStorage.getItem('csrf') ?? '',
  };
  return parse(await fetchText(path, { method: 'POST', headers, body: JSON.stringify(body) }));
}

/** A path in which each value is one segment, whatever it holds. */
export const to = (parts: TemplateStringsArray, ...values: string[]): string =>
  String.raw(parts, ...values.map(encodeURIComponent));

/** Empty values are left out. */
export function withQuery(path: string, query: Record<string, string | number | undefined>): string {
  const search = new URLSearchParams(
    Object.entries(query).flatMap(([key, value]) => (value ? [[key, `${value}`]] : [])),
  );
  return search.size > 0 ? `${path}?${search}` : path;
}

/** By a repository's top folder, or a fleet's file. */
export const placeAt = (path: string | undefined): string | undefined =>
  site.places.find(({ repo, fleet }) => (repo ?? fleet) === path)?.name;
