import * as z from 'zod';
import { dashboardSettings } from './dashboard/settings.ts';
import { discoverySettings } from './discovery/settings.ts';
import { fleetSettings } from './fleet/settings.ts';
import { forgeSettings } from './forge/settings.ts';
import { hostsSettings } from './hosts/settings.ts';
import { mcpSettings } from './mcp/settings.ts';
import { operationsSettings } from './operations/settings.ts';
import { optionalText, positiveWhole, type Setting, seconds, setting, wholeNumber } from './setting.ts';

export const engineSettings = {
  home: setting(
    'E3D_PILOT_HOME',
    optionalText,
    'Folder for the engine, jobs, worktrees and the signing key. Default: `~/.e3d-pilot`.',
  ),
  cache: setting(
    'E3D_PILOT_CACHE_DIR',
    optionalText,
    'Folder for the programs that we install. Default: `e3d-pilot` under `$XDG_CACHE_HOME` or `~/.cache`.',
  ),
  temporalBin: setting('E3D_PILOT_TEMPORAL_BIN', optionalText, 'The `temporal` program to run as the embedded server.'),
  temporalReleases: setting(
    'E3D_PILOT_TEMPORAL_RELEASES',
    z.url().default('https://github.com/temporalio/cli/releases/download'),
    "Where Temporal's release archives and checksums are downloaded from.",
  ),
  signingKeyFile: setting(
    'E3D_PILOT_SIGNING_KEY_FILE',
    optionalText,
    'File with the key that signs payloads and approvals, at least 32 characters. Default: made once in the home folder.',
  ),
  idleSeconds: setting(
    'E3D_PILOT_IDLE_SECONDS',
    seconds.default(900),
    'The engine stops itself after this long with no job. 0 keeps it running.',
  ),
  address: setting(
    'TEMPORAL_ADDRESS',
    optionalText,
    '`host:port` of an external Temporal, used instead of the embedded server.',
  ),
  namespace: setting('TEMPORAL_NAMESPACE', z.string().default('default'), 'Namespace on the external Temporal.'),
  apiKey: setting('TEMPORAL_API_KEY', optionalText, 'API key for the external Temporal. It turns TLS on.'),
  tls: setting(
    'TEMPORAL_TLS',
    z.stringbool().optional(),
    'Whether to use TLS. Default: on when a key or certificate is set.',
  ),
  tlsCa: setting('TEMPORAL_TLS_SERVER_CA_CERT_PATH', optionalText, "File with the server's CA certificate."),
  tlsCert: setting('TEMPORAL_TLS_CLIENT_CERT_PATH', optionalText, 'File with the client certificate, for mutual TLS.'),
  tlsKey: setting('TEMPORAL_TLS_CLIENT_KEY_PATH', optionalText, 'File with the client key, for mutual TLS.'),
  tlsServerName: setting('TEMPORAL_TLS_SERVER_NAME', optionalText, "The name to expect in the server's certificate."),
};

export const callSettings = {
  dryRun: setting(
    'E3D_PILOT_DRY_RUN',
    z.stringbool().default(false),
    'Spends nothing: a debate prints its plan, and every other job that could call a model is refused.',
  ),
  maxTurns: setting(
    'E3D_PILOT_MAX_TURNS',
    positiveWhole.default(150),
    'Most turns that an agent may take in one call.',
  ),
  silence: setting(
    'E3D_PILOT_SILENCE_TIMEOUT',
    seconds.positive().optional(),
    "Seconds that a provider's program may print nothing on standard output.",
  ),
  retries: setting(
    'E3D_DEBATE_PROVIDER_RETRIES',
    wholeNumber.max(10).default(2),
    'Retries of any model call after a transient fault.',
  ),
  retryDelay: setting(
    'E3D_DEBATE_PROVIDER_RETRY_DELAY',
    seconds.default(4),
    'Seconds before a retry, multiplied by its number.',
  ),
  noTextRetries: setting(
    'E3D_DEBATE_NO_TEXT_RETRIES',
    wholeNumber.max(10).default(1),
    'Retries of any model call after an empty answer.',
  ),
  timeout: setting(
    'E3D_PILOT_CALL_TIMEOUT',
    seconds.positive().default(900),
    "Seconds that a call may take, unless it edits code or the provider's own `_TIMEOUT` is set.",
  ),
  executeTimeout: setting(
    'E3D_PILOT_EXECUTE_TIMEOUT',
    seconds.positive().default(3600),
    'Seconds that a call which edits code may take.',
  ),
};

export const debateSettings = {
  providers: setting(
    'E3D_DEBATE_PROVIDERS',
    optionalText,
    'The seats of a debate with no `--providers`. Default: chosen from what is logged in or configured.',
  ),
  synthesisFallback: setting(
    'E3D_DEBATE_SYNTH_FALLBACK',
    z.string().default('auto'),
    'Who takes over from a failed synthesizer: `auto` (up to two other seats), `off`, or a list of providers.',
  ),
  decisionLog: setting(
    'E3D_DEBATE_DECISION_LOG',
    optionalText,
    "File to which each debate's decision log is appended as one line.",
  ),
};

export const pipelineSettings = {
  actor: setting(
    'E3D_PILOT_ACTOR',
    optionalText,
    "Who decisions are recorded under. Default: git's `user.email`, then `$USER`.",
  ),
  negotiateRounds: setting(
    'NEGOTIATE_MAX_ROUNDS',
    positiveWhole.max(20).default(4),
    'Rounds in which reviewers may ask for a revised spec.',
  ),
  maxPhases: setting(
    'E3D_PILOT_CODE_MAX_PHASES',
    positiveWhole.max(100).default(8),
    'Most phases that a spec may have.',
  ),
  commandTimeout: setting(
    'E3D_PILOT_COMMAND_TIMEOUT',
    seconds.positive().default(1800),
    'Seconds that a setup command, verify command or git hook may take.',
  ),
  sandbox: setting(
    'E3D_PILOT_SANDBOX',
    z.enum(['auto', 'on', 'off']).default('auto'),
    "Whether agents' code runs in the OS sandbox. `auto` runs it unconfined, and says so, where there is none; `on` refuses.",
  ),
  sandboxWritable: setting(
    'E3D_PILOT_SANDBOX_WRITABLE',
    optionalText,
    'More folders that sandboxed code may write to, separated by `:`.',
  ),
  bwrapBin: setting('E3D_PILOT_BWRAP_BIN', optionalText, 'The bubblewrap program to use as the sandbox.'),
};

const dollars = z.coerce.number().min(0);

export const spendSettings = {
  dailyCalls: setting(
    'E3D_PILOT_DAILY_CALLS',
    wholeNumber.optional(),
    'Most model calls in a UTC day, across all jobs.',
  ),
  dailyTokens: setting('E3D_PILOT_DAILY_TOKENS', wholeNumber.optional(), 'Most tokens in a UTC day, across all jobs.'),
  dailyUsd: setting('E3D_PILOT_DAILY_USD', dollars.optional(), 'Most dollars in a UTC day, across all jobs.'),
  runCalls: setting('E3D_PILOT_RUN_CALLS', wholeNumber.optional(), 'Most model calls in one job.'),
  runTokens: setting('E3D_PILOT_RUN_TOKENS', wholeNumber.optional(), 'Most tokens in one job.'),
  runUsd: setting('E3D_PILOT_RUN_USD', dollars.optional(), 'Most dollars in one job.'),
  scheduled: setting(
    'E3D_PILOT_SCHEDULED',
    z.stringbool().default(false),
    'Marks jobs as started by a scheduler such as cron: they get a daily cap, and never run code unconfined unless the sandbox is `off`.',
  ),
  scheduledUsd: setting(
    'E3D_PILOT_SCHEDULED_DAILY_USD',
    dollars.default(25),
    'The daily dollar cap of scheduled jobs when `E3D_PILOT_DAILY_USD` is unset.',
  ),
  unknownUsd: setting(
    'E3D_PILOT_UNKNOWN_CALL_USD',
    dollars.positive().default(1),
    'What a call of unknown price counts as against a dollar cap.',
  ),
  concurrency: setting('E3D_PILOT_CONCURRENCY', positiveWhole.default(16), 'Most calls at once to each provider.'),
  quotaWait: setting(
    'E3D_PILOT_QUOTA_WAIT',
    seconds.default(86_400),
    "Most seconds that a call waits for a provider's quota to reset.",
  ),
  debateQuotaWait: setting(
    'E3D_DEBATE_QUOTA_WAIT',
    seconds.default(600),
    'The same in a debate, where a seat that would wait longer is reported lost.',
  ),
  quotaPoll: setting(
    'E3D_PILOT_QUOTA_POLL',
    seconds.positive().default(900),
    'Seconds to wait when a provider is out of quota and states no reset time.',
  ),
};

export const autopilotSettings = {
  attempts: setting('E3D_AUTOPILOT_ATTEMPTS', positiveWhole.max(10).default(3), 'How often a task may fail.'),
  spawns: setting(
    'E3D_AUTOPILOT_MAX_SPAWNS',
    positiveWhole.optional(),
    'Most agent calls in a run, across resumes. Default: 64, or 8 for each task if that is more.',
  ),
  replans: setting(
    'E3D_AUTOPILOT_REPLANS',
    wholeNumber.max(10).optional(),
    'How often the supervisor may plan the rest again. Default: 2, or 0 with `--plan`.',
  ),
  extraFiles: setting(
    'E3D_AUTOPILOT_EXTRA_FILES',
    wholeNumber.default(3),
    'How many free, unprotected files a coder may change beyond its reservation.',
  ),
  briefChars: setting(
    'E3D_AUTOPILOT_BRIEF_CHARS',
    positiveWhole.min(100).default(2000),
    "Length of the scouts' combined brief.",
  ),
};

/** An unattended run's defaults for the limits on each call. */
export const AUTOPILOT_BREAKERS = {
  [callSettings.maxTurns.name]: '30',
  [callSettings.silence.name]: '300',
  [callSettings.timeout.name]: '600',
  [callSettings.executeTimeout.name]: '600',
};

export const SETTING_GROUPS: Record<string, Record<string, Setting>> = {
  Engine: engineSettings,
  'Model calls': callSettings,
  Spend: spendSettings,
  Debates: debateSettings,
  Discovery: discoverySettings,
  Implementations: pipelineSettings,
  'Forges and notices': forgeSettings,
  Autopilot: autopilotSettings,
  Fleets: fleetSettings,
  'Schedules and housekeeping': operationsSettings,
  'Many machines': hostsSettings,
  Dashboard: dashboardSettings,
  MCP: mcpSettings,
};
