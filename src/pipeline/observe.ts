import { UserError } from '../core/errors.ts';
import { approvedPull, drift, type Observation, type PullTarget, pullName } from '../core/ideas/pull.ts';
import type { Idea, LedgerEvent } from '../core/ideas/types.ts';
import type { Check, Forge, Pull } from '../forge/forge.ts';
import type { Repository } from '../git/repository.ts';
import { newEvent } from '../ledger/identity.ts';
import { canonical } from '../system/digest.ts';

export const targetOf = (repo: string, { backend }: Forge, pull: Pull): PullTarget => ({
  repo,
  publish_backend: backend,
  pr_url: pull.url,
  pr_number: pull.number,
  branch: pull.branch,
  base_branch: pull.base,
  head_sha: pull.headSha,
});

export interface Sighting {
  pull: Pull;
  target: PullTarget;
  checks: Check[];
  observation: Observation;
}

/** Asks the forge how the pull request stands now. */
export async function observe(forge: Forge, known: PullTarget): Promise<Sighting> {
  const ref = { number: known.pr_number, branch: known.branch, base: known.base_branch };
  const pull = await forge.pull(ref, known.head_sha || undefined);
  // A forge may forget the branch of a pull request that is over.
  if (pull.branch !== known.branch && pull.url !== known.pr_url)
    throw new UserError(`${pull.url} is not ${pullName(known)}. Point the remote at the repository that has it.`);
  const checks = pull.state === 'open' ? await forge.checks(pull.headSha) : [];
  const having = (state: Check['state']): number => checks.filter((check) => check.state === state).length;
  const target = { ...targetOf(known.repo, forge, pull), branch: known.branch };
  const observation: Observation = {
    ...target,
    pr_state: pull.state,
    is_draft: pull.draft,
    merge_sha: pull.mergeSha,
    close_reason: pull.state === 'closed' ? 'closed without merging' : null,
    checks: { total: checks.length, passed: having('passed'), failed: having('failed'), pending: having('pending') },
  };
  return { pull, target, checks, observation };
}

/** The same, for a command that can act only on an open one. */
export async function observeOpen(forge: Forge, known: PullTarget): Promise<Sighting> {
  const sighting = await observe(forge, known);
  const { state } = sighting.pull;
  if (state !== 'open')
    throw new UserError(`${pullName(known)} has been ${state}. Record that with "e3d-pilot ideas sync".`);
  return sighting;
}

/** What the ledger should say of the observation, if it is news. None of these approves anything. */
export function eventAfter(idea: Idea, observation: Observation): LedgerEvent | undefined {
  const { idea_id, status, merge_approval, forge } = idea;
  const observations = [observation];
  const make = (event: LedgerEvent['event'], fields: Partial<LedgerEvent> = {}): LedgerEvent =>
    newEvent({ idea_id, event, actor: 'system-sync', observations, ...fields });
  const moved = drift(approvedPull(idea), observation);
  if (observation.pr_state === 'merged') {
    const approval = { approval_present: merge_approval !== null, approval_matched_head: !moved };
    return make('merge_observed_external', {
      outcome: { type: 'merge_external', status: 'merged_external', ...approval, targets: observations },
    });
  }
  if (observation.pr_state === 'closed')
    return make('idea_closed', { outcome: { type: 'closed', prior_status: status, targets: observations } });
  if (merge_approval && moved)
    return make('merge_approval_invalidated', { note: moved, restore_status: statusBeforeApproval(idea) });
  return forge.targets.some((seen) => canonical(seen) === canonical(observation)) ? undefined : make('forge_sync');
}

export const statusBeforeApproval = ({ merge_approval }: Idea): 'implemented' | 'changes_requested' =>
  merge_approval?.source_status === 'changes_requested' ? 'changes_requested' : 'implemented';

/** A squash leaves the run's own commits on no branch, and `why` needs them. */
export async function keepMergedHead({ git }: Repository, forge: Forge, pull: Pull, ideaId: string): Promise<void> {
  await forge.fetchHead(pull);
  await git(['update-ref', `refs/e3d-pilot/merged/${ideaId}`, pull.headSha]);
}
