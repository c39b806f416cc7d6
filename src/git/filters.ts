import { shellWord } from '../core/shell.ts';
import { type Git, settingsLike } from './git.ts';

/** These read the file that they are told of, and run nothing from the repository. */
const IN_PLACE = /^filter\.(lfs|annex)\./;

/**
 * Settings that make the user's content filters run in the user's own checkout. Our git runs them outside the sandbox,
 * where a script or module that they found in a worktree would be an agent's code.
 */
export async function filtersRunIn(git: Git, root: string): Promise<string[][]> {
  const filters = new Map((await settingsLike(git, '^filter\\..*\\.(clean|smudge|process)$')) as [string, string][]);
  return [...filters].flatMap(([key, command]) => {
    if (!command || IN_PLACE.test(key)) return [];
    // Git expands a percent sign, except in the command of a long-running filter.
    const folder = shellWord(key.endsWith('.process') ? root : root.replaceAll('%', '%%'));
    return [[key, `cd ${folder} || exit; unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE; ${command}`]];
  });
}
