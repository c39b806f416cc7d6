import { existsSync } from 'node:fs';
import { join } from 'node:path';
import {
  type Config,
  coderOf,
  configSchema,
  DEFAULT_CEILINGS,
  type OptionalConfig,
  optionalConfigSchema,
} from '../core/config.ts';
import { rootMessage, UserError } from '../core/errors.ts';
import { detectVerify } from '../core/project.ts';
import type { Access } from '../core/provider-spec.ts';
import { validate } from '../core/validate.ts';
import type { Forge } from '../forge/forge.ts';
import { openForge } from '../forge/open.ts';
import { branchTip, detectBaseBranch, type Repository, requireCommits, topFolder } from '../git/repository.ts';
import { rememberPlace } from '../jobs/places.ts';
import { stateFolder, writeGitFiles } from '../ledger/layout.ts';
import { onePerFamily, surveyProviders } from '../providers/choose.ts';
import { requireAccess, resolveVoice, type Voice, whyUnavailable } from '../providers/registry.ts';
import { readUserJson, writeWhole } from '../system/files.ts';
import { homePath } from '../system/home.ts';
import type { Context } from './context.ts';
import { type RepoOption, repositoryFor } from './repository.ts';

const configPath = (root: string): string => join(stateFolder(root), 'config.json');

export function loadConfig(root: string): Config {
  const path = configPath(root);
  if (!existsSync(path)) throw new UserError(`${path} does not exist. Make it with "e3d-pilot init".`);
  return validate(configSchema, readUserJson(path), path);
}

export function loadOptionalConfig(root: string): OptionalConfig {
  const path = configPath(root);
  return validate(optionalConfigSchema, existsSync(path) ? readUserJson(path) : {}, path);
}

export interface Cast {
  drafter: Voice;
  coder: Voice;
  negotiators: Voice[];
  reviewers: Voice[];
  /** Why a provider cannot be used, for each one that cannot. */
  unavailable: Map<string, string>;
  all: Voice[];
}

/** The providers of an implementation. Throws when one is unknown or cannot do its part. */
export async function castOf({ profile }: Context, config: Config): Promise<Cast> {
  const playing = (access: Access, stage?: string) => (spec: string) => {
    const voice = resolveVoice(spec, profile);
    requireAccess(voice, access, stage);
    return voice;
  };
  const { draft, negotiate, review } = config.providers;
  const parts = {
    drafter: playing('read')(draft),
    coder: playing('edit')(coderOf(config)),
    negotiators: negotiate.map(playing('read', 'negotiate')),
    reviewers: review.map(playing('read', 'review')),
  };
  const all = [
    ...new Map(
      Object.values(parts)
        .flat()
        .map((voice) => [voice.spec, voice]),
    ).values(),
  ];
  const problems = await Promise.all(
    all.map(async (voice) => [voice.spec, await whyUnavailable(voice, profile)] as const),
  );
  return {
    ...parts,
    all,
    unavailable: new Map(problems.flatMap(([spec, problem]) => (problem ? [[spec, problem]] : []))),
  };
}

/** With a forge, the tip is the forge's own, so that commits which the user has not pushed are not published with ours. */
export async function baseOf(
  { git, root }: Repository,
  config?: Pick<Config, 'pr'>,
  forge?: Forge,
): Promise<{ branch: string; sha: string }> {
  const branch = config?.pr.base_branch ?? (await detectBaseBranch(git));
  const sha = await (forge ? forge.tip(branch) : branchTip(git, branch));
  if (!sha) {
    const where = forge?.remote ? ` on ${forge.remote.name}. Push it, or correct` : '. Correct';
    throw new UserError(`The base branch "${branch}" does not exist${where} pr.base_branch in ${configPath(root)}.`);
  }
  return { branch, sha };
}

export const NO_VERIFY =
  'No verify command is set, and none was detected. Add one to "verify" in .e3d-pilot/config.json.';

export interface ConfigReport {
  path: string;
  valid: true;
  /** What would stop an implementation on this machine. */
  warnings: string[];
  config: Config;
  /** Where work would be published. */
  backend: Forge['backend'] | null;
}

async function reportOn(context: Context, repository: Repository): Promise<ConfigReport> {
  const config = loadConfig(repository.root);
  await requireCommits(repository);
  const [{ unavailable }, { sha }] = await Promise.all([castOf(context, config), baseOf(repository, config)]);
  const warnings = [...unavailable].map(([spec, problem]) => `Provider "${spec}" is not available: ${problem}.`);
  if (config.verify.length === 0 && (await detectVerify(await topFolder(repository.git, sha))).length === 0)
    warnings.push(NO_VERIFY);
  const forge = await openForge(repository, context.env, config.pr.backend).catch(
    (error) => void warnings.push(rootMessage(error)),
  );
  if (forge?.attention) warnings.push(forge.attention);
  if (config.docs && !existsSync(join(repository.root, config.docs)))
    warnings.push(`"docs" names ${config.docs}, which does not exist.`);
  return { path: configPath(repository.root), valid: true, warnings, config, backend: forge?.backend ?? null };
}

export async function validateConfig(context: Context, options: RepoOption): Promise<ConfigReport> {
  return reportOn(context, await repositoryFor(context, options));
}

const PANEL_SIZE = 3;

/** Those that may be picked unasked come first. Any other that works is better than none, since the user sees the choice. */
async function detectProviders({ profile }: Context): Promise<string[]> {
  const working = (await surveyProviders(profile)).filter(
    ({ problem, voice }) => !problem && voice.provider.access.includes('edit'),
  );
  const offered = working.filter(({ volunteers }) => volunteers);
  const voices = onePerFamily((offered.length > 0 ? offered : working).map(({ voice }) => voice));
  return voices.length > 0 ? voices.slice(0, PANEL_SIZE).map(({ spec }) => spec) : ['claude', 'codex'];
}

/** Writes a config from what it detects. One that already exists is kept, unless `force` is set. */
export async function init(
  context: Context,
  options: RepoOption & { providers?: string[]; force?: boolean },
): Promise<ConfigReport & { created: boolean }> {
  const repository = await repositoryFor(context, options);
  await requireCommits(repository);
  rememberPlace(homePath(context.env), { repo: repository.root });
  const path = configPath(repository.root);
  const created = options.force === true || !existsSync(path);
  if (created) {
    const { branch, sha } = await baseOf(repository);
    const panel = options.providers ?? (await detectProviders(context));
    // Whoever wrote the code should not be its only judge.
    const providers = { draft: panel[0], negotiate: panel, review: panel.length > 1 ? panel.slice(1) : panel };
    const verify = await detectVerify(await topFolder(repository.git, sha));
    const config = validate(configSchema, { providers, verify }, '--providers');
    await castOf(context, config);

    const written = {
      providers,
      verify,
      protected_paths: [],
      ...DEFAULT_CEILINGS,
      pr: { base_branch: branch, backend: 'auto' },
    };
    writeWhole(path, `${JSON.stringify(written, null, 2)}\n`);
  } else if (options.providers) throw new UserError(`${path} already exists. Edit it, or pass --force to replace it.`);
  const report = await reportOn(context, repository);
  writeGitFiles(repository.root);
  return { ...report, created };
}
