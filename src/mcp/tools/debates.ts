import * as z from 'zod';
import {
  cancelDebate,
  type DebateAsk,
  type DebateState,
  debateState,
  holdDebate,
  queueDebate,
  transcriptOf,
} from '../../app/caller-debates.ts';
import { verdictText } from '../../core/debate/result.ts';
import { UserError } from '../../core/errors.ts';
import { LIMITS } from '../../core/limits.ts';
import { progressLine } from '../../core/mcp/progress.ts';
import { count, paragraphs } from '../../core/text.ts';
import { amount, maybeAmount, maybeText, text, texts, tool, words } from '../tool.ts';
import { consensusShape, searchShape, shownBudget, usageShape, verdictShape } from './shapes.ts';

export const POLL_SECONDS = 5;
const TRANSCRIPT_CHARS = 200_000;

const include_transcript = z.boolean().default(false).describe('Also return every answer in full.');
const debate_id = words(100).describe('As returned by e3d_debate_start.');

export const askShape = {
  question: words(20_000).describe('The decision, with the facts that it depends on. The debaters see nothing else.'),
  mode: z
    .enum(['quick', 'thorough'])
    .default('quick')
    .describe('quick: 1 round of 80 words. thorough: 2 rounds of 200, in which the models critique each other.'),
  providers: z
    .array(words(200))
    .min(2)
    .max(LIMITS.seats)
    .optional()
    .describe("Names from e3d_list_providers. Leave it out for the server's own choice."),
  rounds: z.int().min(1).max(LIMITS.rounds).optional().describe("Overrides the mode's, up to the server's cap."),
  max_words: z.int().min(20).max(600).optional().describe("Overrides the mode's length of each answer."),
  include_transcript,
  web_search: z
    .boolean()
    .default(true)
    .describe('Lets API providers search, which may show the question to a search engine.'),
};

export function askOf(input: z.output<z.ZodObject<typeof askShape>>): DebateAsk {
  const { question, mode, providers, rounds, max_words: maxWords, web_search: webSearch } = input;
  return { question, mode, providers, rounds, maxWords, webSearch };
}

const statusShape = z.object({
  debate_id: text,
  status: z.enum(['queued', 'running', 'done', 'failed']),
  outcome: z.enum(['ok', 'error', 'timeout', 'cancelled']).nullable(),
  reason: maybeText,
  created_at: text,
  finished_at: maybeText,
  poll_after_sec: maybeAmount,
  progress: z.object({ step: amount, message: text }).optional(),
});

function statusOf({ progress, ...state }: DebateState): z.input<typeof statusShape> {
  return {
    ...state,
    poll_after_sec: state.finished_at ? null : POLL_SECONDS,
    progress: progress && { step: progress.step, message: progressLine(progress.last) },
  };
}

function shownTranscript(whole: string | undefined): { transcript?: string; truncated: boolean } {
  const truncated = whole !== undefined && whole.length > TRANSCRIPT_CHARS;
  return {
    truncated,
    transcript: truncated ? `${whole.slice(0, TRANSCRIPT_CHARS)}\n[cut off; it has ${whole.length} characters]` : whole,
  };
}

const notes = (warnings: string[]): string => warnings.map((warning) => `NOTE: ${warning}`).join('\n');

function searchLines({
  searches_by_provider,
  models_with_search,
  models_total,
  citations,
}: z.output<typeof searchShape>) {
  const sources = citations.map(({ title, url }) => `- ${title} ${url}`);
  return (
    Object.keys(searches_by_provider).length > 0 &&
    [`Web search: on for ${models_with_search} of ${models_total} models`, ...sources].join('\n')
  );
}

const debate = tool({
  name: 'e3d_debate',
  title: 'Debate a question',
  description:
    'Several models answer a question, and the verdict comes back with its dissent named. For contestable decisions, not for lookups. It takes seconds to minutes; if your calls time out sooner, use e3d_debate_start. If this call breaks off, repeat it unchanged to get the same debate at no further cost.',
  effect: 'spends',
  input: askShape,
  output: verdictShape,
  async run(input, { context, progress, cancelled, gone }) {
    const { debate_id, outcome, reason, result } = await holdDebate(context, askOf(input), {
      onStarted: (id) => progress(`Debate ${id} has started`),
      onProgress: (step) => progress(progressLine(step)),
      ...{ cancelled, gone },
    });
    if (outcome !== 'ok' || !result) {
      const ending = outcome === 'cancelled' ? 'was cancelled' : `failed: ${reason?.replace(/\.$/, '')}`;
      throw new UserError(`Debate ${debate_id} ${ending}. ${result?.summary.consensus_note ?? ''}`);
    }
    const { summary } = result;
    const shown = shownTranscript(input.include_transcript ? transcriptOf(context, debate_id) : undefined);
    return { ...summary, budget: shownBudget(context, summary.budget), ...shown };
  },
  text: (verdict) =>
    paragraphs(
      notes(verdict.warnings),
      verdictText(verdict),
      verdict.positions.map(({ provider, text }) => `- ${provider}: ${text}`).join('\n'),
      searchLines(verdict.web_search),
      `${verdict.debate_id}: ${count(verdict.usage.model_calls, 'call')} to ${verdict.models.map(({ provider, model }) => (model ? `${provider} (${model})` : provider)).join(', ')}.`,
      verdict.transcript,
    ),
});

const start = tool({
  name: 'e3d_debate_start',
  title: 'Start a debate',
  description:
    'Starts the same debate as e3d_debate, or queues it, and returns its id at once. It goes on even if this connection or this server ends. Follow it with e3d_debate_status, and read it with e3d_debate_result.',
  effect: 'spends',
  input: askShape,
  output: statusShape.pick({ debate_id: true, status: true, poll_after_sec: true }),
  run: async (input, { context }) => statusOf(await queueDebate(context, askOf(input))),
});

const status = tool({
  name: 'e3d_debate_status',
  title: "Check a debate's progress",
  description: 'Says whether a debate is queued, running, done or failed, and when to ask again.',
  effect: 'reads',
  input: { debate_id },
  output: statusShape,
  run: async ({ debate_id }, { context }) => statusOf(await debateState(context, debate_id)),
});

const result = tool({
  name: 'e3d_debate_result',
  title: "Read a debate's result",
  description:
    "Returns the answer, the consensus, the dissent and each model's position. A debate that failed has no answer, but keeps the positions of its finished rounds.",
  effect: 'reads',
  input: { debate_id, include_transcript },
  output: statusShape.extend({
    final_answer: maybeText,
    consensus: consensusShape.nullable(),
    dissent: maybeText,
    positions: z.array(z.object({ provider: text, model: maybeText, position: text })),
    providers: texts,
    rounds: amount,
    warnings: texts,
    usage: usageShape.nullable(),
    credits_charged: maybeAmount,
    truncated: z.boolean(),
    source: text,
    web_search: searchShape.optional(),
    transcript: text.optional(),
  }),
  async run({ debate_id, include_transcript }, { context }) {
    const state = await debateState(context, debate_id);
    const summary = state.result?.summary;
    const modelOf = (seat: string) => summary?.models.find(({ provider }) => provider === seat)?.model ?? null;
    return {
      ...statusOf(state),
      final_answer: summary?.final_answer || null,
      consensus: summary?.consensus ?? null,
      dissent: summary?.dissent.summary ?? null,
      positions:
        summary?.positions.map(({ provider, text }) => ({ provider, model: modelOf(provider), position: text })) ?? [],
      providers: summary?.providers ?? [],
      rounds: summary?.rounds_ran ?? 0,
      warnings: summary?.warnings ?? [],
      usage: summary?.usage ?? null,
      credits_charged: null,
      source: 'local',
      web_search: summary?.web_search,
      ...shownTranscript(include_transcript ? transcriptOf(context, debate_id) : undefined),
    };
  },
  text: ({ debate_id, status, reason, outcome, final_answer, consensus, dissent, ...rest }) =>
    paragraphs(
      notes(rest.warnings),
      final_answer && consensus
        ? verdictText({ final_answer, consensus, dissent: { present: null, summary: dissent ?? '' } })
        : status === 'failed'
          ? `Debate ${debate_id} has no answer: ${reason ?? outcome}`
          : `Debate ${debate_id} is ${status}. Ask again in ${POLL_SECONDS} s.`,
      rest.positions.map(({ provider, position }) => `- ${provider}: ${position}`).join('\n'),
      rest.web_search && searchLines(rest.web_search),
      rest.transcript,
    ),
});

const cancel = tool({
  name: 'e3d_debate_cancel',
  title: 'Cancel a debate',
  description: 'Stops a queued or running debate. Its finished rounds are kept.',
  effect: 'stops',
  input: { debate_id },
  output: statusShape,
  run: async ({ debate_id }, { context }) => statusOf(await cancelDebate(context, debate_id)),
});

export const debateTools = { debate, start, status, result, cancel };
