import type { Idea, LedgerEvent } from './types.ts';

export const BACKENDS = ['github', 'gitea', 'local'] as const;

/** A pull request at one head, in the ledger's words. A merge approval is bound to all of it. */
export type PullTarget = {
  repo: string;
  publish_backend: (typeof BACKENDS)[number];
  pr_url: string | null;
  pr_number: number | null;
  branch: string;
  base_branch: string;
  head_sha: string;
};

/** What the forge said about it. */
export type Observation = PullTarget & {
  pr_state: 'open' | 'closed' | 'merged';
  is_draft: boolean;
  merge_sha: string | null;
  close_reason: string | null;
  checks: Record<'total' | 'passed' | 'failed' | 'pending', number>;
};

export interface KnownPull extends PullTarget {
  /** The head that a run verified and published. Absent when the pull request was adopted. */
  publishedSha?: string;
}

/** The idea's pull request, at the last head that the ledger has recorded. */
export function pullIn(events: LedgerEvent[]): KnownPull | undefined {
  const at = events.findLastIndex(({ event }) => event === 'implementation_completed' || event === 'pr_adopted');
  const run = events[at]?.outcome?.targets?.[0];
  const backend = BACKENDS.find((name) => name === run?.publish_backend);
  if (!run?.branch || !run.base_branch || !backend) return undefined;
  const seen = events.slice(at).findLast(({ observations }) => observations)?.observations?.[0] as
    | Observation
    | undefined;
  return {
    repo: run.repo ?? '',
    publish_backend: backend,
    pr_url: run.pr_url ?? null,
    pr_number: run.pr_number ?? null,
    branch: run.branch,
    base_branch: seen?.base_branch ?? run.base_branch,
    head_sha: seen?.head_sha ?? run.final_pr_head_sha ?? '',
    publishedSha: (events[at]?.event !== 'pr_adopted' && run.final_pr_head_sha) || undefined,
  };
}

export const approvedPull = ({ merge_approval }: Idea): PullTarget | undefined =>
  merge_approval?.targets[0] as PullTarget | undefined;

export const shortSha = (sha: string): string => sha.slice(0, 12);

export const pullName = ({ pr_url, branch }: Pick<PullTarget, 'pr_url' | 'branch'>): string => pr_url ?? branch;

/** How `now` differs from what a person saw, or undefined when it is the same. */
export function drift(seen: PullTarget | undefined, now: PullTarget): string | undefined {
  if (!seen || (seen.pr_number ?? null) !== now.pr_number) return 'it is another pull request';
  if (seen.base_branch !== now.base_branch)
    return `its base has changed from ${seen.base_branch} to ${now.base_branch}`;
  if (seen.head_sha !== now.head_sha)
    return `its head has moved from ${shortSha(seen.head_sha)} to ${shortSha(now.head_sha)}`;
  return undefined;
}

/** The change requests that no published run has answered yet. */
export function openRequests(events: LedgerEvent[]): LedgerEvent[] {
  const answered = events.findLastIndex(({ event }) => event === 'implementation_completed');
  return events.slice(answered + 1).filter(({ event }) => event === 'changes_requested');
}
