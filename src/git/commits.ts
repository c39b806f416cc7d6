import { rmSync } from 'node:fs';
import { areConventional } from '../core/commit-subject.ts';
import { UserError } from '../core/errors.ts';
import { ask, type Git, GitError } from './git.ts';

const SIGNING_MS = 120_000;

/** Commits a tree as the user, signed if their git is set to sign. */
export async function commitTree(
  git: Git,
  tree: string,
  parent: string,
  message: string,
  timeoutMs: number,
): Promise<string> {
  const signs = (await ask(git, ['config', '--type=bool', 'commit.gpgSign'])) === 'true';
  return git(['commit-tree', ...(signs ? ['-S'] : []), '-p', parent, tree], {
    input: message,
    timeoutMs: Math.min(timeoutMs, SIGNING_MS),
  });
}

const KEEPER = {
  GIT_AUTHOR_NAME: 'e3d-pilot',
  GIT_AUTHOR_EMAIL: '',
  GIT_COMMITTER_NAME: 'e3d-pilot',
  GIT_COMMITTER_EMAIL: '',
};

/** Keeps a tree reachable under `ref`. It needs no identity or signer, so work is kept even when those fail. */
export async function keepTree(git: Git, ref: string, tree: string, parent: string): Promise<string> {
  const commit = await git(['commit-tree', '--no-gpg-sign', '-p', parent, '-m', 'Work that has not landed', tree], {
    env: KEEPER,
  });
  await git(['update-ref', ref, commit]);
  return commit;
}

export async function refsUnder(git: Git, prefix: string): Promise<string[]> {
  return (await git(['for-each-ref', '--format=%(refname)', prefix])).split('\n').filter(Boolean);
}

export async function deleteRefs(git: Git, refs: string[]): Promise<void> {
  if (refs.length > 0) await git(['update-ref', '--stdin'], { input: refs.map((ref) => `delete ${ref}\n`).join('') });
}

/** Throws unless git knows who is committing. */
export async function requireIdentity(git: Git): Promise<void> {
  await git(['var', 'GIT_COMMITTER_IDENT']).catch(() => {
    throw new UserError(
      'Git does not know who you are. Set it with: git config user.name "..." && git config user.email "..."',
    );
  });
}

/** The tree with both sides' changes since `base`, or undefined when they changed the same file differently. */
export async function combineTrees(
  git: Git,
  base: string,
  ours: string,
  theirs: string,
  scratchIndex: string,
): Promise<string | undefined> {
  const options = { env: { GIT_INDEX_FILE: scratchIndex } };
  try {
    await git(['read-tree', '-i', '-m', '--aggressive', base, ours, theirs], options);
    return await git(['write-tree'], options);
  } catch (error) {
    if (error instanceof GitError && /unmerged|error building trees/.test(error.message)) return undefined;
    throw error;
  } finally {
    rmSync(scratchIndex, { force: true });
  }
}

/** The commit's tree with more files in it. `files` gives, for each path in the tree, the file that has its content. */
export async function treeWith(
  git: Git,
  commit: string,
  files: Record<string, string>,
  scratchIndex: string,
): Promise<string> {
  const options = { env: { GIT_INDEX_FILE: scratchIndex } };
  const [blobs] = await Promise.all([
    git(['hash-object', '-w', '--no-filters', '--', ...Object.values(files)]),
    git(['read-tree', '--no-sparse-checkout', commit], options),
  ]);
  const entries = blobs.split('\n').map((blob, index) => `100644 ${blob}\t${Object.keys(files)[index]}\0`);
  await git(['update-index', '-z', '--index-info'], { ...options, input: entries.join('') });
  return git(['write-tree'], options).finally(() => rmSync(scratchIndex, { force: true }));
}

export async function followsConvention(git: Git, commit: string): Promise<boolean> {
  return areConventional(
    (await git(['log', '-10', '--no-merges', '--no-show-signature', '--format=%s', commit, '--'])).split('\n'),
  );
}
