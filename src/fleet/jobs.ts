import { UserError } from '../core/errors.ts';
import type { FleetRequest } from '../core/fleet/ideas.ts';
import { illegality } from '../core/ideas/apply.ts';
import type { LedgerEvent } from '../core/ideas/types.ts';
import { PIPELINE_REQUEST } from '../core/run.ts';
import { trackIdea } from '../forge/tracking.ts';
import type { Job } from '../jobs/job.ts';
import { ledgerOf } from '../jobs/workspace.ts';
import type { IdeaHistory } from '../ledger/replay.ts';
import { type Part, partsOf } from './parts.ts';

export const fleetRequestOf = (job: Job): FleetRequest => job.readJson(PIPELINE_REQUEST);

/** The job's idea as the fleet's ledger has it now, and its targets. */
export async function subjectOf(job: Job): Promise<IdeaHistory & { parts: Part[] }> {
  const { ideaId, repos } = fleetRequestOf(job);
  const history = (await ledgerOf(job).read()).history(ideaId);
  if (!history) throw new UserError(`The fleet's ledger no longer has ${ideaId}.`);
  return { ...history, parts: partsOf(history, repos, job.env) };
}

/** Adds those of the events that the idea's state still allows, and updates its card. */
export async function recordEnding(job: Job, events: LedgerEvent[]): Promise<{ status: string; warnings: string[] }> {
  const { ideaId, tracking } = fleetRequestOf(job);
  const ledger = ledgerOf(job);
  for (const event of events) await ledger.append(ideaId, (now) => (illegality(now?.idea, event) ? [] : [event]));
  const warning = await trackIdea({ root: ledger.repo, kind: 'fleet' }, job.env, tracking?.project_url, ideaId);
  return { status: (await subjectOf(job)).idea.status, warnings: warning ? [warning] : [] };
}
