import pLimit from 'p-limit';
import { UserError } from '../core/errors.ts';
import { isMember } from '../core/fleet/ideas.ts';
import type { Status } from '../core/ideas/lifecycle.ts';
import { openRequests } from '../core/ideas/pull.ts';
import type { JobOutcome } from '../core/job.ts';
import { positiveWhole } from '../core/setting.ts';
import { validate } from '../core/validate.ts';
import { isApprovalSigned, isSigned } from '../ledger/identity.ts';
import { requireUnpaused } from '../ledger/layout.ts';
import type { IdeaHistory } from '../ledger/replay.ts';
import type { IdeaSummary } from '../ledger/summary.ts';
import { recordOf } from '../pipeline/request.ts';
import { pausedRun } from '../pipeline/runs.ts';
import { OverCap } from '../spend/caps.ts';
import { homePath } from '../system/home.ts';
import { loadConfig } from './config.ts';
import type { Context } from './context.ts';
import { checkDayHasRoom } from './crew.ts';
import { decideIdea } from './decisions.ts';
import { type Matter, openCase } from './gate.ts';
import { summarizeIdeas } from './ideas.ts';
import type { ImplementResult } from './implementation.ts';
import { attachJob } from './jobs.ts';
import { ledgerFor, type RepoOption } from './repository.ts';
import { resumeIdea } from './resume.ts';

export { Paused } from '../ledger/layout.ts';

/** Why work on the idea may not start with nobody watching, if it may not. */
export function whyUnsigned({ idea, events, gate: { signer } }: Matter): string | undefined {
  if (!isApprovalSigned(idea, events, signer))
    return `Its approval is not signed by this home folder. Approving again confirms it: e3d-pilot ideas approve ${idea.idea_id}`;
  if (!openRequests(events).every((request) => isSigned(request, signer)))
    return `Its change request is not signed by this home folder. Read it, then run: e3d-pilot ideas implement ${idea.idea_id}`;
  return undefined;
}

/** A request that a run has failed at is not tried over and over at the user's cost. */
function hasBeenTried({ events }: Matter): boolean {
  return (
    events.findLast(({ event }) => event === 'changes_requested' || event === 'revision_failed')?.event ===
    'revision_failed'
  );
}

export interface BatchItem {
  idea_id: string;
  state: JobOutcome['state'] | 'skipped' | 'running';
  reason?: string;
  job_id?: string;
  result?: ImplementResult;
}

/** Waits for a job that was started as one of several. */
export async function awaitItem(context: Context, idea_id: string, job_id: string): Promise<BatchItem> {
  context.say(`${idea_id}: job ${job_id}`);
  const { state, reason, result } = await attachJob<ImplementResult>(context, job_id);
  return { idea_id, state, reason, job_id, result };
}

const DUE: Status[] = ['approved_for_implementation', 'changes_requested'];

export function whyNotDue(subject: Matter): string | undefined {
  const { status, idea_id } = subject.idea;
  if (!DUE.includes(status)) return `It is ${status} by now.`;
  const tried = `A run has failed at its change request. To try again: e3d-pilot ideas implement ${idea_id}`;
  return whyUnsigned(subject) ?? (hasBeenTried(subject) ? tried : undefined);
}

export type UnattendedOptions = RepoOption & { actor?: string; parallel?: string | number; detach?: boolean };

/** Has `start` begin a job for each idea that is wanted, oldest first, or say why not. It goes on after a failure. */
export async function forEachDue(
  context: Context,
  options: UnattendedOptions,
  isWanted: (idea: IdeaSummary) => boolean,
  start: (id: string) => Promise<{ job_id?: string; skipped?: string }>,
): Promise<BatchItem[]> {
  const parallel = validate(positiveWhole.max(32).default(3), options.parallel, '--parallel');
  const { repo, kind } = await ledgerFor(context, options);
  requireUnpaused(repo, kind);
  const due = (await summarizeIdeas(context, options)).filter(isWanted).reverse();
  return pLimit(parallel).map(due, async ({ idea_id }): Promise<BatchItem> => {
    try {
      const { job_id, skipped } = await start(idea_id);
      if (!job_id) return { idea_id, state: 'skipped', reason: skipped };
      return options.detach ? { idea_id, state: 'running', job_id } : await awaitItem(context, idea_id, job_id);
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      return { idea_id, state: 'failed', reason: error.message };
    }
  });
}

export const isDue = ({ status }: IdeaSummary): boolean => DUE.includes(status);

/** Whether the idea's run waits for nothing but room under a daily cap. */
export function waitsForRoom(home: string, history: IdeaHistory): boolean {
  const job = pausedRun(home, history);
  return job !== undefined && recordOf(job).waitsFor === 'budget';
}

/** Why such a run must wait on, if it must. */
export function whyNoRoom(context: Context, repo: string): Promise<string | undefined> {
  return checkDayHasRoom(context, loadConfig(repo)).then(
    () => undefined,
    (error) => {
      if (!(error instanceof OverCap)) throw error;
      return error.message;
    },
  );
}

/** Implements every idea whose approval was signed here, and takes up the runs that a daily cap stopped. */
export async function implementApproved(context: Context, options: UnattendedOptions): Promise<BatchItem[]> {
  const ledger = await ledgerFor(context, options);
  const view = await ledger.read();
  const isCapped = ({ idea_id, status }: IdeaSummary): boolean => {
    const history = status === 'implementing' && view.history(idea_id);
    // A part of a cross-repo idea goes on with the whole.
    return Boolean(history && !isMember(history.idea) && waitsForRoom(homePath(context.env), history));
  };
  return forEachDue(
    context,
    options,
    (idea) => isDue(idea) || isCapped(idea),
    async (id) => {
      const request = { repo: options.repo, id, actor: options.actor };
      const subject = await openCase(context, request);
      if (waitsForRoom(subject.gate.home, subject)) {
        const skipped = whyUnsigned(subject) ?? (await whyNoRoom(context, ledger.repo));
        return skipped ? { skipped } : resumeIdea(context, request);
      }
      const skipped = whyNotDue(subject);
      return skipped ? { skipped } : decideIdea(context, 'implement', request);
    },
  );
}
