import { UserError } from '../core/errors.ts';
import { ask, type Git, GitError, nulSeparated } from './git.ts';

export async function isAncestor(git: Git, older: string, newer: string): Promise<boolean> {
  return older === newer || (await ask(git, ['merge-base', '--is-ancestor', older, newer])) !== undefined;
}

export interface Merged {
  tree: string;
  conflicts: string[];
}

/** What merging `head` into each of `targets` would give. No branch, index or file is touched. */
export async function trialMerges(git: Git, head: string, targets: string[]): Promise<Merged[]> {
  if (targets.length === 0) return [];
  const input = targets.map((target) => `${target} ${head}\n`).join('');
  const output = await git(['merge-tree', '--stdin', '--name-only', '--no-messages'], { input }).catch((error) => {
    if (error instanceof GitError && error.exitCode === 129)
      throw new UserError('Merging onto a base branch that has moved needs git 2.39 or newer. Upgrade git.');
    throw error;
  });
  return output
    .split('\0\0')
    .slice(0, targets.length)
    .map((record) => {
      const [, tree = '', ...conflicts] = record.split('\0');
      return { tree, conflicts };
    });
}

export async function changedPaths(git: Git, from: string, to: string, ...flags: string[]): Promise<string[]> {
  return nulSeparated(await git(['diff-tree', '-r', '-z', '--name-only', '--no-renames', ...flags, from, to]));
}

const MOST_CANDIDATES = 200;
const lines = (output: string): string[] => output.split('\n').filter(Boolean);

/**
 * The commit with which `base` first held the changes of `head`, by merge, fast-forward, squash or rebase. Paths that
 * are `incidental` may have been left out.
 */
export async function landingOf(
  git: Git,
  head: string,
  base: string,
  incidental: (path: string) => boolean,
): Promise<string | undefined> {
  const fork = await ask(git, ['merge-base', head, base]);
  if (fork === head) {
    const [line = [], descendants = []] = await Promise.all(
      ['--first-parent', '--ancestry-path'].map(async (flag) =>
        lines(await git(['rev-list', flag, '--parents', `${head}..${base}`])),
      ),
    );
    const holding = new Set(descendants.map((row) => row.split(' ')[0]));
    const [first, parent] = line.findLast((row) => holding.has(row.split(' ')[0]))?.split(' ') ?? [];
    return first && parent !== head ? first : head;
  }
  if (!fork || fork === base) return undefined;
  const all = await changedPaths(git, fork, head);
  const matters = all.every(incidental) ? () => true : (path: string) => !incidental(path);
  const paths = all.filter(matters).filter((path) => !path.includes('\n'));
  if (paths.length === 0) return undefined;
  const touching = await git(['--literal-pathspecs', 'rev-list', '--first-parent', '--reverse', '--stdin'], {
    input: `${[`${fork}..${base}`, '--', ...paths].join('\n')}\n`,
  });
  const candidates = lines(touching).slice(0, MOST_CANDIDATES);
  for (const [index, { tree, conflicts }] of (await trialMerges(git, head, candidates)).entries()) {
    const candidate = candidates[index] as string;
    if (!conflicts.some(matters) && !(await changedPaths(git, candidate, tree)).some(matters)) return candidate;
  }
  return undefined;
}
