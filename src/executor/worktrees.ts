import { existsSync, readdirSync, realpathSync } from 'node:fs';
import { cp, readFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { DEPENDENCY_FILES, detectSetup } from '../core/project.ts';
import type { Setback } from '../core/run.ts';
import { ask, gitIn } from '../git/git.ts';
import type { Repository } from '../git/repository.ts';
import { Worktree } from '../git/worktree.ts';
import type { Job } from '../jobs/job.ts';
import { workspaceOf, worktreePath } from '../jobs/workspace.ts';
import { sha256 } from '../system/digest.ts';
import { isInside } from '../system/files.ts';
import { describeCommand, failureLine, runCommand } from './commands.ts';

export function repositoryOf(job: Job): Repository {
  const { repo, gitDir } = workspaceOf(job);
  return { root: repo, gitDir, git: gitIn(repo, job.env) };
}

export const worktreeOf = (job: Job, name: string): Worktree =>
  new Worktree(repositoryOf(job), worktreePath(job, name), job.env);

/** The name of a step whose effect is on a worktree. It is forgotten when `owner` gives that worktree up. */
export const localStep = (owner: string, step = ''): string => `local/${owner}/${step}`;

/** Which dependency files the worktree was last set up for. It also records that the worktree was made. */
const setupMark = (name: string): string => `setup/${name}`;

async function copyLocalData(job: Job, worktree: Worktree): Promise<void> {
  const { root, git } = worktree.repository;
  for (const path of workspaceOf(job).localDataPaths) {
    const [source, target] = [join(root, path), join(worktree.path, path)];
    // A file that git does not ignore would become part of the change, and be published.
    if (!existsSync(source) || (await ask(git, ['check-ignore', '--quiet', '--', path])) === undefined) continue;
    let parent = dirname(target);
    while (!existsSync(parent)) parent = dirname(parent);
    if (isInside(worktree.path, realpathSync(parent)))
      await cp(realpathSync(source), target, { recursive: true, verbatimSymlinks: true });
  }
}

/** Makes the named worktree hold exactly `commit`, or `tree` as uncommitted changes to it. It is created if need be. */
export async function checkOut(job: Job, name: string, commit: string, tree?: string): Promise<void> {
  const worktree = worktreeOf(job, name);
  if (!worktree.exists) job.write(setupMark(name), '');
  await worktree.reset(commit, tree);
}

/** Gives the worktree its local data and dependencies, unless it has them from an earlier task. */
export async function setUp(job: Job, name: string, step: string, signal: AbortSignal): Promise<Setback | null> {
  const worktree = worktreeOf(job, name);
  const names = readdirSync(worktree.path);
  const read = (file: string): Promise<string> => readFile(join(worktree.path, file), 'utf8').catch(() => '');
  const command = workspaceOf(job).setup ?? (await detectSetup({ names, read }));
  const inputs = sha256(
    [command, ...(await Promise.all(DEPENDENCY_FILES.filter((file) => names.includes(file)).map(read)))].join('\0'),
  );
  const last = job.find<string>(setupMark(name));
  if (last === inputs) return null;

  if (last === undefined) await copyLocalData(job, worktree);
  if (command.trim()) {
    const result = await runCommand(job, { step: `${step}-setup`, worktree: name, command }, signal);
    if (result.exit_status !== 0) {
      return {
        reason: failureLine(`the setup command "${command}"`, result),
        detail: job.write(`reports/${step}-setup.md`, describeCommand(result)),
      };
    }
  }
  job.writeJson(setupMark(name), inputs);
  return null;
}

const OWNERS = 'worktree-owners.json';

export interface Lease {
  worktree: string;
  /** The commit that the attempt started from, once its files are in place. */
  base?: string;
  /** Whether the worktree may hold work that is nowhere else. */
  unsaved?: boolean;
}

/** Which attempt has which coder's worktree. Stored, so that a restarted run cannot hand out one that holds live work. */
export const leasesOf = (job: Job): Record<string, Lease> => job.find(OWNERS) ?? {};

export function setLease(job: Job, attempt: string, lease: Lease | undefined): void {
  job.writeJson(OWNERS, { ...leasesOf(job), [attempt]: lease });
}

/** The attempt's own worktree, else the first free one: those are warm from earlier tasks. */
export function leaseWorktree(job: Job, attempt: string): Lease {
  const leases = leasesOf(job);
  const taken = new Set(Object.values(leases).map(({ worktree }) => worktree));
  let number = 1;
  while (taken.has(`coder-${number}`)) number++;
  const lease = leases[attempt] ?? { worktree: `coder-${number}` };
  setLease(job, attempt, lease);
  return lease;
}

/** Readies coders' worktrees while the models are still planning. A failure is left for the first task to meet and report. */
export async function warmWorktrees(job: Job, count: number, signal: AbortSignal): Promise<void> {
  for (let number = 1; number <= count; number++) {
    const owner = `warm-${number}`;
    await job.once(localStep(owner, 'done'), async () => {
      const { worktree } = leaseWorktree(job, owner);
      await job.once(localStep(owner, 'checkout'), () => checkOut(job, worktree, workspaceOf(job).baseSha));
      await setUp(job, worktree, localStep(owner, 'setup'), signal);
    });
  }
  for (let number = 1; number <= count; number++) setLease(job, `warm-${number}`, undefined);
}
