import type { Config } from '../core/config.ts';
import { UserError } from '../core/errors.ts';
import { pinsOf, pullAt, pullsOf } from '../core/fleet/ideas.ts';
import { repoNamed, targetsNamed } from '../core/fleet/names.ts';
import type { Pin } from '../core/ideas/decision.ts';
import { type PullTarget, pullIn } from '../core/ideas/pull.ts';
import { oneLine } from '../core/text.ts';
import { openMember } from '../fleet/file.ts';
import { memberJobs } from '../fleet/offspring.ts';
import { type Part, partsOf } from '../fleet/parts.ts';
import { openForge } from '../forge/open.ts';
import { requireCommits } from '../git/repository.ts';
import { Job } from '../jobs/job.ts';
import { isApprovalSigned } from '../ledger/identity.ts';
import { requireUnpaused } from '../ledger/layout.ts';
import { liveRun } from '../pipeline/runs.ts';
import { baseOf, loadConfig, loadOptionalConfig } from './config.ts';
import type { Context } from './context.ts';
import { checkDayHasRoom } from './crew.ts';
import { type DecisionOptions, type PlainDecision, requireReason } from './decisions.ts';
import { atPart, type FleetCase, fleetFor, prepareFleetJob, withFleetCase } from './fleet-case.ts';
import { asItStands, type DecisionResult, passGate } from './gate.ts';
import { type IdeaDetail, showIdea } from './ideas.ts';
import { stopBeforeOf } from './implementation.ts';
import { checkCanStart } from './new-job.ts';
import { type Waiting, waitingFor } from './plan.ts';
import type { RepoOption } from './repository.ts';

export type { FleetResult } from '../fleet/close.ts';

export interface FleetDecisionOptions extends DecisionOptions {
  continueOnTargetFailure?: boolean;
  /** With `request-changes`: the repositories that it is for. Default: all. */
  targets?: string[];
}

export const fleetRepositories = (context: Context, options: RepoOption): string[] => fleetFor(context, options).repos;

/** One target as it stands. */
export interface TargetView {
  repo: string;
  name: string;
  base_sha: string | null;
  member_idea_id: string | null;
  /** Its member's. */
  status: string | null;
  pull: PullTarget | null;
}

export type FleetIdea = IdeaDetail & { waiting: Waiting | null; targets: TargetView[] };

export async function showFleetIdea(context: Context, options: RepoOption & { id: string }): Promise<FleetIdea> {
  const { file, repos } = fleetFor(context, options);
  const idea = await showIdea(context, { fleet: file, id: options.id });
  const targets = partsOf({ idea, events: idea.events, conflicts: [] }, repos, context.env).map(async (part, index) => {
    const member = await part.member({ adopt: false }).catch(() => undefined);
    const { idea_id = null, status = null } = member?.idea ?? {};
    const pull = (member && pullIn(member.events)) ?? pullAt(idea.events, part.repo) ?? null;
    const base_sha = pinsOf(idea)[index]?.base_sha ?? null;
    return { repo: part.repo, name: part.name, base_sha, member_idea_id: idea_id, status, pull };
  });
  return { ...idea, waiting: waitingFor(context, idea), targets: await Promise.all(targets) };
}

/** Where each repository's base branch is now. An approval that is only confirmed keeps the pins that it has. */
async function pinsFor({ context: { env }, fleet, idea }: FleetCase): Promise<Pin[] | undefined> {
  if (!idea.validation.approvable || (idea.status !== 'proposed' && pinsOf(idea).length > 0)) return undefined;
  const { paths, obstacle } = targetsNamed(fleet.repos, idea.repos);
  if (obstacle)
    throw new UserError(`Cannot approve ${idea.idea_id}: ${obstacle}. Correct ${fleet.file}, or reject it.`);
  return Promise.all(
    paths.map(async (path) => {
      const repository = await openMember(path, env);
      await requireCommits(repository);
      const config = loadOptionalConfig(path);
      const { branch, sha } = await baseOf(repository, config, await openForge(repository, env, config.pr.backend));
      return { path, base_sha: sha, base_branch: branch };
    }),
  );
}

function pullsNamed(subject: FleetCase, names?: string[]): PullTarget[] {
  const pulls = pullsOf(subject);
  const repos = pulls.map(({ repo }) => repo);
  const unknown = names?.find((name) => !repoNamed(repos, name));
  if (pulls.length > 0 && (unknown !== undefined || names?.length === 0)) {
    const known = subject.parts.map(({ name }) => name).join(', ');
    throw new UserError(`"${oneLine(unknown ?? '', 80)}" is no target of ${subject.idea.idea_id}. Use: ${known}.`);
  }
  return pulls.filter(({ repo }) => names?.some((name) => repoNamed(repos, name) === repo) ?? true);
}

/** Finds what would stop a later target before an earlier one is paid for. A spent day stops them all, so none goes on past that. */
async function checkTarget(context: Context, part: Part, keepGoing = false): Promise<void> {
  let config: Config;
  try {
    const { root } = await openMember(part.root, context.env);
    requireUnpaused(root);
    config = loadConfig(root);
  } catch (error) {
    if (keepGoing && error instanceof UserError) return;
    throw error;
  }
  await checkDayHasRoom(context, config);
}

/** `joining` is a member's run that was begun for this job, which is then not begun anew. */
export async function startTargets(
  subject: FleetCase,
  options: FleetDecisionOptions,
  joining?: string,
): Promise<DecisionResult> {
  const { context, idea, events, gate, parts, printSignal } = subject;
  const live = printSignal ? undefined : liveRun(gate.home, subject);
  if (live) {
    context.say(`${idea.idea_id} is already being implemented, as job ${live.id}.`);
    return { ...asItStands(subject), job_id: live.id };
  }
  return passGate(subject, { signal: 'implement' }, async () => {
    if (pinsOf(idea).length === 0)
      throw new UserError(
        `${idea.idea_id} has no pinned targets. Pin them with "e3d-pilot ideas approve ${idea.idea_id}".`,
      );
    checkCanStart(context, 0);
    const keepGoing = options.continueOnTargetFailure;
    for (const part of parts) await atPart(part, () => checkTarget(context, part, keepGoing));
    if (!isApprovalSigned(idea, events, gate.signer))
      context.say('Its approval is not signed by this home folder. It is honoured because you asked for this run.');
    const isPublished = events.some(({ event }) => event === 'implementation_completed');
    const revision = isPublished ? { restore: 'changes_requested' as const } : undefined;
    const job = await prepareFleetJob(subject, 'fleetImplement', {
      revision,
      keepGoing,
      stopBefore: options.stopBefore,
    });
    if (joining) memberJobs(job).note(new Job(gate.home, joining));
    return job;
  });
}

/** Carries out a person's decision on a fleet's idea. */
export async function decideFleetIdea(
  context: Context,
  signal: PlainDecision,
  options: FleetDecisionOptions,
): Promise<DecisionResult> {
  const { implement, printSignal } = options;
  requireReason(signal, options.note);
  if (stopBeforeOf(options) && !implement && signal !== 'implement')
    throw new UserError('--stop-before needs --implement.');
  if (implement && printSignal) throw new UserError('These are two signals. Leave out --implement or --print-signal.');
  const result = await withFleetCase(context, options, async (subject) => {
    if (signal === 'implement') return startTargets(subject, options);
    const pins = signal === 'approve' ? await pinsFor(subject) : undefined;
    const pulls = signal === 'request-changes' ? pullsNamed(subject, options.targets) : undefined;
    return passGate(subject, { signal, pins, pulls });
  });
  if (!implement || signal === 'implement') return result;
  // Pinning has changed the digest. The gate still starts only what was just approved.
  return decideFleetIdea(context, 'implement', { ...options, digest: undefined, note: undefined });
}
