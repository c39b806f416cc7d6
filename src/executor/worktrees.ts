import { existsSync, readdirSync, readFileSync, realpathSync } from 'node:fs';
import { cp, readFile } from 'node:fs/promises';
import { dirname, isAbsolute, join } from 'node:path';
import { DEPENDENCY_FILES, detectSetup } from '../core/project.ts';
import type { Setback } from '../core/run.ts';
import { oneLine } from '../core/text.ts';
import { gitIn } from '../git/git.ts';
import type { Repository } from '../git/repository.ts';
import { Worktree } from '../git/worktree.ts';
import type { Job } from '../jobs/job.ts';
import { workspaceOf, worktreePath } from '../jobs/workspace.ts';
import { sha256 } from '../system/digest.ts';
import { isInside, writeWhole } from '../system/files.ts';
import { type Command, runCommand, setbackOf } from './commands.ts';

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
  const { localDataPaths, hooksDir } = workspaceOf(job);
  // Hooks that a tool such as husky generates are in the user's checkout only.
  const paths = [...localDataPaths, ...(isAbsolute(hooksDir) ? [] : [hooksDir])];
  for (const path of paths) {
    const [source, target] = [join(worktree.repository.root, path), join(worktree.path, path)];
    let parent = dirname(target);
    while (!existsSync(parent)) parent = dirname(parent);
    if (!existsSync(source) || !isInside(worktree.path, realpathSync(parent))) continue;
    const isNew = !existsSync(target);
    if (isNew) worktree.furnish([path]);
    // Into a folder that is partly committed, this adds the rest, which `settle` then marks.
    if (isNew || path !== hooksDir)
      await cp(realpathSync(source), target, { recursive: true, force: false, verbatimSymlinks: true });
  }
}

/** Install scripts often run `git config`, to set up hooks. The real file is read-only, so they get a copy. */
function throwawayConfig(worktree: Worktree): Pick<Command, 'env' | 'writable'> {
  const folder = `${worktree.path}.setup`;
  writeWhole(join(folder, 'config'), readFileSync(join(worktree.repository.gitDir, 'config'), 'utf8'));
  return { env: { GIT_CONFIG: join(folder, 'config') }, writable: [folder] };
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
  if (job.find<string>(setupMark(name)) === inputs) return null;

  // A setup that fails may have removed what the last one installed.
  job.write(setupMark(name), '');
  await copyLocalData(job, worktree);
  if (command.trim()) {
    const result = await runCommand(
      job,
      { step: `${step}-setup`, worktree: name, command, ...throwawayConfig(worktree) },
      signal,
    );
    if (result.exit_status !== 0) return setbackOf(job, step, `the setup command "${oneLine(command, 120)}"`, result);
  }
  if (command.trim() || workspaceOf(job).localDataPaths.length > 0) await worktree.settle();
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

/** Readies coders' worktrees while the models are still planning, so that a broken setup is found before much is spent. */
export async function warmWorktrees(job: Job, count: number, signal: AbortSignal): Promise<{ setback?: Setback }> {
  const owners = Array.from({ length: count }, (_, index) => `warm-${index + 1}`);
  let setback: Setback | null = null;
  for (const owner of owners) {
    setback ??= await job.once(localStep(owner, 'done'), async () => {
      const { worktree } = leaseWorktree(job, owner);
      await job.once(localStep(owner, 'checkout'), () => checkOut(job, worktree, workspaceOf(job).baseSha));
      return setUp(job, worktree, localStep(owner, 'setup'), signal);
    });
  }
  for (const owner of owners) setLease(job, owner, undefined);
  return { setback: setback ?? undefined };
}
