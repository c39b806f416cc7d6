import { isCancellation } from '@temporalio/workflow';
import { type CheckRecord, type DedupInput, JEV } from '../src/core/discovery/types.ts';
import { rootMessage } from '../src/core/errors.ts';
import type { Ending } from '../src/core/job.ts';
import { ask } from './ask.ts';
import { runJob } from './job.ts';
import { step } from './step.ts';

/** Notes the new ideas that repeat a live one in other words. It is only advice, so it waits for no quota and never fails. */
export async function checkForRepeats(input: DedupInput): Promise<CheckRecord> {
  const { job, checker } = input;
  const common = {
    job,
    ask: checker === JEV ? 'dedupByChoice' : 'dedup',
    provider: checker,
    heading: 'Check for repeats',
    leaveQuota: true,
  } as const;
  try {
    const comparisons = await step('Find the ideas to compare').prepareComparisons(input);
    const calls = await Promise.all(
      comparisons.map((comparison, index) => ask({ ...common, id: `dedup-${index + 1}`, input: { comparison } })),
    );
    const repeats = calls.flatMap((call) => (call.ok ? call.brief.repeats : []));
    if (repeats.length > 0) await step('Note the repeats').noteRepeats({ job, repeats });
    return { repeats, problems: calls.flatMap((call) => (call.ok ? [] : [`${checker}: ${call.reason}`])) };
  } catch (error) {
    if (isCancellation(error)) throw error;
    return { repeats: [], problems: [rootMessage(error)] };
  }
}

/** The same check as a job of its own, for an idea that a person or a tool recorded. */
export function dedup(input: DedupInput): Promise<Ending> {
  let record: CheckRecord | undefined;
  return runJob(
    async () => {
      record = await checkForRepeats(input);
    },
    (ending) => step('Record the outcome').closeDedup({ job: input.job, ending, record }),
  );
}
