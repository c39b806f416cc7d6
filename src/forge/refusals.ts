import { UserError } from '../core/errors.ts';
import { shortSha } from '../core/ideas/pull.ts';
import { oneLine } from '../core/text.ts';
import type { Publication, Pull } from './forge.ts';

export const nameOf = ({ number, branch }: Pull): string =>
  number === null ? `The branch ${branch}` : `Pull request #${number}`;

export function requireOwnBranch({ branch, base }: Publication): void {
  if (branch === base)
    throw new UserError(`${base} is the base branch, and work is never published to it. Check pr.base_branch.`);
}

export function requireOpen(pull: Pull): void {
  if (pull.state === 'open') return;
  const state = pull.state === 'closed' && pull.number === null ? 'deleted or emptied' : pull.state;
  throw new UserError(`${nameOf(pull)} has been ${state}. Run "e3d-pilot ideas sync" to record that.`);
}

export function requireHead(pull: Pull, approved: string): void {
  if (pull.headSha === approved) return;
  throw new UserError(
    `${nameOf(pull)} is at ${shortSha(pull.headSha)}, but the approved head is ${shortSha(approved)}. Review what was added, and approve the merge again.`,
  );
}

export const diverged = (branch: string): UserError =>
  new UserError(
    `The branch ${branch} has commits that this run lacks, and is never overwritten. Use "e3d-pilot ideas request-changes" to go on from its present head.`,
  );

export const conflicting = (pull: Pull, paths: string[]): UserError =>
  new UserError(
    `${nameOf(pull)} conflicts with ${pull.base} in ${oneLine(paths.join(', '))}. Merge ${pull.base} into ${pull.branch}, and approve the merge again.`,
  );
