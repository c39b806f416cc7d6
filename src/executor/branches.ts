import { branchState, fastForward } from '../git/fast-forward.ts';
import type { Job } from '../jobs/job.ts';
import { workspaceOf } from '../jobs/workspace.ts';
import { inTurn } from '../system/in-turn.ts';
import { commitsOf } from './landed.ts';
import { policyOf } from './state.ts';
import { repositoryOf } from './worktrees.ts';

const FOLLOWED = 'branches.json';

/** For each branch: the last commit that we moved it to, and why it is behind the run's head, if it is. */
export type Followed = Partial<Record<'run' | 'user', { at?: string; behind?: string }>>;

export const followedBranches = (job: Job): Followed => job.find(FOLLOWED) ?? {};

async function advance(job: Job, whose: 'run' | 'user', branch: string, line: string[]): Promise<void> {
  const head = line.at(-1) as string;
  const { at } = followedBranches(job)[whose] ?? {};
  if (at === head) return;
  const repository = repositoryOf(job);
  const state = await branchState(repository, branch);
  // Anywhere but on our own line of commits, or further back on it than we left it, is where the user has put it.
  const moved = state.tip ? line.lastIndexOf(state.tip) < Math.max(0, line.indexOf(at ?? '')) : whose === 'user';
  const behind =
    (moved && 'you have moved it') ||
    // It may be in the middle of a rebase.
    (whose === 'user' && !state.checkout && 'it is no longer checked out') ||
    (state.tip === head ? undefined : await fastForward(repository, job.env, branch, state, head));
  job.writeJson(FOLLOWED, { ...followedBranches(job), [whose]: behind ? { at, behind } : { at: head } });
}

/** Brings the run's branch, and the user's while that is safe, up to the run's head. */
export function advanceBranches(job: Job): Promise<void> {
  return inTurn(`${job.id} branches`, async () => {
    const { branches } = policyOf(job);
    const commits = commitsOf(job).map(({ commit }) => commit);
    if (!branches || commits.length === 0) return;
    const line = [workspaceOf(job).baseSha, ...commits];
    await advance(job, 'run', branches.run, line);
    if (branches.user) await advance(job, 'user', branches.user, line);
  });
}
