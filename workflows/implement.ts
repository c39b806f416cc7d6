import { defineQuery, setCurrentDetails, setHandler } from '@temporalio/workflow';
import type { CallResult, Ending, Ref } from '../src/core/job.ts';
import { type ImplementInput, MAIN_WORKTREE, type Opinion, type RunRecord, type Stage } from '../src/core/run.ts';
import { count } from '../src/core/text.ts';
import { ask } from './ask.ts';
import { signed } from './interceptors.ts';
import { runJob, stop } from './job.ts';
import { startGraph } from './start-graph.ts';
import { step } from './step.ts';

const statusQuery = defineQuery<RunRecord>('status');

const CODERS = 3;

function opinionsOf(results: CallResult<{ approved: boolean }>[]): Opinion[] {
  return results.flatMap((result) =>
    result.ok ? [{ provider: result.provider, reply: result.reply, approved: result.brief.approved }] : [],
  );
}

/** Silence is not approval. */
function requireAnswers(results: CallResult[]): void {
  const silent = results.flatMap((result) =>
    result.ok ? [] : [`${result.provider} gave no verdict (${result.reason})`],
  );
  if (silent.length > 0) stop(silent.join('; '));
}

export function implement({ job, drafter, negotiators, reviewers, negotiateRounds }: ImplementInput): Promise<Ending> {
  const record: RunRecord = { stage: 'draft', negotiation: [], reviews: [] };
  const reading = { job, worktree: MAIN_WORKTREE };
  setHandler(statusQuery, () => record);

  async function enter(stage: Stage): Promise<void> {
    record.stage = stage;
    setCurrentDetails(`Stage: ${stage}`);
    await step(`Record the run at ${stage}`).recordRun({ job, record });
  }

  async function draft(round: number): Promise<Ref> {
    const input = { previous: record.negotiation.at(-1) };
    const result = await ask({
      ...reading,
      id: `draft-${round}`,
      ask: 'draft',
      input,
      provider: drafter,
      heading: round === 1 ? 'Draft' : `Draft ${round}`,
    });
    if (!result.ok) stop(`${drafter} gave no spec (${result.reason})`);
    if (result.brief.tooLarge) stop(`${drafter} finds the idea too large for one run (${result.brief.tooLarge})`);
    return result.document;
  }

  async function negotiate(first: Ref): Promise<Ref> {
    for (let round = 1, spec = first; ; spec = await draft(++round)) {
      const input = { spec, earlier: record.negotiation.at(-1)?.opinions ?? [] };
      const entry = { spec, opinions: [] as Opinion[] };
      record.negotiation.push(entry);
      await enter('negotiate');
      const heading = `Negotiate, round ${round}`;
      const results = await Promise.all(
        negotiators.map((provider, index) =>
          ask({ ...reading, id: `negotiate-${round}-${index + 1}`, ask: 'negotiate', input, provider, heading }),
        ),
      );
      entry.opinions = opinionsOf(results);
      requireAnswers(results);
      if (entry.opinions.every(({ approved }) => approved)) return spec;
      if (round >= negotiateRounds) stop(`the reviewers did not agree on a spec in ${count(round, 'round')}`);
    }
  }

  async function execute(spec: Ref): Promise<void> {
    await Promise.all([step('Turn the phases into tasks').compileSpec({ job, spec }), enter('execute')]);
    const { failures, halt } = signed(await (await startGraph({ job, parallel: CODERS })).result());
    if (halt || failures.length > 0) stop([...failures, halt].filter(Boolean).join('; '));
  }

  async function review(spec: Ref): Promise<void> {
    const judged = await step('Guard and verify the whole change').judgeResult({ job });
    if (judged.stopped !== undefined) stop(judged.stopped);
    const { head, patch, verification } = judged;
    Object.assign(record, { stage: 'verify', head, patch, verification });
    if (verification.setback) stop(verification.setback.reason);

    await enter('review');
    const input = { spec, patch, verification: verification.report };
    const results = await Promise.all(
      reviewers.map((provider, index) =>
        ask({ ...reading, id: `review-${index + 1}`, ask: 'review', input, provider, heading: 'Review' }),
      ),
    );
    record.reviews = opinionsOf(results);
    requireAnswers(results);
    if (record.reviews.some(({ approved }) => !approved)) stop('the change was blocked');
  }

  async function story(): Promise<void> {
    await step('Check the approval').beginRun({ job });
    const [first, { setback }] = await Promise.all([
      draft(1),
      step('Warm up a worktree').warmWorktrees({ job, count: 1 }),
    ]);
    record.setback = setback;
    if (setback) stop(setback.reason);
    const spec = await negotiate(first);
    await execute(spec);
    await review(spec);
    await enter('publish');
  }

  return runJob(story, (ending) => step('Publish and record the outcome').closeImplementation({ job, ending, record }));
}
