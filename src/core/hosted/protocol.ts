import * as z from 'zod';
import type { Code } from './errors.ts';

export const DEBATE_ID = /^dbt_[0-9a-f]{24}$/;
/** What the service stores of a debate. */
export const STORED = { questionChars: 8000, transcriptBytes: 480 * 1024, bytes: 512 * 1024 };

const principal = z.string().regex(/^[\w.:-]{1,80}$/);
export const reservationId = z.string().regex(/^[!-~]{1,200}$/);
export const bySeat = z.record(z.string(), z.int().positive());
const credits = z.number().min(0);
const features = z.array(z.string()).nullish();
const instant = z.union([z.number(), z.string().refine((text) => !Number.isNaN(Date.parse(text)))]);
const ok = <Shape extends z.ZodRawShape>(shape: Shape) => z.object({ ok: z.literal(true), ...shape });

const storedDebate = z.object({
  debate_id: z.string(),
  status: z.enum(['queued', 'running', 'done', 'failed']),
  outcome: z.enum(['ok', 'error', 'timeout']).nullable().default(null),
  providers: z.array(z.string()).default([]),
  rounds: z.number().default(0),
  result: z
    .object({
      final_answer: z.string(),
      consensus: z.enum(['full', 'majority', 'split', 'unknown']).catch('unknown'),
      dissent: z.string().nullish(),
      positions: z.array(z.object({ provider: z.string(), model: z.string().nullish(), position: z.string() })),
    })
    .nullish(),
  usage: z
    .object({ calls: z.number(), est_input_tokens: z.number(), est_output_tokens: z.number() })
    .nullish()
    .catch(null),
  credits_charged: credits.nullish(),
  created_at: z.string(),
  finished_at: z.string().nullish(),
  truncated: z.boolean().default(false),
  transcript: z.string().nullish(),
});
export type StoredDebate = z.output<typeof storedDebate>;

const ACCOUNT: Code[] = ['suspended', 'unknown_principal', 'insufficient_credits', 'limit_reached', 'rate_limited'];
const PRICE: Code[] = [...ACCOUNT, 'key_cap_daily', 'key_cap_per_run', 'unknown_model_rate', 'quote_exceeds_limit'];
const QUOTE: Code[] = ['quote_not_found', 'quote_expired', 'quote_used', 'quote_mismatch', 'invalid_request'];

export interface CallRules {
  answer: z.ZodType;
  /** The codes that are passed on to the customer. Any other counts as a failure of the service. */
  refusals?: Code[];
  /** It ends a hold, and so gets longer to answer. */
  ends?: boolean;
  /** It carries a whole debate. */
  large?: boolean;
  /** The `X-E3D-<version>-Version` header that it sends too. */
  version?: string;
}

export const CALLS = {
  health: { answer: z.object({ status: z.literal('ok'), features }) },
  introspect: {
    answer: z.discriminatedUnion('active', [
      z.object({ active: z.literal(false) }),
      z.object({
        active: z.literal(true),
        principal,
        tools: z.array(z.string()).nullish(),
        limits: z
          .object({ rate_per_min: z.int().positive().nullish(), max_inflight: z.int().min(0).nullish() })
          .nullish(),
        expires_at: instant.nullish(),
        features,
      }),
    ]),
  },
  reserve: { answer: ok({ reservation_id: reservationId }), refusals: [...PRICE, ...QUOTE, 'conflict'] },
  settle: { answer: ok({ charged: credits.nullish() }), ends: true },
  release: { answer: ok({}), ends: true },
  finalize: { answer: ok({ stored: z.boolean(), charged: credits }), ends: true },
  fetch: { answer: ok({ debate: storedDebate }), refusals: ['not_found', 'rate_limited'], large: true },
  'authorize-run': { answer: ok({ principal, price_credits: credits, status: z.enum(['reserved', 'bound']) }) },
  'panel/v1/resolve': {
    answer: ok({
      source: z.enum(['account', 'default']),
      providers: z.array(z.object({ id: z.string().regex(/^[!-~]{1,200}$/), family: z.string() })).max(64),
    }),
    refusals: ACCOUNT,
    version: 'Panel',
  },
  'pricing/v1/quote': {
    answer: z.object({
      max_tokens: bySeat,
      answer_bytes: bySeat,
      max_credits: credits,
      search: z.object({ max_searches: z.int().min(0).optional() }).nullish(),
    }),
    refusals: [...PRICE, ...QUOTE],
    version: 'Pricing',
  },
  'usage/v1/report': { answer: ok({}), version: 'Usage' },
  'agent/v1/quote': {
    answer: z.object({
      quote: z.object({
        quote_id: z.guid(),
        max_credits: credits,
        expires_at: z.string(),
        ttl_seconds: z.number(),
        schema_version: z.union([z.string(), z.number()]),
      }),
      key_limits: z.record(z.string(), z.unknown()).nullish(),
    }),
    refusals: [...PRICE, 'invalid_request'],
    version: 'Agent',
  },
  'agent/v1/begin': {
    answer: z.discriminatedUnion('status', [
      z.object({ status: z.literal('new'), request_id: z.guid(), max_credits: credits.nullish() }),
      z.object({ status: z.literal('replayed'), debate: storedDebate, max_credits: credits.nullish() }),
    ]),
    refusals: [...PRICE, ...QUOTE, 'idempotency_conflict', 'in_progress'],
    large: true,
    version: 'Agent',
  },
} satisfies Record<string, CallRules>;

export type CallName = keyof typeof CALLS;
export type AnswerTo<Name extends CallName> = z.output<(typeof CALLS)[Name]['answer']>;
export type Identity = Extract<AnswerTo<'introspect'>, { active: true }>;

export const refusalShape = z.object({
  ok: z.literal(false),
  code: z.string().regex(/^\w{1,40}$/),
  message: z.string().nullish(),
  retry_after_seconds: z.number().min(0).nullish(),
});

/** An instant is ISO 8601, or seconds since 1970. */
export const millisecondsOf = (at: string | number): number => (typeof at === 'number' ? at * 1000 : Date.parse(at));
