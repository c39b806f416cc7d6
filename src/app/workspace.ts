import type { OptionalConfig } from '../core/config.ts';
import { UserError } from '../core/errors.ts';
import type { GuardSettings } from '../core/guards.ts';
import { detectVerify } from '../core/project.ts';
import type { Workspace } from '../core/run.ts';
import { followsConvention, requireIdentity } from '../git/commits.ts';
import { commitOf, hooksDirOf, type Repository, topFolder } from '../git/repository.ts';
import { findProgram } from '../system/programs.ts';
import { NO_VERIFY } from './config.ts';
import type { Context } from './context.ts';

const GUIDANCE = ['AGENTS.md', 'CLAUDE.md', 'CONTRIBUTING.md'];

/** How a job will work on the repository from `baseSha`. Throws if it could not commit there. */
export async function describeWorkspace(
  repository: Repository,
  config: OptionalConfig,
  baseSha: string,
  guards: GuardSettings,
): Promise<Omit<Workspace, 'bwrap'>> {
  const { root, gitDir, git } = repository;
  const [folder, hooksDir, clash, conventional] = await Promise.all([
    topFolder(git, baseSha),
    hooksDirOf(repository),
    commitOf(git, 'refs/heads/e3d-pilot'),
    followsConvention(git, baseSha),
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
    conventional,
    setup: config.setup,
    localDataPaths: config.execute_local_data_paths,
    docs: config.docs ? [config.docs] : GUIDANCE.filter((name) => folder.names.includes(name)),
  };
}

const PAID_API = /\be3d\b[^\n]{0,200}\b(?:paid|x402|credits?)\b|\b(?:paid|x402)\b[^\n]{0,200}\be3d\b/i;

/** What an implementation must pass. `live_verify` spends money at an outside service, so it runs only where it applies. */
export async function verifyCommands(
  { env, say }: Context,
  { git }: Repository,
  { live_verify }: OptionalConfig,
  { verify, docs, baseSha }: Pick<Workspace, 'verify' | 'docs' | 'baseSha'>,
): Promise<string[]> {
  if (verify.length === 0) throw new UserError(NO_VERIFY);
  if (!live_verify) return verify;
  const texts = await Promise.all(
    [...docs, 'README.md'].map((name) => git(['cat-file', 'blob', `${baseSha}:${name}`]).catch(() => '')),
  );
  const whyNot =
    (!texts.some((text) => PAID_API.test(text.replace(/e3d-pilot/gi, ''))) && 'the docs name no E3D paid API') ||
    (!findProgram('e3d-agent', env) && 'e3d-agent is not on PATH');
  if (whyNot) say(`live_verify is skipped: ${whyNot}.`);
  return whyNot ? verify : [...verify, live_verify.command];
}
