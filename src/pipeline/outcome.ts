import type { ImplementationTarget, LedgerEvent } from '../core/ideas/types.ts';
import { oneLine } from '../core/text.ts';
import { Job } from '../jobs/job.ts';
import { newEvent } from '../ledger/identity.ts';
import { Ledger } from '../ledger/ledger.ts';
import type { IdeaHistory } from '../ledger/replay.ts';
import { currentRun } from './gate.ts';
import { requestOf } from './stages.ts';

const LAST_EVENT = 'last-event.json';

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

export async function recordOutcome(job: Job, target: ImplementationTarget): Promise<void> {
  const { ideaId, actor } = requestOf(job);
  const { status, failure, repo } = target;
  const outcome = {
    type: 'implementation',
    idea_id: ideaId,
    status,
    failure_reason: failure && oneLine(failure.reason),
    targets: [target],
  };
  const event = failure ? 'implementation_failed' : 'implementation_completed';
  job.writeJson(
    LAST_EVENT,
    newEvent({ idea_id: ideaId, event, actor, note: event.replace('_', ' '), outcome }, job.id),
    true,
  );
  const history = (await new Ledger(repo).read()).history(ideaId);
  if (history) await catchUp(job.home, repo, history);
}
