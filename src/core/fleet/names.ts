import type { Slate } from '../discovery/types.ts';
import { shellLine } from '../shell.ts';
import { oneLine } from '../text.ts';

/** A fleet file's entries arrive resolved against its folder, so `host:` may follow a slash. */
const ON_HOST = /(?:^|\/)([A-Za-z0-9][\w.-]*):(.+)$/;

export function splitHost(given: string): { name?: string; repo: string } {
  const [, name, repo = given] = ON_HOST.exec(given) ?? [];
  return { name, repo };
}

const stepped = (path: string): string => `/${path}`.normalize().toLowerCase().replaceAll(':', '/');
const endsWithName = (path: string, name: string): boolean => stepped(path).endsWith(stepped(name));

/** A repository goes by its folder's name, with as many folders before it as tell it from the others. */
export function nameIn(repos: string[], path: string): string {
  const steps = path.split('/').filter(Boolean);
  const names = steps.map((_, length) => steps.slice(-1 - length).join('/'));
  return names.find((name) => repos.every((other) => other === path || !endsWithName(other, name))) ?? path;
}

/** The fleet's repository that a name or a path means. A path from another machine is known by its last folder. */
export function repoNamed(repos: string[], given: string): string | undefined {
  if (repos.includes(given)) return given;
  const steps = given.split('/').filter((step) => step !== '' && step !== '.');
  const name = steps.slice(given.startsWith('/') ? -1 : 0).join('/');
  const matches = repos.filter((path) => endsWithName(path, name));
  return matches.length === 1 ? matches[0] : undefined;
}

/** The paths of the named repositories in order, and why they do not make a cross-repo idea, if they do not. */
export function targetsNamed(repos: string[], names: string[]): { paths: string[]; obstacle?: string } {
  const unknown = names.filter((name) => !repoNamed(repos, name));
  const paths = [...new Set(names.flatMap((name) => repoNamed(repos, name) ?? []))];
  if (unknown.length > 0)
    return { paths, obstacle: `the fleet has no one repository named ${oneLine(unknown.join(' or '), 200)}` };
  return { paths, obstacle: paths.length < 2 ? 'it names fewer than 2 repositories' : undefined };
}

/** Models put names in lists, quotes and bold, and add a role in brackets. A name that is exact is left as it is. */
function namesOf(repos: string[], line = ''): string[] {
  const tidy = (part: string): string[] =>
    part.split(/\s(?:and|\+|&)\s/).map((name) => name.replace(/^[\s*`'"[-]+(?:and\s)?|[\s*`'"\].]+$/g, ''));
  const parts = (repoNamed(repos, line) ? line : line.replace(/\s\([^)]*\)/g, '')).split(/[,;]/);
  return parts.flatMap((part) => (repoNamed(repos, part.trim()) ? part.trim() : tidy(part))).filter(Boolean);
}

export const withTargets = (slate: Slate, repos: string[]): Slate => ({
  ...slate,
  suggestions: slate.suggestions.map((one) => ({ ...one, ...targetsNamed(repos, namesOf(repos, one.repos)) })),
});

/** How a command on an idea begins. */
export const ideasCommand = (fleet?: string): string =>
  fleet ? `e3d-pilot fleet ideas ${shellLine([fleet])}` : 'e3d-pilot ideas';

/** Makes the commands in a message about one repository work from any folder. */
export const withRepoFlag = (message: string, repo: string): string =>
  message.replace(/e3d-pilot ideas [\w-]+(?: idea-\w+)?/g, (command) => `${command} --repo ${shellLine([repo])}`);
