import pLimit from 'p-limit';
import { UserError } from '../core/errors.ts';
import { isMember } from '../core/fleet/ideas.ts';
import { nameIn, repoNamed } from '../core/fleet/names.ts';
import { isSettled } from '../core/ideas/lifecycle.ts';
import { pullIn, pullName } from '../core/ideas/pull.ts';
import type { Idea } from '../core/ideas/types.ts';
import { oneLine } from '../core/text.ts';
import { openMember } from '../fleet/file.ts';
import type { Backend, Forge, Pull } from '../forge/forge.ts';
import { openForge } from '../forge/open.ts';
import { liveMerge } from '../pipeline/runs.ts';
import { homePath } from '../system/home.ts';
import { loadOptionalConfig } from './config.ts';
import type { Context } from './context.ts';
import { fleetFor } from './fleet-case.ts';
import type { DecisionResult } from './gate.ts';
import { mergeIdea } from './merge.ts';
import { redact } from './new-job.ts';
import { type RepoOption, readLedger } from './repository.ts';
import { syncIdeas } from './sync.ts';

export interface OpenPull {
  repo: string;
  name: string;
  pr_number: number | null;
  pr_url: string | null;
  branch: string;
  head_sha: string;
  is_draft: boolean;
  title: string;
  /** These are null for a branch of ours that the ledger does not know. */
  idea_id: string | null;
  status: Idea['status'] | null;
  scores: Idea['scores'] | null;
  /** Set when it is one part of a cross-repo idea. */
  fleet_idea_id?: string;
}

const MOST_PULLS = 100;

async function pullsIn(
  context: Context,
  repos: string[],
  repo: string,
): Promise<{ row: OpenPull; pull: Pull; forge: Forge }[]> {
  const repository = await openMember(repo, context.env);
  const forges: Partial<Record<Backend | 'auto', Promise<Forge>>> = {};
  const forgeOf = (backend: Backend | 'auto'): Promise<Forge> =>
    (forges[backend] ??= openForge(repository, context.env, backend));
  const [view, usual] = await Promise.all([readLedger(context, repo), forgeOf(loadOptionalConfig(repo).pr.backend)]);
  if (usual.attention) context.say(`${nameIn(repos, repo)}: ${usual.attention}`);
  const listed = await usual.pulls(MOST_PULLS);
  const live = view.summaries().filter(({ status }) => !isSettled(status) && status !== 'proposed');
  const recorded = await pLimit(4).map(live, async ({ idea_id }) => {
    const { idea, events = [] } = view.history(idea_id) ?? {};
    const known = pullIn(events);
    if (!known) return [];
    const forge = await forgeOf(known.publish_backend);
    const ref = { number: known.pr_number, branch: known.branch, base: known.base_branch };
    return [
      { idea, forge, pull: listed.find(({ url }) => url === known.pr_url) ?? (await forge.pull(ref, known.head_sha)) },
    ];
  });
  const strays = listed
    .filter(
      (pull) =>
        pull.branch.startsWith('e3d-pilot/') && !pull.fromFork && !recorded.flat().some((one) => one.pull === pull),
    )
    .map((pull) => ({ idea: undefined, forge: usual, pull }));
  return [...recorded.flat(), ...strays]
    .filter(({ pull }) => pull.state === 'open')
    .map(({ idea, forge, pull }) => {
      const { number: pr_number, url: pr_url, branch, headSha: head_sha, draft: is_draft } = pull;
      const { idea_id = null, status = null, scores = null } = idea ?? {};
      const whole =
        idea && isMember(idea) ? (idea.provenance as Pick<OpenPull, 'fleet_idea_id'>).fleet_idea_id : undefined;
      const about = { title: idea?.title ?? pull.title, idea_id, status, scores, fleet_idea_id: whole };
      return {
        forge,
        pull,
        row: { repo, name: nameIn(repos, repo), pr_number, pr_url, branch, head_sha, is_draft, ...about },
      };
    });
}

/** Our open pull requests in all repositories. One that cannot be read hides none of the others. */
export async function listFleetPulls(
  context: Context,
  options: RepoOption,
): Promise<{ pulls: OpenPull[]; unreadable: { repo: string; reason: string }[] }> {
  const { repos } = fleetFor(context, options);
  const found = await pLimit(12).map(repos, (repo) =>
    pullsIn(context, repos, repo).then(
      (all) => ({ pulls: all.map(({ row }) => row), unreadable: [] }),
      (error) => {
        if (!(error instanceof UserError)) throw error;
        return { pulls: [], unreadable: [{ repo, reason: redact(context, error.message) }] };
      },
    ),
  );
  return { pulls: found.flatMap(({ pulls }) => pulls), unreadable: found.flatMap(({ unreadable }) => unreadable) };
}

type Chosen = RepoOption & {
  /** A repository's name. Where it has several, `#` and a number or an idea's id follow. */
  pull: string;
  actor?: string;
};

async function chosen(context: Context, options: Chosen) {
  const { repos, file } = fleetFor(context, options);
  const [, name = '', which] = /^(.*?)(?:#(\d+|idea-\w+))?$/s.exec(options.pull.trim()) ?? [];
  const repo = repoNamed(repos, name);
  if (!repo)
    throw new UserError(`${file} has no one repository named "${oneLine(name, 80)}". See "e3d-pilot fleet prs".`);
  const all = await pullsIn(context, repos, repo);
  const [only, ...more] = all.filter(({ row }) => !which || row.idea_id === which || row.pr_number === Number(which));
  if (!only)
    throw new UserError(`${oneLine(options.pull, 80)} has no open pull request of ours. See "e3d-pilot fleet prs".`);
  if (more.length === 0) return only;
  const choices = all.map(({ row }) => `${name}#${row.pr_number ?? row.idea_id}`);
  throw new UserError(`${name} has ${all.length} open pull requests. Name one: ${choices.join(', ')}.`);
}

/** Takes it out of draft. That is neither of the ledger's approvals. */
export async function readyFleetPull(context: Context, options: Chosen): Promise<OpenPull> {
  const { forge, pull, row } = await chosen(context, options);
  await forge.markReady(pull);
  return { ...row, is_draft: false };
}

/** Merges through the merge gate, exactly as `ideas merge` does. */
export async function mergeFleetPull(context: Context, options: Chosen): Promise<DecisionResult> {
  const { row } = await chosen(context, options);
  const { repo, idea_id: id, fleet_idea_id } = row;
  if (!id) throw new UserError(`${pullName(row)} is no idea of ${repo}. Record it there with "e3d-pilot ideas adopt".`);
  if (fleet_idea_id)
    throw new UserError(
      `${pullName(row)} is a part of ${fleet_idea_id}. Merge all parts with "e3d-pilot fleet ideas merge ${fleet_idea_id}".`,
    );
  return mergeIdea(context, { repo, id, actor: options.actor });
}

/** Closes it unmerged, and records that. */
export async function closeFleetPull(context: Context, options: Chosen): Promise<OpenPull> {
  const { forge, pull, row } = await chosen(context, options);
  const { repo, idea_id: id } = row;
  if (id && (row.status === 'implementing' || liveMerge(homePath(context.env), id)))
    throw new UserError(
      `A job is working on ${pullName(row)}. Wait for it, or cancel it with "e3d-pilot jobs cancel".`,
    );
  await forge.close(pull);
  const [synced] = id ? await syncIdeas(context, { repo, id }) : [];
  return { ...row, status: synced?.status ?? null };
}
