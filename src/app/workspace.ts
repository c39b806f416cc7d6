import type { OptionalConfig } from '../core/config.ts';
import { UserError } from '../core/errors.ts';
import type { GuardSettings } from '../core/guards.ts';
import { detectVerify } from '../core/project.ts';
import type { Workspace } from '../core/run.ts';
import { requireIdentity } from '../git/commits.ts';
import { commitOf, hooksDirOf, type Repository, topFolder } from '../git/repository.ts';

const GUIDANCE = ['AGENTS.md', 'CLAUDE.md', 'CONTRIBUTING.md'];

/** How a job will work on the repository from `baseSha`. Throws if it could not commit there. */
export async function describeWorkspace(
  repository: Repository,
  config: OptionalConfig,
  baseSha: string,
  guards: GuardSettings,
): Promise<Omit<Workspace, 'bwrap'>> {
  const { root, gitDir, git } = repository;
  const [folder, hooksDir, clash] = await Promise.all([
    topFolder(git, baseSha),
    hooksDirOf(repository),
    commitOf(git, 'refs/heads/e3d-pilot'),
    requireIdentity(git),
  ]);
  if (clash)
    throw new UserError(
      'The branch "e3d-pilot" keeps git from making branches named "e3d-pilot/...". Rename it with "git branch -m".',
    );
  return {
    repo: root,
    gitDir,
    baseSha,
    guards,
    verify: config.verify.length > 0 ? config.verify : await detectVerify(folder),
    hooksDir,
    setup: config.setup,
    localDataPaths: config.execute_local_data_paths,
    docs: config.docs ? [config.docs] : GUIDANCE.filter((name) => folder.names.includes(name)),
  };
}
