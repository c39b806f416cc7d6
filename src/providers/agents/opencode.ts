import { join } from 'node:path';
import type { Env } from '../../core/setting.ts';
import { userCache } from '../../system/programs.ts';
import { classifyFailure, cutShort } from '../failures.ts';
import { toolsNamed } from '../tools.ts';
import type { Stream } from './description.ts';
import { manyVendors, VENDOR_KEY_NAMES } from './many-vendors.ts';
import { cliProvider } from './runner.ts';
import { bashOf, commandScript } from './shell.ts';
import { totalUsage } from './usage.ts';
import { dataFolder, folderOf, pick, readConfig } from './user-files.ts';

interface OpenCodeEvent {
  type: string;
  part?: {
    messageID?: string;
    text?: string;
    tool?: string;
    state?: { input?: unknown };
    reason?: string;
    cost?: number;
    tokens?: { input: number; output: number; reasoning: number; cache: { read: number; write: number } };
  };
  error?: { name?: string; data?: { message?: string; statusCode?: number } };
}

/** One permission covers both of its tools that change files. */
const TOOLS = { read: 'read', grep: 'grep', find: 'glob', ls: 'glob', edit: 'edit', write: 'edit', bash: 'bash' };
const CONFIG_FILES = ['opencode.json', 'opencode.jsonc'];
const OVERRIDES = ['CONFIG', 'CONFIG_DIR', 'CONFIG_CONTENT', 'PERMISSION'];
const SWITCHED_OFF = ['AUTOUPDATE', 'PROJECT_CONFIG', 'CLAUDE_CODE', 'EXTERNAL_SKILLS', 'LSP_DOWNLOAD'];

/** The user's endpoints and default model, without their plugins, MCP servers and permissions. */
function userModels(env: Env): Record<string, unknown> {
  const folder = join(folderOf(env, 'XDG_CONFIG_HOME', '.config'), 'opencode');
  const config = Object.assign({}, ...CONFIG_FILES.map((name) => readConfig(join(folder, name))));
  return pick(config, 'provider', 'model', 'enabled_providers', 'disabled_providers');
}

const stream: Stream<OpenCodeEvent> = {
  toolCalls: ({ type, part }) => (type === 'tool_use' ? [[part?.tool, part?.state?.input]] : []),
  turn: (event) => (event.type === 'step_start' ? event : undefined),
  retrying({ event, log }) {
    if (event?.part?.reason === 'unknown') return "the model's stream ended early";
    const said = log && /message="stream error".* error\.error="((?:[^"\\]|\\.)*)"/.exec(log)?.[1];
    // It mends a full context by itself, with a summary.
    return said && !/too long|context (?:length|window)/i.test(said) ? said : undefined;
  },
  usage: (events) =>
    totalUsage(
      events.flatMap(({ part: { tokens, cost } = {} }) =>
        tokens
          ? {
              input: tokens.input,
              output: tokens.output + tokens.reasoning,
              cacheRead: tokens.cache.read,
              cacheWrite: tokens.cache.write,
              usd: cost,
            }
          : [],
      ),
    ),
  answer(events) {
    const { error } = events.findLast(({ type }) => type === 'error') ?? {};
    if (error)
      throw classifyFailure(error.data?.message ?? `it ended with ${error.name}`, { status: error.data?.statusCode });
    const end = events.findLast(({ type }) => type === 'step_finish')?.part;
    if (end?.reason === 'length') throw cutShort();
    if (end?.reason !== 'stop') return undefined;
    const said = events.filter(({ type, part }) => type === 'text' && part?.messageID === end.messageID);
    return { text: said.map(({ part }) => part?.text).join('\n') };
  },
};

export const opencode = cliProvider({
  name: 'opencode',
  program: 'opencode',
  ...manyVendors((env) => join(dataFolder(env), 'opencode/auth.json')),
  access: ['text', 'read', 'edit'],
  thinks: true,
  confines: 'whole',
  repositoryHooks: ['.opencode', ...CONFIG_FILES],
  launch(call) {
    const { model, thinking, state } = call;
    const config = {
      ...userModels(call.env),
      permission: { '*': 'deny', ...Object.fromEntries(toolsNamed(call, TOOLS).map((tool) => [tool, 'allow'])) },
      shell: join(state, 'bash'),
      share: 'disabled',
      snapshot: false,
      formatter: false,
      lsp: false,
    };
    const folders = {
      HOME: state,
      ...Object.fromEntries(['CONFIG', 'DATA', 'STATE'].map((kind) => [`XDG_${kind}_HOME`, join(state, kind)])),
      XDG_CACHE_HOME: userCache(call.env),
    };
    return {
      args: [
        // With a title, it makes no model call to think of one.
        ...['run', '--format', 'json', '--title', 'e3d-pilot', '--pure', '--print-logs', '--log-level', 'ERROR'],
        ...(model ? [`--model=${model}`] : []),
        ...(thinking ? [`--variant=${thinking === 'off' ? 'none' : thinking}`] : []),
      ],
      files: {
        'CONFIG/opencode/opencode.json': JSON.stringify(config),
        bash: commandScript(call, [...VENDOR_KEY_NAMES, ...Object.keys(folders)], [bashOf(call)]),
      },
      login: 'DATA/opencode/auth.json',
      env: {
        ...folders,
        ...Object.fromEntries(SWITCHED_OFF.map((feature) => [`OPENCODE_DISABLE_${feature}`, '1'])),
        ...Object.fromEntries(OVERRIDES.map((name) => [`OPENCODE_${name}`, undefined])),
      },
    };
  },
  stream,
});
