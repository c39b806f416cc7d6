import { join } from 'node:path';
import type { Env } from '../../core/setting.ts';
import { classifyFailure, cutShort } from '../failures.ts';
import { toolsOf } from '../tools.ts';
import type { Stream } from './description.ts';
import { manyVendors, VENDOR_KEY_NAMES } from './many-vendors.ts';
import { cliProvider } from './runner.ts';
import { bashOf, commandScript } from './shell.ts';
import { type Counts, totalUsage } from './usage.ts';
import { folderOf, pick, readConfig } from './user-files.ts';

interface PiEvent {
  type: string;
  toolName?: string;
  args?: unknown;
  message?: {
    role: string;
    model?: string;
    content: { type: string; text?: string }[];
    stopReason?: string;
    errorMessage?: string;
    usage?: Counts & { cost?: { total: number } };
  };
}

const FOLDER = 'PI_CODING_AGENT_DIR';
const NO_CUSTOMISATION = ['--no-extensions', '--no-skills', '--no-prompt-templates', '--no-context-files'];

const userFile = (env: Env, name: string): string => join(folderOf(env, FOLDER, '.pi/agent'), name);

const repliesIn = (events: PiEvent[]) =>
  events.flatMap(({ type, message }) => (type === 'message_end' && message?.role === 'assistant' ? [message] : []));

const stream: Stream<PiEvent> = {
  toolCalls: ({ type, toolName, args }) => (type === 'tool_execution_start' ? [[toolName, args]] : []),
  turn: (event) => (event.type === 'turn_start' ? event : undefined),
  usage: (events) => totalUsage(repliesIn(events).map(({ usage }) => ({ ...usage, usd: usage?.cost?.total }))),
  answer(events) {
    const reply = repliesIn(events).at(-1);
    if (!reply || !events.some(({ type }) => type === 'agent_end')) return undefined;
    const { stopReason, errorMessage, content, model } = reply;
    if (stopReason === 'length') throw cutShort();
    if (stopReason !== 'stop') throw classifyFailure(errorMessage ?? `it ended with ${stopReason}`);
    return { text: content.map(({ type, text }) => (type === 'text' ? text : '')).join(''), model };
  },
};

export const pi = cliProvider({
  name: 'pi',
  program: 'pi',
  ...manyVendors((env) => userFile(env, 'auth.json')),
  access: ['text', 'read', 'edit'],
  thinks: true,
  confines: 'whole',
  models: {
    args: ['--list-models', '--offline', ...NO_CUSTOMISATION],
    // The columns are provider, model, context, max-out, thinking and images.
    parse: (table) =>
      [...table.matchAll(/^(\S+) +(\S+) +[\d.]+[KM]? +[\d.]+[KM]? +(?:yes|no)\b/gm)].map(
        ([, vendor, model]) => `${vendor}/${model}`,
      ),
  },
  launch(call) {
    const { model, thinking, env, state } = call;
    const tools = toolsOf(call);
    const settings = {
      ...pick(readConfig(userFile(env, 'settings.json')), 'defaultProvider', 'defaultModel', 'defaultThinkingLevel'),
      retry: { enabled: false, provider: { maxRetries: 0 } },
      shellPath: join(state, 'bash'),
    };
    return {
      args: [
        ...['-p', '--mode', 'json', '--no-session', ...NO_CUSTOMISATION, '--no-mcp', '--no-approve'],
        ...(tools.length > 0 ? ['--tools', tools.join()] : ['--no-tools']),
        ...(model ? ['--model', model] : []),
        ...(thinking ? ['--thinking', thinking] : []),
      ],
      files: {
        'settings.json': JSON.stringify(settings),
        bash: commandScript(call, [...VENDOR_KEY_NAMES, FOLDER], [bashOf(call)]),
      },
      login: 'auth.json',
      // `bin` holds the search programs that pi has downloaded.
      links: Object.fromEntries(['models.json', 'bin'].map((name) => [name, userFile(env, name)])),
      env: { [FOLDER]: state, PI_SKIP_VERSION_CHECK: '1', PI_TELEMETRY: '0' },
    };
  },
  stream,
});
