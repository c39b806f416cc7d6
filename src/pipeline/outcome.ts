import type { ImplementationTarget, LedgerEvent, Outcome } from '../core/ideas/types.ts';
import { JOB_INPUT } from '../core/job.ts';
import type { ImplementInput } from '../core/run.ts';
import { oneLine } from '../core/text.ts';
import { Job } from '../jobs/job.ts';
import { workspaceOf } from '../jobs/workspace.ts';
import { newEvent } from '../ledger/identity.ts';
import { Ledger } from '../ledger/ledger.ts';
import type { IdeaHistory } from '../ledger/replay.ts';
import { requestOf } from './request.ts';
import { currentRun } from './runs.ts';

export const LAST_EVENT = 'last-event.json';

/**
 * Gives an idea the outcome of its run, if the run has one that the ledger lacks. That happens when the ledger was
 * stashed, or on another branch, as the run ended.
 */
export async function catchUp(home: string, repo: string, history: IdeaHistory): Promise<IdeaHistory> {
  const run = currentRun(history);
  const event = run && history.conflicts.length === 0 ? new Job(home, run).find<LedgerEvent>(LAST_EVENT) : undefined;
  if (event?.idea_id !== history.idea.idea_id) return history;
  return new Ledger(repo).append(event.idea_id, (now) => (now && currentRun(now) === run ? [event] : []));
}

/** The event that ends a run. A revision that publishes nothing leaves its pull request, and the idea, as they were. */
export function endingEvent(
  job: Job,
  fields: Pick<LedgerEvent, 'actor' | 'outcome' | 'note'>,
  cause: string,
): LedgerEvent {
  const { ideaId: idea_id, revision } = requestOf(job);
  const failed = fields.outcome?.status === 'failed';
  const event = failed ? (revision ? 'revision_failed' : 'implementation_failed') : 'implementation_completed';
  const restore_status = failed ? revision?.restore : undefined;
  return newEvent({ idea_id, event, restore_status, note: event.replace('_', ' '), ...fields }, cause);
}

export const failedOutcome = (idea_id: string, failure_reason: string): Outcome => ({
  type: 'implementation',
  idea_id,
  status: 'failed',
  failure_reason,
  targets: [],
});

/** Writes how this leg of the run ended. `signals` are findings for later study; a paused run has no `target`. */
export async function recordOutcome(job: Job, signals: string[], target?: ImplementationTarget): Promise<void> {
  const { ideaId: idea_id, actor } = requestOf(job);
  const cause = `${job.id} ${job.readJson<ImplementInput>(JOB_INPUT).leg}`;
  if (target) {
    const { status, failure } = target;
    const outcome = {
      type: 'implementation',
      idea_id,
      status,
      failure_reason: failure && oneLine(failure.reason),
      targets: [target],
    };
    job.writeJson(LAST_EVENT, endingEvent(job, { actor, outcome }, cause), true);
  }
  const ledger = new Ledger(workspaceOf(job).repo);
  const history = (await ledger.read()).history(idea_id);
  if (!history || history.conflicts.length > 0) return;
  const notes = signals.map((signal) => {
    const text = `pipeline_signal: ${signal} run_id=${job.id}`;
    return newEvent({ idea_id, event: 'note_appended', actor: 'system', kind: 'finding', text }, text);
  });
  if (notes.length > 0) await ledger.append(idea_id, () => notes);
  await catchUp(job.home, ledger.repo, history);
}
