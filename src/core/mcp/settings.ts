import * as z from 'zod';
import { LIMITS } from '../limits.ts';
import { optionalText, positiveWhole, seconds, setting, wholeNumber } from '../setting.ts';

const seats = positiveWhole.min(2).max(LIMITS.seats);

/** What each token may use over HTTP, where the operator pays, unless the settings say otherwise. */
export const REMOTE_DEFAULTS = { dailyCalls: 100, dailyTokens: 500_000, timeoutSeconds: 120 };
export const LOCAL_TIMEOUT_SECONDS = 900;

/** No provider or agent may have these. They are matched by name, so that local use loads nothing of hosting. */
export const BILLING_TOKENS = /^E3D_MCP_(?:AUTH_SERVICE|RUN)_TOKEN/;

export const mcpSettings = {
  providers: setting(
    'E3D_MCP_PROVIDERS',
    optionalText,
    "The seats of a debate that names none. Default: `E3D_DEBATE_PROVIDERS`, else the editor's own models and what is logged in or configured.",
  ),
  allowedProviders: setting(
    'E3D_MCP_ALLOWED_PROVIDERS',
    optionalText,
    'The only seats that a debate may have, each exactly as it is to be written. Default: any; over HTTP, the pinned ones and what is logged in or configured.',
  ),
  requiredProviders: setting(
    'E3D_MCP_REQUIRED_PROVIDERS',
    optionalText,
    'Over HTTP, the seats that every debate has, first and in this order. The first writes the synthesis.',
  ),
  autoVoices: setting('E3D_MCP_AUTO_VOICES', seats.default(3), 'Most seats that are chosen automatically.'),
  maxRounds: setting('E3D_MCP_MAX_ROUNDS', positiveWhole.max(LIMITS.rounds).default(3), 'Most rounds in a debate.'),
  maxProviders: setting('E3D_MCP_MAX_PROVIDERS', seats.default(4), 'Most seats in a debate.'),
  maxConcurrent: setting('E3D_MCP_MAX_CONCURRENT', positiveWhole.default(2), 'Most debates that run at once.'),
  maxQueued: setting('E3D_MCP_MAX_QUEUED', wholeNumber.default(16), 'Most debates that one caller may have waiting.'),
  queueWait: setting('E3D_MCP_QUEUE_WAIT_SEC', seconds.default(90), 'Seconds that `e3d_debate` waits for its turn.'),
  timeout: setting(
    'E3D_MCP_TIMEOUT_SEC',
    seconds.positive().optional(),
    `Seconds that a debate may take once it has its turn. Default: ${LOCAL_TIMEOUT_SECONDS}; over HTTP, ${REMOTE_DEFAULTS.timeoutSeconds}.`,
  ),
  samplingTimeout: setting(
    'E3D_MCP_SAMPLING_TIMEOUT_SEC',
    seconds.positive().default(150),
    "Seconds that the editor's own model may take to answer, and that an `e3d_debate` in which it has a seat may take in all.",
  ),
  dailyCalls: setting(
    'E3D_MCP_DAILY_CALLS',
    wholeNumber.optional(),
    `Most model calls for each caller in a UTC day. Default: no limit; over HTTP, ${REMOTE_DEFAULTS.dailyCalls}.`,
  ),
  dailyTokens: setting(
    'E3D_MCP_DAILY_EST_TOKENS',
    wholeNumber.optional(),
    `Most tokens for each caller in a UTC day. Default: no limit; over HTTP, ${REMOTE_DEFAULTS.dailyTokens}.`,
  ),
  repos: setting(
    'E3D_MCP_REPOS',
    optionalText,
    "Repositories that tools may use besides the editor's workspace folders, separated by `:`. With neither: the one that the server starts in.",
  ),
  allowApproval: setting(
    'E3D_MCP_ALLOW_APPROVAL',
    z.stringbool().default(false),
    "Lets the person approve an idea, or start autopilot, by answering the editor's own prompt.",
  ),
  actor: setting('E3D_MCP_ACTOR', optionalText, 'Who ledger entries are recorded under. Default: `mcp:<client>`.'),
  maxJobs: setting('E3D_MCP_MAX_JOBS', positiveWhole.default(2), 'Most repository jobs that run at once.'),
  jobTimeout: setting(
    'E3D_MCP_JOB_TIMEOUT_SEC',
    seconds.positive().default(3600),
    'Seconds that a repository job may take after a tool starts or resumes it.',
  ),
  maxPhases: setting('E3D_MCP_MAX_PHASES', positiveWhole.max(100).default(8), 'Most phases that a spec may have.'),
  planTtl: setting('E3D_MCP_PLAN_TTL_SEC', seconds.positive().default(1800), 'Seconds for which a plan token is good.'),
  phaseTokens: setting(
    'E3D_MCP_EST_TOKENS_PER_PHASE',
    positiveWhole.default(200_000),
    "Tokens of the caller's day that `e3d_pilot_execute` reserves for each phase.",
  ),
  authTokens: setting(
    'E3D_MCP_AUTH_TOKENS',
    optionalText,
    'Bearer tokens for `--http`, as `name:token`, separated by commas. Each name is a caller with its own caps.',
  ),
  ratePerMinute: setting(
    'E3D_MCP_RATE_PER_MIN',
    positiveWhole.default(120),
    'Most HTTP requests for each caller in a minute.',
  ),
  bodyBytes: setting('E3D_MCP_MAX_BODY_BYTES', positiveWhole.default(262_144), 'Largest HTTP request body.'),
  allowedHosts: setting(
    'E3D_MCP_ALLOWED_HOSTS',
    optionalText,
    'Host names under which `--http` may be reached, separated by commas. Default: loopback names on a loopback bind, else any.',
  ),
  allowedOrigins: setting(
    'E3D_MCP_ALLOWED_ORIGINS',
    optionalText,
    "Values of the `Origin` header that `--http` accepts, separated by commas. Default: only a loopback server's own.",
  ),
};
