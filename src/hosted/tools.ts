import * as z from 'zod';
import { holdPaidDebate, panelOfCustomer, quoteDebate, startPaidDebate } from '../app/hosted-debates.ts';
import { findDebate } from '../app/hosted-reports.ts';
import type { Customer, CustomerContext } from '../app/hosted-service.ts';
import { allowedSeats } from '../app/hosted-terms.ts';
import { budget } from '../app/usage.ts';
import { verdictText } from '../core/debate/result.ts';
import { UserError } from '../core/errors.ts';
import { adviceOn, NEXT_STEPS } from '../core/hosted/advice.ts';
import { Denied, errorObject } from '../core/hosted/errors.ts';
import { hostedSettings, servesAgents } from '../core/hosted/settings.ts';
import { progressLine } from '../core/mcp/progress.ts';
import { parseProviderSpec } from '../core/provider-spec.ts';
import type { Env } from '../core/setting.ts';
import { paragraphs } from '../core/text.ts';
import { amount, type Call, maybeAmount, maybeText, type Tool, text, texts, tool } from '../mcp/tool.ts';
import { askOf, askShape, debateTools } from '../mcp/tools/debates.ts';
import { infoTools } from '../mcp/tools/info.ts';
import { budgetShape, shownBudget, usageShape, verdictShape } from '../mcp/tools/shapes.ts';
import { denialFor } from './alerts.ts';
import { resultOf, statusOf, usageOf, warningsOf } from './views.ts';

const contextOf = ({ context }: Call): CustomerContext => context as CustomerContext;

const panel = z
  .object({
    ...{ source: text, requested: texts, used: texts, dropped: texts },
    ...{ families: z.record(text, text), synthesizer: text, required: texts.optional() },
  })
  .optional();
/** Dollars are what the operator pays. */
const usage = usageShape.omit({ usd: true, unknown_price_calls: true });
const ownBudget = budgetShape.omit({ usd_today: true, unknown_price_calls_today: true });
const cost = z.object({ quote_credits: maybeAmount, charged_credits: maybeAmount });

const errorShape = z.object({
  error: z.object({
    ...{ code: text, message: text, retryable: z.boolean() },
    ...{ retry_after_seconds: amount.optional(), remediation: text, docs_url: maybeText },
  }),
});

const budgetOf = (context: CustomerContext, given = budget(context)) => ({
  ...shownBudget(context, given),
  principal: context.customer.account,
});

const keyShape = {
  idempotency_key: z
    .string()
    .regex(/^[\w.:-]{8,128}$/, 'expected 8 to 128 letters, digits or any of ._:-')
    .optional()
    .describe(
      'Your own name for this request. Repeating the call with it returns the first result, and charges nothing.',
    ),
  quote_id: z.guid().optional().describe('From e3d_quote on the same arguments. It needs an idempotency_key.'),
};

const paidShape = verdictShape.extend({
  ...{ panel, usage, budget: ownBudget },
  billing: cost.extend({ status: z.enum(['charged', 'released', 'written_off', 'pending']) }),
});

/** A result that the service replays has only what that stores. */
const agentShape = paidShape.partial().extend({
  ...paidShape.pick({
    debate_id: true,
    final_answer: true,
    consensus: true,
    dissent: true,
    warnings: true,
    billing: true,
  }).shape,
  positions: z.array(verdictShape.shape.positions.element.partial({ first: true, changed: true, why_changed: true })),
  dissent_items: texts,
  cost,
  recommended_next_step: z.enum(NEXT_STEPS),
  schema_version: amount,
  notice: text,
  replayed: z.boolean(),
});

type DebateInput = z.output<z.ZodObject<typeof askShape & typeof keyShape>>;

async function runDebate(input: DebateInput, call: Call) {
  const [context, { progress, cancelled, gone }] = [contextOf(call), call];
  const ask = {
    ...askOf(input),
    key: input.idempotency_key,
    quoteId: input.quote_id,
    withTranscript: input.include_transcript,
  };
  const report = await holdPaidDebate(context, ask, {
    onStarted: (id) => progress(`Debate ${id} has started`),
    onProgress: (step) => progress(progressLine({ ...step, detail: undefined })),
    ...{ cancelled, gone },
  });
  const { summary, debate, billing, replayed } = report;
  const stored = resultOf(report);
  const dissent = stored.dissent?.trim() || 'none';
  const verdict = summary ?? {
    ...stored,
    consensus: stored.consensus ?? 'unknown',
    dissent: { present: dissent === 'not reported' ? null : dissent !== 'none', summary: dissent },
    positions: stored.positions.map(({ provider, position }) => ({ provider, text: position })),
    rounds_ran: stored.rounds,
  };
  return {
    ...{ ...verdict, ...adviceOn(verdict.consensus, verdict.dissent), billing, replayed },
    panel: report.panel,
    cost: billing,
    usage: usageOf(report) ?? undefined,
    warnings: warningsOf(report),
    budget: budgetOf(context, summary?.budget),
    transcript: input.include_transcript ? (debate.transcript ?? undefined) : undefined,
  };
}

function debateText(verdict: z.output<typeof agentShape>): string {
  const { status, charged_credits: charged, quote_credits: quoted } = verdict.billing;
  const charge =
    charged === null
      ? `Charge: ${status}.`
      : `Charged ${charged}${quoted === null ? '' : ` of at most ${quoted}`} credits.`;
  return paragraphs(
    verdict.models ? debateTools.debate.text?.(verdict)?.trimEnd() : verdictText(verdict),
    verdict.replayed ? `This repeats an earlier result at no further cost. ${charge}` : charge,
    verdict.notice && `Recommended next step: ${verdict.recommended_next_step}. ${verdict.notice}`,
  );
}

/** An ordinary tool, with parts of it replaced. */
function adapted<Input>(
  base: Tool,
  parts: Partial<Omit<Tool, 'run' | 'text'>> & { run(input: Input, call: Call): unknown; text?(output: never): string },
): Tool {
  return { ...base, ...parts } as Tool;
}

const { debate, start, status, result } = debateTools;

const plainDebate = adapted(debate, { output: paidShape, run: runDebate, text: debateText });

const agentDebate = adapted(plainDebate, {
  description: `${debate.description} Give an idempotency_key, so that no retry can be charged twice, and a quote_id to fix the most that it may cost.`,
  input: debate.input.extend(keyShape),
  output: agentShape,
  run: runDebate,
});

const { include_transcript: _, ...quotedShape } = askShape;

const quote = tool({
  name: 'e3d_quote',
  title: 'Quote a debate',
  description:
    'Says the most that e3d_debate with the same arguments can be charged. It is charged what it uses, and never more.',
  effect: 'reads',
  input: quotedShape,
  output: z.object({
    ...{ quote_id: text, max_credits: amount, expires_at: text, ttl_seconds: amount },
    schema_version: z.union([text, amount]),
    search_enabled: z.boolean(),
    key_limits: z.record(text, z.unknown()).nullable(),
  }),
  run: (input, call) => quoteDebate(contextOf(call), askOf({ ...input, include_transcript: false })),
});

const asyncTools = [
  adapted(start, {
    description: `${start.description} Rounds and words over the server's limits are lowered to them.`,
    run: async (input: DebateInput, call) => statusOf(await startPaidDebate(contextOf(call), askOf(input), call)),
  }),
  adapted(status, {
    run: async ({ debate_id }: { debate_id: string }, call) => statusOf(await findDebate(contextOf(call), debate_id)),
  }),
  adapted(result, {
    description: "FREE. Returns the answer, the consensus, the dissent, each model's position and the charge.",
    output: result.output.extend({ panel, usage: usage.nullable() }),
    run: async (input: { debate_id: string; include_transcript: boolean }, call) =>
      resultOf(await findDebate(contextOf(call), input.debate_id, input.include_transcript)),
  }),
];

const providers = adapted(infoTools.providers, {
  async run(input: object, call) {
    const context = contextOf(call);
    const [all, seats] = await Promise.all([
      infoTools.providers.run(input, call) as Promise<{ providers: { name: string; searches: boolean }[] }>,
      panelOfCustomer(context).then(
        ({ used }) => used,
        (error) => new Denied(denialFor(error)),
      ),
    ]);
    const nameOf = (seat: string): string | undefined => parseProviderSpec(seat)?.name;
    const offered = allowedSeats(context).map(nameOf);
    const default_voices = seats instanceof Denied ? [] : seats;
    return {
      providers: all.providers.filter(({ name }) => offered.length === 0 || offered.includes(name)),
      default_voices,
      problem: seats instanceof Denied ? seats.message : null,
      web_search: default_voices.filter((seat) => all.providers.find(({ name }) => name === nameOf(seat))?.searches),
    };
  },
});

const usageTool = adapted(infoTools.usage, {
  description: "FREE. Returns this account's model calls and tokens in the UTC day, and what the server's caps leave.",
  output: ownBudget.extend({
    billing: z.object({ hook: z.boolean(), healthy: z.boolean(), outbox: z.object({ pending: amount, dead: amount }) }),
  }),
  run(_: object, call) {
    const { host } = contextOf(call);
    return { ...budgetOf(contextOf(call)), billing: { hook: true, healthy: !host.trouble, outbox: host.outbox } };
  },
});

/** Every failure gets a code from the catalogue. For agents it comes as data too. */
function coded(base: Tool, env: Env): Tool {
  const docs = hostedSettings.docsUrl.read(env);
  const failure: Tool['failure'] = {
    shape: errorShape,
    of(thrown) {
      // Only the check of the input throws another error.
      const message =
        thrown instanceof UserError ? thrown.message.replace(/ Correct it and try again\.$/, '') : undefined;
      const denied =
        thrown instanceof Denied
          ? thrown
          : new Denied(message ? { code: 'invalid_request', message } : denialFor(thrown));
      const error = { ...errorObject(denied.denial), docs_url: docs ? `${docs}#${denied.denial.code}` : null };
      return { text: denied.message, data: { error } };
    },
  };
  return {
    ...base,
    failure: servesAgents(env) ? failure : undefined,
    async run(input, call) {
      try {
        return await base.run(input, call);
      } catch (error) {
        const isUnheard = call.cancelled.aborted || call.gone.aborted;
        throw new Denied(isUnheard ? { code: 'in_progress' } : denialFor(error));
      }
    },
  };
}

let prepared: { always: Tool[]; withStore: Tool[] } | undefined;

/** The service can hide tools from a customer, and never add one. */
export function toolsFor(env: Env, { features, tools }: Customer): Tool[] {
  prepared ??= {
    always: [...(servesAgents(env) ? [quote, agentDebate] : [plainDebate]), providers, usageTool].map((base) =>
      coded(base, env),
    ),
    withStore: asyncTools.map((base) => coded(base, env)),
  };
  const stores = features.includes('finalize') && features.includes('fetch');
  return [...prepared.always, ...(stores ? prepared.withStore : [])].filter(
    ({ name }) => tools?.includes(name) ?? true,
  );
}
