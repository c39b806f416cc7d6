import {
  type BatchInput,
  type BatchResult,
  bareTurn,
  lastName,
  type Place,
  spentOn,
  TURN_STATES,
  type TurnItem,
  type TurnResult,
  turnRef,
} from '../core/fleet/batch.ts';
import { withRepoFlag } from '../core/fleet/names.ts';
import { type Ending, JOB_INPUT } from '../core/job.ts';
import { oneLine } from '../core/text.ts';
import { closeJob } from '../jobs/close.ts';
import { Job } from '../jobs/job.ts';
import { Offspring } from './offspring.ts';

const inputOf = (job: Job): BatchInput => job.readJson(JOB_INPUT);

/** The places that have no result yet. That is fewer than all only after the engine's database was lost. */
export const placesLeft = (job: Job): number[] =>
  inputOf(job).places.flatMap((_, index) => (job.has(turnRef(index)) ? [] : [index]));

/** Adds the reasons that were kept out of workflow history, where their jobs ran in this home folder. */
function explained(home: string, { kind, path }: Place, result: TurnResult): TurnResult {
  const withReason = <Part extends TurnResult | TurnItem>(part: Part): Part => {
    const outcome = part.job_id === undefined ? undefined : new Job(home, part.job_id).outcome();
    const note = (outcome?.state !== 'succeeded' && outcome?.reason) || part.note;
    return { ...part, note: note && kind === 'repo' ? withRepoFlag(note, path) : note };
  };
  return { ...withReason(result), ideas: result.ideas.map(withReason) };
}

export interface Step {
  ended?: { index: number; result: TurnResult };
  starting?: number;
}

export function noteTurns(job: Job, { ended, starting }: Step): void {
  const { places } = inputOf(job);
  const about = (index: number) => ({ key: `turn-${index}`, text: lastName(places[index]?.path ?? '') });
  if (ended && !job.has(turnRef(ended.index))) {
    const result = explained(job.home, places[ended.index] as Place, ended.result);
    job.writeJson(turnRef(ended.index), result, true);
    const { state, note, usage } = result;
    const type = state === 'succeeded' ? 'ended' : state === 'failed' ? 'failed' : 'note';
    const usd = usage.usd > 0 ? usage.usd : undefined;
    job.report({ type, ...about(ended.index), usd, detail: oneLine(note ?? state, 200) });
  }
  if (starting !== undefined) job.report({ type: 'started', ...about(starting) });
}

export function closeBatch(job: Job, ending: Ending): Promise<Ending> {
  return closeJob(job, ending, async () => {
    const { action, places } = inputOf(job);
    const results = places.map((place, index) => ({
      ...place,
      ...(job.find<TurnResult>(turnRef(index)) ?? {
        ...bareTurn('cancelled'),
        usage: new Offspring(job, index).spent(),
      }),
    }));
    const counts = TURN_STATES.map((state) => [state, results.filter((result) => result.state === state).length]);
    const totals: BatchResult['totals'] = { total: results.length, ...Object.fromEntries(counts) };
    const usage = spentOn(results.map(({ usage }) => usage));
    const result: BatchResult = { job_id: job.id, action, results, totals, usage };
    const failed = ending.state === 'succeeded' && totals.failed + totals.cancelled;
    if (!failed) return { ...ending, result };
    return { state: 'failed', reason: `${failed} of ${totals.total} did not succeed.`, result };
  });
}
