import { guardViolations } from '../core/guards.ts';
import { changesBetween, patchBetween } from '../git/changes.ts';
import type { Job } from '../jobs/job.ts';
import { workspaceOf } from '../jobs/workspace.ts';
import { repositoryOf } from './worktrees.ts';

/** Why the guards stop this tree, or undefined. They judge all that differs from the commit that the run began at. */
export async function guardTree(job: Job, tree: string): Promise<string | undefined> {
  const { baseSha, guards } = workspaceOf(job);
  const { git } = repositoryOf(job);
  const violations = guardViolations(await changesBetween(git, baseSha, tree), guards);
  const { secrets } = job.access;
  if (violations.length === 0 && secrets.length > 0) {
    const added = (await patchBetween(git, baseSha, tree))
      .split('\n')
      .filter((line) => line.startsWith('+'))
      .join('\n');
    if (secrets.some((secret) => secret.length >= 16 && added.includes(secret)))
      violations.push('it writes a secret from the environment into a file');
  }
  return violations.length > 0 ? `the guards stopped the change: ${violations.join('; ')}` : undefined;
}
