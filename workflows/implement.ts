import { defineQuery, setCurrentDetails, setHandler } from '@temporalio/workflow';
import type { CallResult, Ending, Ref } from '../src/core/job.ts';
import {
  type ImplementInput,
  isDailyCap,
  type Judgement,
  MAIN_WORKTREE,
  nameOfStage,
  type Opinion,
  type Round,
  type RunRecord,
  type Stage,
} from '../src/core/run.ts';
import { count } from '../src/core/text.ts';
import { ask } from './ask.ts';
import { signed } from './interceptors.ts';
import { pause, runJob, stop } from './job.ts';
import { startGraph } from './start-graph.ts';
import { step } from './step.ts';

const statusQuery = defineQuery<RunRecord | undefined>('status');

const CODERS = 3;

type Verdict = CallResult<{ approved: boolean }>;

/** A call is named for its provider, so that one's answer cannot pass for another's when the panel is changed. */
const callId = (question: string, provider: string): string =>
  `${question}-${provider.replace(/[^A-Za-z0-9.-]/g, (mark) => `_${mark.charCodeAt(0)}_`)}`;

const opinionsOf = (results: Verdict[]): Opinion[] =>
  results.flatMap((result) =>
    result.ok ? [{ provider: result.provider, reply: result.reply, approved: result.brief.approved }] : [],
  );

/** Each stage updates the record and returns the stage that follows. */
function stagesOf(input: ImplementInput, record: RunRecord): Record<Stage, () => Promise<Stage | undefined>> {
  const { job, leg, drafter, negotiators, reviewers, lastRound, lastRepair } = input;
  const { negotiation, judgements } = record;
  const reading = { job, worktree: MAIN_WORKTREE };

  function waitIfCapped(results: CallResult[]): void {
    for (const result of results)
      if (!result.ok && result.kind === 'budget' && isDailyCap(result.reason)) waitFor(record, 'budget', result.reason);
  }

  /** Silence is not approval. */
  function requireAnswers(results: Verdict[]): void {
    waitIfCapped(results);
    const silent = results.flatMap((result) =>
      result.ok ? [] : [`${result.provider} gave no verdict (${result.reason})`],
    );
    if (silent.length > 0) waitFor(record, 'verdict', silent.join('; '));
  }

  async function repair(reason: string): Promise<Stage> {
    if (record.repairs >= lastRepair) stop(reason);
    await step(`Plan repair ${record.repairs + 1}`).planRepair({ job, record });
    record.repairs++;
    return 'execute';
  }

  return {
    async draft() {
      const number = negotiation.length + 1;
      const result = await ask({
        ...reading,
        id: `draft-${number + record.refusals}`,
        ask: 'draft',
        input: { previous: negotiation.at(-1) },
        provider: drafter,
        heading: number === 1 ? 'Draft' : `Draft ${number}`,
      });
      waitIfCapped([result]);
      if (!result.ok) stop(`${drafter} gave no spec (${result.reason})`);
      if (result.brief.tooLarge) {
        record.refusals++;
        stop(`${drafter} finds the idea too large for one run (${result.brief.tooLarge})`);
      }
      negotiation.push({ spec: result.document, opinions: [] });
      return 'negotiate';
    },

    async negotiate() {
      const [number, round] = [negotiation.length, negotiation.at(-1) as Round];
      const question = {
        ...reading,
        ask: 'negotiate',
        input: { spec: round.spec, previous: negotiation.at(-2) },
        heading: `Negotiate, round ${number}`,
      } as const;
      const results = await Promise.all(
        negotiators.map((provider) => ask({ ...question, id: callId(`negotiate-${number}`, provider), provider })),
      );
      round.opinions = opinionsOf(results);
      round.leg ??= leg;
      requireAnswers(results);
      if (round.opinions.every(({ approved }) => approved)) {
        record.spec = round.spec;
        return 'execute';
      }
      if (number >= lastRound)
        waitFor(record, 'agreement', `the reviewers did not agree on a spec in ${count(number, 'round')}`);
      return 'draft';
    },

    async execute() {
      const { failures, halt } = signed(await (await startGraph({ job, parallel: CODERS })).result());
      if (halt && isDailyCap(halt) && failures.length === 0) waitFor(record, 'budget', halt);
      if (halt || failures.length > 0) stop([...failures, halt].filter(Boolean).join('; '));
      return 'verify';
    },

    async verify() {
      const judged = await step('Guard and verify the whole change').judgeResult({ job, leg });
      if (judged.stopped !== undefined) {
        record.stage = 'execute';
        stop(judged.stopped);
      }
      const { head, patch, verification } = judged;
      const reviews = (judgements.at(-1)?.head === head && judgements.pop()?.reviews) || [];
      judgements.push({ head, patch, verification, reviews });
      return verification.setback ? repair(verification.setback.reason) : 'review';
    },

    async review() {
      const judgement = judgements.at(-1) as Judgement;
      const earlier = judgements.slice(0, -1).findLast(({ reviews }) => reviews.length > 0)?.reviews ?? [];
      const question = {
        ...reading,
        ask: 'review',
        input: { spec: record.spec as Ref, judgement: { ...judgement, reviews: [] }, earlier },
        heading: judgements.length === 1 ? 'Review' : `Review ${judgements.length}`,
      } satisfies Partial<Parameters<typeof ask<'review'>>[0]>;
      // A verdict belongs to its commit, so one that has been given is never asked for again in the hope of another.
      const about = `review-${judgement.head.slice(0, 16)}`;
      const results = await Promise.all(
        reviewers.map((provider) => ask({ ...question, id: callId(about, provider), provider })),
      );
      // Nor is a block lifted by taking its author off the panel.
      const blocks = judgement.reviews.filter(({ provider, approved }) => !approved && !reviewers.includes(provider));
      judgement.reviews = [...opinionsOf(results), ...blocks];
      if (judgement.reviews.some(({ approved }) => !approved)) return repair('the change was blocked');
      requireAnswers(results);
      return 'publish';
    },

    async publish() {
      await step('Publish').publishRun({ job, record });
      return undefined;
    },
  };
}

function waitFor(record: RunRecord, need: RunRecord['waitsFor'], reason: string): never {
  record.waitsFor = need;
  pause(reason);
}

/** Takes an approved idea from the stage that its record names to a pull request, or to where it needs a person. */
export function implement(input: ImplementInput): Promise<Ending> {
  const { job, stopBefore, seenSpec } = input;
  let reached: RunRecord | undefined;
  setHandler(statusQuery, () => reached);

  async function story(): Promise<void> {
    const record = await step('Check the approval').beginRun(input);
    reached = record;
    const stages = stagesOf(input, record);
    // A broken setup is found while the first draft is being written, before much is spent.
    const codesSoon = record.stage === 'draft' && stopBefore !== 'negotiate' && stopBefore !== 'execute';
    const warming = codesSoon ? step('Warm up a worktree').warmWorktrees({ job, count: 1 }) : undefined;
    for (;;) {
      const { stage, spec } = record;
      if (stage === stopBefore && !(seenSpec && seenSpec === spec))
        waitFor(record, 'go-ahead', `it was asked to stop before ${nameOfStage(stage)}`);
      setCurrentDetails(`Stage: ${stage}`);
      const [next, warmed] = await Promise.all([stages[stage](), warming]);
      if (!next) return;
      record.stage = next;
      record.setback = warmed?.setback;
      if (record.setback) stop(record.setback.reason);
      const { paused } = await step(`Record the run at ${next}`).recordRun({ job, record });
      if (paused) waitFor(record, 'go-ahead', 'the repository was paused');
    }
  }

  return runJob(story, (ending) => step('Record the outcome').closeImplementation({ job, ending, record: reached }));
}
