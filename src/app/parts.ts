import { repoNamed } from '../core/fleet/names.ts';
import type { Context } from './context.ts';
import { fleetRepositories, showFleetIdea } from './fleet-ideas.ts';
import { type IdeaDetail, showIdea } from './ideas.ts';
import { type RepoOption, repositoryFor } from './repository.ts';

/** The work on an idea in one repository. */
export interface IdeaPart {
  /** Set for the target of a fleet's idea. */
  name?: string;
  /** Absent until work on the target has begun. */
  done?: { root: string; idea: IdeaDetail };
}

/** A repository's idea is its own one part. A fleet's has a member idea in each of its targets. */
export async function withParts(
  context: Context,
  options: RepoOption & { id: string },
): Promise<{ idea: IdeaDetail; parts: IdeaPart[] }> {
  if (options.fleet === undefined) {
    const [{ root }, idea] = await Promise.all([repositoryFor(context, options), showIdea(context, options)]);
    return { idea, parts: [{ done: { root, idea } }] };
  }
  const { targets, waiting, ...idea } = await showFleetIdea(context, options);
  const repos = fleetRepositories(context, options);
  const parts = targets.map(async ({ name, repo, member_idea_id: id }): Promise<IdeaPart> => {
    const root = repoNamed(repos, repo);
    return { name, done: root && id ? { root, idea: await showIdea(context, { repo: root, id }) } : undefined };
  });
  return { idea, parts: await Promise.all(parts) };
}
