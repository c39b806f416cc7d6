import { existsSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { type OptionalConfig, optionalConfigSchema } from '../core/config.ts';
import { UserError } from '../core/errors.ts';
import { shellLine } from '../core/shell.ts';
import { ask } from '../git/git.ts';
import type { Repository } from '../git/repository.ts';
import { STATE_FOLDER } from '../ledger/layout.ts';
import { canonical, sha256 } from '../system/digest.ts';
import { decodeUserText, readIfPresent, writeWhole } from '../system/files.ts';
import { homePath, openHome } from '../system/home.ts';
import { loadOptionalConfig } from './config.ts';
import type { Context } from './context.ts';
import { type RepoOption, repositoryFor } from './repository.ts';

const NAME = `${STATE_FOLDER}/config.json`;

const trustFile = (home: string, repo: string): string => join(home, 'callers', 'configs', sha256(repo));

function configIn(text: string): OptionalConfig {
  try {
    return optionalConfigSchema.parse(JSON.parse(decodeUserText(Buffer.from(text), NAME)));
  } catch {
    return optionalConfigSchema.parse({});
  }
}

const isCommitted = async ({ git }: Repository): Promise<boolean> =>
  Boolean(await ask(git, ['rev-parse', '--quiet', '--verify', `HEAD:${NAME}`]));

async function committedIn(repository: Repository): Promise<OptionalConfig> {
  return configIn((await isCommitted(repository)) ? await repository.git(['cat-file', 'blob', `HEAD:${NAME}`]) : '{}');
}

/** Trust ends with the next commit of the config too, or an edit could bring back what that commit took out. */
const trustIn = (committed: OptionalConfig, present: OptionalConfig): string => sha256(canonical([committed, present]));

/** The person's word for a config that they do not commit. */
export async function trustConfig(context: Context, options: RepoOption): Promise<string> {
  const repository = await repositoryFor(context, options);
  const { root } = repository;
  writeWhole(trustFile(openHome(context.env), root), trustIn(await committedIn(repository), loadOptionalConfig(root)));
  return join(root, NAME);
}

/** Trusts a config that was never committed as tools first find it, but for what acts outside the sandbox. */
export async function pinConfig(context: Context, repo: string): Promise<void> {
  if (existsSync(trustFile(homePath(context.env), repo)) || !existsSync(join(repo, NAME))) return;
  let present: OptionalConfig;
  try {
    present = loadOptionalConfig(repo);
  } catch {
    // The tools that need it say what is wrong with it.
    return;
  }
  const { notify, tracking } = configIn('{}');
  const pin = (await isCommitted(await repositoryFor(context, { repo })))
    ? ''
    : trustIn(configIn('{}'), { ...present, notify, tracking });
  writeWhole(trustFile(openHome(context.env), repo), pin);
}

/**
 * An editor's model can often edit files where it may not run commands, and the config names commands, guards and
 * vendors. So tools use only one that is committed, pinned or trusted. Returns a check that the file has not been written since.
 */
export async function requireVouchedConfig(context: Context, repo: string): Promise<() => void> {
  const committed = await committedIn(await repositoryFor(context, { repo }));
  const writtenAt = (): number | undefined => statSync(join(repo, NAME), { throwIfNoEntry: false })?.ctimeMs;
  const [seenAt, present] = [writtenAt(), loadOptionalConfig(repo)];
  const keys = Object.keys({ ...committed, ...present }) as (keyof OptionalConfig)[];
  const edited = keys.filter((key) => !isDeepStrictEqual(committed[key], present[key]));
  if (edited.length > 0 && readIfPresent(trustFile(homePath(context.env), repo)) !== trustIn(committed, present)) {
    throw new UserError(
      `${NAME} has uncommitted changes to "${edited.join('", "')}", which a tool may not put to use. The person should read it, and then commit it or run: ${shellLine(['e3d-mcp', '--trust-config', repo])}`,
    );
  }
  return () => {
    if (writtenAt() !== seenAt) throw new UserError(`${NAME} was written just now, so nothing was started. Try again.`);
  };
}
