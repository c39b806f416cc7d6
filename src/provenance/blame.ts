import type { Commit } from '../core/provenance/attribution.ts';
import { ask, type Git, GitError, nulSeparated } from '../git/git.ts';

export async function readCommits(git: Git, shas: string[]): Promise<Commit[]> {
  if (shas.length === 0) return [];
  const format = '--format=%H%n%an%n%aI%n%B';
  const flags = ['--no-walk=unsorted', '--no-show-signature', '--encoding=UTF-8', '-z', format, '--stdin'];
  return nulSeparated(await git(['log', ...flags], { input: `${shas.join('\n')}\n` })).map((record) => {
    const [sha = '', author = '', date = '', ...message] = record.split('\n');
    return { sha, author, date, message: message.join('\n') };
  });
}

/** The first and last of some lines. */
export type Span = [number, number];

/** Where a line was last changed: the commit, and the file and number that the line had there. */
export interface Blamed {
  line: number;
  /** Undefined for a change that is not committed. */
  sha?: string;
  path: string;
  lineThere: number;
}

/** Git quotes a name that holds a quote, a backslash or a control character. */
function unquoted(name: string): string {
  const character = (_: string, code: string): string =>
    code.length === 3
      ? String.fromCharCode(Number.parseInt(code, 8))
      : ('\x07\b\t\n\v\f\r'['abtnvfr'.indexOf(code)] ?? code);
  return name.startsWith('"') ? name.slice(1, -1).replace(/\\([0-7]{3}|.)/g, character) : name;
}

/** Of the file in the checkout, unless a revision is given. In line order. */
export async function blame(
  git: Git,
  path: string,
  only: { revision?: string; span?: Span },
  flags: string[] = [],
): Promise<Blamed[]> {
  const limits = [...(only.span ? [`-L${only.span.join()}`] : []), ...(only.revision ? [only.revision] : [])];
  const output = await git(['blame', '--incremental', '--no-textconv', ...flags, ...limits, '--', path]);
  const lines: Blamed[] = [];
  let hunk: string[] = [];
  for (const row of output.split('\n')) {
    if (/^[0-9a-f]{40,64} \d/.test(row)) hunk = row.split(' ');
    if (!row.startsWith('filename ')) continue;
    const [id = '', there, here, length] = hunk;
    const [sha, name] = [/^0+$/.test(id) ? undefined : id, unquoted(row.slice('filename '.length))];
    for (let offset = 0; offset < Number(length); offset++)
      lines.push({ line: Number(here) + offset, sha, path: name, lineThere: Number(there) + offset });
  }
  return lines.sort((one, other) => one.line - other.line);
}

/**
 * Where a line's text already stood before the commit that last changed it, spacing aside. Git cannot tell a move from
 * a likeness, so this is only ever a hint.
 */
export async function formerPlace(git: Git, { sha, path, lineThere }: Blamed): Promise<Blamed | undefined> {
  if (!sha) return undefined;
  // All of the file, since a short line only counts as moved along with its neighbours.
  const before = (await blame(git, path, { revision: `${sha}^!` }, ['-w', '-M', '-C']))[lineThere - 1];
  if (!before || before.sha === sha) return undefined;
  return (await blame(git, before.path, { revision: before.sha, span: [before.lineThere, before.lineThere] }))[0];
}

export const filesOf = async (git: Git, sha: string): Promise<string[]> =>
  nulSeparated(await git(['diff-tree', '-r', '-z', '--no-commit-id', '--name-only', sha]));

/** What a file of `commit` is called in `head`. The base branch may have renamed it while the pull request was open. */
export async function nameIn(git: Git, path: string, commit: string, head: string): Promise<string> {
  if (await ask(git, ['rev-parse', '--quiet', '--verify', `${head}:${path}`])) return path;
  const flags = ['-r', '-z', '-M', '--diff-filter=R', '--name-status'];
  const fields = nulSeparated(await git(['diff-tree', ...flags, commit, head]));
  return fields.find((_, index) => index % 3 === 2 && fields[index - 1] === path) ?? path;
}

/** Follows lines of a file from `commit` to `head`, and blames them there. A line that `head` lacks gives undefined. */
export async function blameThrough(
  git: Git,
  path: string,
  commit: string,
  head: string,
): Promise<(line: number) => string | undefined> {
  const flags = ['-U0', '--inter-hunk-context=0', '--text', '--no-color', '--no-ext-diff', '--no-textconv'];
  try {
    const there = await nameIn(git, path, commit, head);
    const [diff, blamed] = await Promise.all([
      git(['diff', ...flags, `${commit}:${path}`, `${head}:${there}`]),
      blame(git, there, { revision: head }),
    ]);
    const hunks = Array.from(diff.matchAll(/\n@@ -(\d+)(?:,(\d+))? \+\d+(?:,(\d+))? @@/g), (match) => {
      const [start, removed, added] = match.slice(1).map((number = '1') => Number(number)) as [number, number, number];
      // A hunk that removes nothing is numbered by the line before it.
      return { from: removed === 0 ? start + 1 : start, removed, added };
    });
    return (line) => {
      const before = hunks.filter(({ from }) => from <= line);
      if (before.some(({ from, removed }) => line < from + removed)) return undefined;
      return blamed[before.reduce((at, { removed, added }) => at + added - removed, line) - 1]?.sha;
    };
  } catch (error) {
    if (error instanceof GitError) return () => undefined;
    throw error;
  }
}
