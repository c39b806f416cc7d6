import { join } from 'node:path';
import { UserError } from '../core/errors.ts';
import type { Env } from '../core/setting.ts';
import { paragraphs } from '../core/text.ts';
import { isAncestor, landingOf, trialMerges } from '../git/ancestry.ts';
import { commitTree, requireIdentity } from '../git/commits.ts';
import { branchState, fastForward } from '../git/fast-forward.ts';
import { branchTip, commitOf, type Repository } from '../git/repository.ts';
import { STATE_FOLDER } from '../ledger/layout.ts';
import { withLock } from '../system/lock.ts';
import type { Forge, Pull, PullRef } from './forge.ts';
import { conflicting, diverged, requireHead, requireOpen, requireOwnBranch } from './refusals.ts';

/** A published branch holds copies of a run's files, at the paths where the checkout has the ignored originals. */
const RUNS = `${STATE_FOLDER}/runs`;
const MERGE_MS = 180_000;
const BRANCH_ONLY = { number: null, url: null, draft: false, fromFork: false };

/** A "pull request" that is only a branch in the user's own repository. */
export function localForge(repository: Repository, env: Env): Forge {
  const { git } = repository;

  async function pull({ branch, base }: PullRef, knownHead?: string): Promise<Pull> {
    const [tip, baseTip, known] = await Promise.all([
      commitOf(git, `refs/heads/${branch}`),
      branchTip(git, base),
      knownHead && commitOf(git, knownHead),
    ]);
    const landingIn = async (head: string | undefined): Promise<string | undefined> =>
      head && baseTip && landingOf(git, head, baseTip, (path) => path.startsWith(`${RUNS}/`));
    const landing = await landingIn(tip ?? known);
    // A branch that has been reset to the base is in the base too, but its work is not.
    const emptied = tip && known && landing === tip && known !== tip && !(await landingIn(known));
    const mergeSha = (!emptied && landing) || null;
    const state = mergeSha ? 'merged' : tip && !emptied ? 'open' : 'closed';
    return { ...BRANCH_ONLY, branch, base, title: branch, body: '', state, headSha: tip ?? knownHead ?? '', mergeSha };
  }

  async function squashedTree(present: Pull, baseTip: string): Promise<string> {
    if (await isAncestor(git, baseTip, present.headSha)) return `${present.headSha}^{tree}`;
    const [merged] = await trialMerges(git, present.headSha, [baseTip]);
    if (merged?.conflicts.length === 0) return merged.tree;
    throw conflicting(present, merged?.conflicts ?? []);
  }

  async function squash(present: Pull, message: string): Promise<string> {
    requireOpen(present);
    await requireIdentity(git);
    const { base } = present;
    const state = await branchState(repository, base);
    const baseTip = state.tip ?? (await branchTip(git, base));
    if (!baseTip) throw new UserError(`The base branch ${base} does not exist. Restore it, and merge again.`);
    const commit = await commitTree(git, await squashedTree(present, baseTip), baseTip, message, MERGE_MS);
    const problem = await fastForward(repository, env, base, state, commit, { action: 'merge', expendable: RUNS });
    if (!problem) return commit;
    throw new UserError(`Cannot merge into ${base}: ${problem}. Commit or set aside your own work, and merge again.`);
  }

  return {
    backend: 'local',
    tip: (branch) => branchTip(git, branch),
    pull,

    async publish(publication) {
      requireOwnBranch(publication);
      const { branch, base, commit, title, body } = publication;
      const state = await branchState(repository, branch);
      if (state.tip) {
        if (!(await isAncestor(git, state.tip, commit))) throw diverged(branch);
        requireOpen(await pull({ number: null, branch, base }));
      }
      const problem =
        state.tip !== commit &&
        (await fastForward(repository, env, branch, state, commit, { action: 'publish', expendable: RUNS }));
      if (problem) throw new UserError(`Cannot move the branch ${branch}: ${problem}. Set them aside, and try again.`);
      return {
        pull: { ...BRANCH_ONLY, branch, base, title, body, state: 'open', headSha: commit, mergeSha: null },
        warnings: [],
      };
    },

    merge(ref, { headSha, title, message }) {
      const merge = async (): Promise<string> => {
        const present = await pull(ref, headSha);
        requireHead(present, headSha);
        const commit = present.mergeSha ?? (await squash(present, paragraphs(title, message.trim())));
        const { tip, checkout } = await branchState(repository, ref.branch);
        if (tip === headSha && !checkout) await git(['update-ref', '-d', `refs/heads/${ref.branch}`, headSha]);
        return commit;
      };
      return withLock(join(repository.gitDir, 'e3d-pilot-merge.lock'), merge, { timeoutMs: MERGE_MS });
    },

    async close({ branch, headSha }) {
      if ((await branchState(repository, branch)).checkout)
        throw new UserError(`${branch} is checked out. Switch to another branch, and try again.`);
      await git(['update-ref', `refs/e3d-pilot/closed/${headSha}`, headSha]);
      await git(['update-ref', '-d', `refs/heads/${branch}`, headSha]);
    },

    async issue() {
      throw new UserError(
        'The local backend has no issues. Set pr.backend to github or gitea, and give that forge a token.',
      );
    },
    issues: async () => [],
    pulls: async () => [],
    checks: async () => [],
    remarks: async () => [],
    comment: async () => {},
    fetchHead: async () => {},
    markReady: async () => {},
    fileUrl: () => undefined,
  };
}
