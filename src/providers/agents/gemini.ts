import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { CallError } from '../../core/errors.ts';
import type { Thinking } from '../../core/provider-spec.ts';
import { positiveWhole, setting } from '../../core/setting.ts';
import { tokensIn } from '../../core/text.ts';
import { classifyFailure, cutShort } from '../failures.ts';
import { toolsNamed } from '../tools.ts';
import type { CliCall, Stream } from './description.ts';
import {
  BILLED_VARIABLES,
  GEMINI_KEY,
  geminiLogin,
  geminiRefusal,
  PERSONAL_LOGIN,
  usesLocalKey,
} from './gemini-checks.ts';
import { cliProvider } from './runner.ts';
import { isPlainFile } from './state.ts';
import { inclusiveCounts, totalUsage } from './usage.ts';

interface GeminiEvent {
  type: string;
  role?: string;
  content?: string;
  model?: string;
  tool_id?: string;
  tool_name?: string;
  parameters?: unknown;
  status?: string;
  severity?: string;
  message?: string;
  error?: { message?: string };
  stats?: { input_tokens: number; output_tokens: number; total_tokens: number; cached: number; models?: object };
}

const tokenLimit = setting(
  'GEMINI_TOKEN_LIMIT',
  positiveWhole.default(200_000),
  'Most tokens in a prompt to `gemini`, and in the whole of a text-only call. A call over the limit fails.',
);

const TOOLS = {
  read: 'read_file',
  grep: 'grep_search',
  find: 'glob',
  ls: 'list_directory',
  edit: 'replace',
  write: 'write_file',
  bash: 'run_shell_command',
};
// A policy, because the model can leave the CLI's own "plan" mode by itself.
const rule = (tool: string, decision: string, priority: number): string =>
  `[[rule]]\ntoolName = "${tool}"\ndecision = "${decision}"\npriority = ${priority}\n`;

const LEVELS: Partial<Record<Thinking, string>> = { off: 'minimal', xhigh: 'high', max: 'high' };
const TELEMETRY = 'telemetry.log';

function settingsOf({ env, thinking, state }: CliCall): object {
  const thinkingConfig = thinking && { thinkingLevel: (LEVELS[thinking] ?? thinking).toUpperCase() };
  return {
    security: {
      auth: { selectedType: usesLocalKey(env) ? 'gemini-api-key' : PERSONAL_LOGIN },
      environmentVariableRedaction: { enabled: true, blocked: [GEMINI_KEY] },
    },
    billing: { overageStrategy: 'never' },
    general: { maxAttempts: 1, enableAutoUpdate: false, enableAutoUpdateNotification: false },
    advanced: { ignoreLocalEnv: true, autoConfigureMemory: false },
    privacy: { usageStatisticsEnabled: false },
    // Our breaker does this without paying a model to judge.
    model: { disableLoopDetection: true },
    hooksConfig: { enabled: false },
    skills: { enabled: false },
    // This local file is the only place where the CLI says that a reply was cut short.
    telemetry: { enabled: true, target: 'local', outfile: join(state, TELEMETRY), logPrompts: false },
    modelConfigs: thinkingConfig && {
      customOverrides: [
        { match: { model: 'chat-base-3' }, modelConfig: { generateContentConfig: { thinkingConfig } } },
      ],
    },
  };
}

function requireWithinLimit(tokens: number, { env }: CliCall): void {
  const limit = tokenLimit.read(env);
  if (tokens > limit) throw new CallError('fatal', `${tokens} tokens are over ${tokenLimit.name} (${limit})`);
}

/** The CLI sends the file that "@path" names, and passes the escaping backslash on to the model. */
function withoutMentions(prompt: string): string {
  const escaped = prompt.replace(/(?<!\\)@(?=\S)/g, '\\@');
  return escaped === prompt
    ? prompt
    : `${escaped}\n(The backslash before each at sign above was added in transit. Ignore it.)\n`;
}

function wasCutShort({ state }: CliCall): boolean {
  const path = join(state, TELEMETRY);
  const reasons = (isPlainFile(path) ? readFileSync(path, 'utf8') : '').match(/"finish_reasons": \[[^\]]*/g);
  return reasons?.at(-1)?.includes('length') ?? false;
}

const resultOf = (events: GeminiEvent[]) => events.findLast(({ type }) => type === 'result');

const stream: Stream<GeminiEvent> = {
  toolCalls: ({ type, tool_name, parameters }) => (type === 'tool_use' ? [[tool_name, parameters]] : []),
  turn: ({ type, tool_id }) => (type === 'tool_use' ? tool_id : undefined),
  // It goes on to other models whatever `maxAttempts` says.
  retrying: ({ log = '' }) => /^Attempt \d+ failed:? ?(.+?)(?:\. (?:Retrying|Max attempts).*)?$/.exec(log)?.[1],
  usage(events) {
    const { input_tokens = 0, total_tokens = 0, cached } = resultOf(events)?.stats ?? {};
    // Thinking is in the total, and not in its count of output.
    return totalUsage([inclusiveCounts(input_tokens, total_tokens - input_tokens, cached)]);
  },
  answer(events, { exitCode }, call) {
    const result = resultOf(events);
    if (!result) return undefined;
    if (result.status !== 'success') {
      const said = result.error?.message ?? events.findLast(({ type }) => type === 'error')?.message;
      if (said?.includes('returned an empty response')) return { text: '' };
      // It exits with the HTTP status, modulo 256.
      throw classifyFailure(said ?? 'it reported an error', {
        status: [401, 403, 429].find((status) => status % 256 === exitCode),
      });
    }
    if (wasCutShort(call)) throw cutShort();
    if (call.access === 'text') requireWithinLimit(result.stats?.total_tokens ?? 0, call);
    const lastTurn = events.slice(events.findLastIndex(({ type }) => type === 'tool_result') + 1);
    return {
      text: lastTurn.map(({ role, content }) => (role === 'assistant' ? content : '')).join(''),
      // With no model asked for, a router model comes first.
      model: Object.keys(result.stats?.models ?? {}).at(-1),
    };
  },
};

export const gemini = cliProvider({
  name: 'gemini',
  program: 'gemini',
  family: 'google',
  priceVendor: 'google',
  access: ['text', 'read', 'edit'],
  keys: [GEMINI_KEY],
  settings: [tokenLimit],
  textTimeout: 120,
  thinks: true,
  optIn: true,
  confines: 'whole',
  loginFile: geminiLogin,
  keysFor: (env) => (usesLocalKey(env) ? [GEMINI_KEY] : []),
  refusal: geminiRefusal,
  launch(call) {
    const { access, model, prompt, state } = call;
    requireWithinLimit(tokensIn(prompt), call);
    return {
      args: [
        ...['-o', 'stream-json', '--skip-trust', '-e', 'none', '--allowed-mcp-server-names', 'none'],
        ...['--policy', join(state, 'policy.toml')],
        ...(access === 'edit' ? ['--approval-mode', 'yolo'] : []),
        ...(model ? [`--model=${model}`] : []),
      ],
      input: withoutMentions(prompt),
      files: {
        '.gemini/settings.json': JSON.stringify(settingsOf(call)),
        'policy.toml': [
          rule('*', 'deny', 900),
          ...toolsNamed(call, TOOLS).map((tool) => rule(tool, 'allow', 950)),
        ].join('\n'),
      },
      login: '.gemini/oauth_creds.json',
      env: {
        // Empty, not unset, so that no .env file can supply them.
        ...Object.fromEntries([...BILLED_VARIABLES, 'GOOGLE_API_KEY'].map((name) => [name, ''])),
        GEMINI_CLI_HOME: state,
        // It would run the repository's hooks and MCP servers, which --skip-trust does not.
        GEMINI_CLI_TRUST_WORKSPACE: undefined,
        // Saves starting Node a second time.
        GEMINI_CLI_NO_RELAUNCH: 'true',
        NO_BROWSER: 'true',
      },
    };
  },
  stream,
});
