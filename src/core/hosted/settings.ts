import * as z from 'zod';
import { LIMITS } from '../limits.ts';
import { providerList } from '../provider-spec.ts';
import { type Env, optionalText, positiveWhole, seconds, setting, wholeNumber } from '../setting.ts';

const span = seconds.positive();

const customerLimits = z
  .string()
  .regex(/^(?:\s*\w+=\d+\s*(?:,|$))+$/, 'expected a list such as rounds=2,max_words=300,providers=3')
  .transform((text): unknown => Object.fromEntries(providerList(text).map((part) => part.split('='))))
  .pipe(
    z.strictObject({
      rounds: positiveWhole.max(LIMITS.rounds).optional(),
      max_words: positiveWhole.min(20).optional(),
      providers: positiveWhole.min(2).max(LIMITS.seats).optional(),
    }),
  );

export const hostedSettings = {
  url: setting(
    'E3D_MCP_AUTH_URL',
    z.url({ protocol: /^https?$/ }).optional(),
    'The billing service, which turns hosting on. It must be HTTPS unless it is on loopback.',
  ),
  token: setting('E3D_MCP_AUTH_SERVICE_TOKEN', optionalText, "This server's token for it, of 24 characters or more."),
  tokenFile: setting('E3D_MCP_AUTH_SERVICE_TOKEN_FILE', optionalText, 'A file with that token, read for each call.'),
  timeout: setting('E3D_MCP_AUTH_TIMEOUT_SEC', span.default(3), 'Seconds that the service may take to answer.'),
  settleTimeout: setting('E3D_MCP_SETTLE_TIMEOUT_SEC', span.default(10), 'The same for settle, finalize and release.'),
  cache: setting(
    'E3D_MCP_AUTH_CACHE_SEC',
    seconds.default(30),
    "Seconds for which a customer's key is taken as active. An inactive one is remembered for 5 at most.",
  ),
  health: setting('E3D_MCP_AUTH_HEALTH_SEC', span.default(15), "Seconds between checks of the service's health."),
  customerLimits: setting(
    'E3D_MCP_CUSTOMER_LIMITS',
    customerLimits.optional(),
    "The most that a customer may ask for, as in `rounds=2,max_words=300,providers=3`. Default: the server's own caps.",
  ),
  panel: setting('E3D_MCP_PANEL', z.stringbool().default(false), "Asks the service for each account's panel."),
  pricing: setting(
    'E3D_MCP_PRICING',
    z.literal('per_token').optional(),
    'Set to `per_token` to quote each debate, and report the tokens of each call.',
  ),
  agent: setting(
    'E3D_MCP_AGENT',
    z.stringbool().optional(),
    'Offers `e3d_quote`, idempotency keys and structured errors. Default: on exactly when pricing is per token.',
  ),
  docsUrl: setting(
    'E3D_MCP_DOCS_URL',
    z.url().optional(),
    "Your page on the error codes. An error's `docs_url` is this with `#<code>`, or else null.",
  ),
  runTimeout: setting(
    'E3D_MCP_RUN_TIMEOUT_SEC',
    span.default(900),
    'Seconds that a started or web debate may wait for its turn, and again that it may then take.',
  ),
  runsTtl: setting('E3D_MCP_RUNS_TTL_SEC', span.default(86_400), 'Seconds for which a settled debate is kept here.'),
  runsPerAccount: setting(
    'E3D_MCP_RUNS_MAX_PER_ACCOUNT',
    positiveWhole.default(500),
    'Most debates that are kept here for one account.',
  ),
  runsBytes: setting(
    'E3D_MCP_RUNS_MAX_BYTES',
    positiveWhole.default(2 ** 30),
    'Most bytes that kept debates may fill.',
  ),
  outboxRetry: setting(
    'E3D_MCP_OUTBOX_RETRY_SEC',
    span.max(900).default(30),
    'Seconds before an undelivered settlement is sent again. It doubles each time, up to 15 minutes.',
  ),
  outboxAge: setting(
    'E3D_MCP_OUTBOX_MAX_AGE_SEC',
    span.default(604_800),
    'Seconds after which an undelivered settlement is dead, and waits for the operator.',
  ),
  outboxPending: setting(
    'E3D_MCP_OUTBOX_MAX_PENDING',
    positiveWhole.default(1000),
    'So many undelivered settlements stop new debates.',
  ),
  outboxDead: setting('E3D_MCP_OUTBOX_MAX_DEAD', positiveWhole.default(1), 'So many dead ones stop new debates.'),
  runPort: setting('E3D_MCP_RUN_PORT', wholeNumber.max(65_535).optional(), 'The loopback port of the run listener.'),
  runToken: setting('E3D_MCP_RUN_TOKEN', optionalText, "The listener's bearer token, of 32 characters or more."),
  runAuthFails: setting(
    'E3D_MCP_RUN_AUTH_FAILS_PER_MIN',
    positiveWhole.default(10),
    'So many failed authentications in a minute lock the listener for the rest of it.',
  ),
};

export const isPerToken = (env: Env): boolean => hostedSettings.pricing.read(env) !== undefined;

export const servesAgents = (env: Env): boolean => hostedSettings.agent.read(env) ?? isPerToken(env);
