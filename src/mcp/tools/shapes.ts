import * as z from 'zod';
import type { CallerContext } from '../../app/caller.ts';
import type { Budget } from '../../app/usage.ts';
import { amount, maybeAmount, maybeText, text, texts, words } from '../tool.ts';

const flag = z.boolean();

export const idea_id = words(100);
export const run_id = words(200);

export const budgetShape = z.object({
  principal: text,
  day: text,
  resets_at: text,
  state_file: maybeText,
  calls_today: amount,
  calls_limit: maybeAmount,
  remaining_calls: maybeAmount,
  est_tokens_today: amount,
  est_tokens_limit: maybeAmount,
  remaining_est_tokens: maybeAmount,
  searches_today: amount,
  searches_limit: maybeAmount,
  remaining_searches: maybeAmount,
  usd_today: amount,
  unknown_price_calls_today: amount,
  usd_limit: maybeAmount,
  remaining_usd: maybeAmount,
});

/** The server's disk and the operator's own purse are no business of a remote caller's. */
export const shownBudget = ({ visitor }: CallerContext, budget: Budget): z.input<typeof budgetShape> =>
  visitor.remote ? { ...budget, state_file: null, usd_limit: null, remaining_usd: null } : budget;

export const consensusShape = z.enum(['full', 'majority', 'split', 'unknown']);

export const usageShape = z.object({
  model_calls: amount,
  est_input_tokens: amount,
  est_output_tokens: amount,
  searches: amount,
  estimate: flag,
  usd: amount,
  unknown_price_calls: amount,
});

export const searchShape = z.object({
  enabled: flag,
  requested: flag,
  models_with_search: amount,
  models_total: amount,
  searches_used: amount,
  searches_by_provider: z.record(text, amount),
  citations: z.array(z.object({ title: text, domain: text, url: text, excerpt: text, provider: text })),
  flags: z.object({
    instructions_ignored: flag,
    cap_exceeded: texts,
    unavailable: z.array(z.object({ provider: text, reason: text })),
    citations_dropped: amount,
  }),
});

export const verdictShape = z.object({
  debate_id: text,
  final_answer: text,
  consensus: consensusShape,
  consensus_note: text.optional(),
  dissent: z.object({ present: flag.nullable(), summary: text }),
  positions: z.array(z.object({ provider: text, text, first: text, changed: flag, why_changed: maybeText })),
  mode: text,
  providers: texts,
  rounds_requested: amount,
  rounds_ran: amount,
  selection: z.enum(['auto', 'pinned', 'explicit']),
  selection_note: text,
  synthesizer: text,
  synthesizer_fallback: z.object({ from: text, to: text, reason: text }).optional(),
  independent: flag,
  warnings: texts,
  families: z.record(text, text),
  models: z.array(z.object({ provider: text, model: maybeText, hint: maybeText, calls: amount })),
  usage: usageShape,
  budget: budgetShape,
  web_search: searchShape,
  seats_requested: amount,
  seats_answered: amount,
  seats_unavailable: z.array(z.object({ provider: text, round: amount, reason: text })),
  flags: z.object({ synthesizer_fallback: flag, seats_lost: flag, fewer_than_3_seats: flag }),
  transcript: text.optional(),
});

/** What a tool adds when the decision is one that it could not put to the person. */
export const handOverShape = { why: text.optional(), cli_command: text.optional() };
