import { resolve } from 'node:path';
import pLimit from 'p-limit';
import type { Config } from '../core/config.ts';
import type { DiscoveryRequest } from '../core/discovery/types.ts';
import { UserError } from '../core/errors.ts';
import { guardSettings } from '../core/guards.ts';
import type { Access } from '../core/provider-spec.ts';
import type { Workspace } from '../core/run.ts';
import { spendSettings } from '../core/settings.ts';
import { headOfRun } from '../discovery/runs.ts';
import { fleetConfigPath, loadFleetConfig, openMember, readFleet } from '../fleet/file.ts';
import { commitOf, type Repository, requireCommits } from '../git/repository.ts';
import type { Place } from '../jobs/places.ts';
import { requireUnpaused } from '../ledger/layout.ts';
import { Ledger } from '../ledger/ledger.ts';
import { chooseSandbox } from '../system/sandbox.ts';
import { baseOf, loadConfig, loadOptionalConfig } from './config.ts';
import type { Context } from './context.ts';
import { type RepoOption, repositoryFor } from './repository.ts';
import type { Work } from './runs.ts';

type Shared = 'candidate_scoring' | 'research_topics' | 'analogy_domains' | 'tracking';
type Looked = Pick<DiscoveryRequest, 'baseBranch' | 'backend' | 'docs' | 'fleet'> & { workspace?: Workspace };

/** What a discovery is about: one repository, or a fleet as a whole. */
export interface Ground {
  ledger: Ledger;
  owner: Place;
  config: Pick<Config, Shared> & { providers: { discover: string[]; ideate: string[]; dedup?: string } };
  /** What its providers must be able to do. */
  access: Access;
  /** Fixes the commits that the run describes. */
  lookAt(runId: string | undefined, work: Work): Promise<Looked>;
}

/** Ideation that follows stored findings reads the commit that they describe. */
async function commitFor(repository: Repository, config: Config, runId: string | undefined, work: Work) {
  const described = runId && !work.discover && headOfRun(repository.root, runId);
  const [base, sha] = await Promise.all([
    // A repository with no commits has no base branch either, and is told the better reason.
    baseOf(repository, config).catch((error) => requireCommits(repository).then(() => Promise.reject(error))),
    described ? commitOf(repository.git, described) : undefined,
  ]);
  return { branch: base.branch, sha: sha ?? base.sha };
}

async function repositoryGround(context: Context, options: RepoOption): Promise<Ground> {
  const repository = await repositoryFor(context, options);
  const { root: repo, gitDir } = repository;
  requireUnpaused(repo);
  const config = loadConfig(repo);
  const { draft, discover = [draft], ideate = [draft], dedup } = config.providers;
  return {
    ledger: new Ledger(repo),
    owner: { repo },
    config: { ...config, providers: { discover, ideate, dedup } },
    access: 'read',
    async lookAt(runId, work) {
      // No agent's code runs here, so a schedule needs no sandbox.
      const unscheduled = { ...context.env, [spendSettings.scheduled.name]: undefined };
      const [base, bwrap] = await Promise.all([
        commitFor(repository, config, runId, work),
        work.slate ? null : chooseSandbox(unscheduled, context.say),
      ]);
      const unused = { guards: guardSettings(config, {}), verify: [], hooksDir: '', localDataPaths: [], docs: [] };
      const workspace = { repo, gitDir, baseSha: base.sha, bwrap, ...unused };
      return { baseBranch: base.branch, backend: config.pr.backend, docs: config.docs, workspace };
    },
  };
}

function fleetGround({ cwd, env, say }: Context, options: RepoOption & { config?: string }): Ground {
  const fleet = readFleet(options.fleet, cwd, env);
  requireUnpaused(fleet.root, 'fleet');
  const given = options.config && resolve(cwd, options.config);
  const { providers, live_instances, social_accounts, ...config } = loadFleetConfig(fleet, given);
  if (!providers) {
    throw new UserError(
      `${given ?? fleetConfigPath(fleet)} must name the models, as in {"providers": {"discover": "claude", "ideate": "claude"}}.`,
    );
  }
  const headOf = async (path: string): Promise<{ path: string; sha: string }[]> => {
    try {
      const repository = await openMember(path, env);
      await requireCommits(repository);
      return [{ path, sha: (await baseOf(repository, loadOptionalConfig(path))).sha }];
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      say(`warning: a repository is left out. ${error.message}`);
      return [];
    }
  };
  return {
    ledger: new Ledger(fleet.root, 'fleet'),
    owner: { fleet: fleet.file },
    config: { ...config, providers },
    access: 'text',
    async lookAt() {
      const found = (await pLimit(8).map(fleet.repos, headOf)).flat();
      if (found.length < 2)
        throw new UserError(
          `Ideas that span repositories need at least 2 that can be read. Add more to ${fleet.file}.`,
        );
      const [repos, heads] = [found.map(({ path }) => path), found.map(({ sha }) => sha)];
      return { baseBranch: '', backend: 'local', fleet: { repos, heads, live_instances, social_accounts } };
    },
  };
}

export const groundFor = async (context: Context, options: RepoOption & { config?: string }): Promise<Ground> =>
  options.fleet === undefined ? repositoryGround(context, options) : fleetGround(context, options);
