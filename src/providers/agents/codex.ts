import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod';
import { type Env, setting } from '../../core/setting.ts';
import { isInside } from '../../system/files.ts';
import { boundsOf, type Sandbox } from '../../system/sandbox.ts';
import { classifyFailure, cutShort } from '../failures.ts';
import type { CliCall, Stream } from './description.ts';
import { cliProvider } from './runner.ts';
import { inclusiveCounts, totalUsage } from './usage.ts';
import { folderOf } from './user-files.ts';

interface CodexEvent {
  type: string;
  item?: { id: string; type: string; text?: string; command?: string };
  error?: { message: string };
  usage?: Record<string, number>;
}

const KEY = 'CODEX_API_KEY';
const baseUrl = setting(
  'CODEX_BASE_URL',
  z.url({ protocol: /^https?$/ }).optional(),
  "A Responses API to use in place of OpenAI's, since Codex's `config.toml` is not read. It is sent your login or key.",
);

function toml(value: unknown): string {
  if (typeof value !== 'object' || value === null || Array.isArray(value)) return JSON.stringify(value);
  const fields = Object.entries(value).filter(([, field]) => field !== undefined);
  return `{${fields.map(([name, field]) => `${toml(name)}=${toml(field)}`).join(',')}}`;
}

const configure = (settings: Record<string, unknown>): string[] =>
  Object.entries(settings).flatMap(([name, value]) => (value === undefined ? [] : ['-c', `${name}=${toml(value)}`]));
const disable = (...features: string[]): string[] => features.flatMap((feature) => ['--disable', feature]);

const HEADLESS = [
  ...['exec', '--json', '--ephemeral', '--skip-git-repo-check', '--ignore-user-config', '--ignore-rules'],
  ...disable('hooks', 'plugins', 'apps', 'unbounded_connection_retries', 'shell_snapshot'),
  // These tools work outside the sandbox, or out of the breaker's sight.
  ...disable('view_image', 'multi_agent', 'sleep_tool', 'goals', 'image_generation'),
  ...configure({
    approval_policy: 'never',
    project_doc_max_bytes: 0,
    'skills.include_instructions': false,
    'agents.enabled': false,
    web_search: 'disabled',
    check_for_update_on_startup: false,
    'analytics.enabled': false,
    // A profile would replace the PATH that the job was started with.
    allow_login_shell: false,
    'shell_environment_policy.exclude': [KEY],
  }),
];

const loginFile = (env: Env): string => join(folderOf(env, 'CODEX_HOME', '.codex'), 'auth.json');

/** Codex can reopen a folder inside a denied one only for writing, so a reader is denied the folder's other entries. */
function around(worktree: string, hidden: string): string[] {
  if (!isInside(hidden, worktree)) return [hidden];
  return readdirSync(hidden)
    .map((name) => join(hidden, name))
    .filter((path) => !isInside(path, worktree));
}

/** Codex guards these names in each writable folder by making them, and when stopped it leaves a `/tmp/.git` behind. */
const unguarded = (folder: string): string[] =>
  ['', '.git', '.agents', '.codex', '.aws'].map((name) => join(folder, name));

/** Our bounds as a permission profile for Codex's own sandbox, whose stock modes let commands read everything. */
function permissions(sandbox: Sandbox, { env, access }: CliCall): string[] {
  const edit = access === 'edit';
  const { scratch, granted, readOnly, sockets, logins, hidden } = boundsOf(sandbox, { env });
  const each = (level: string, paths: string[]) => paths.map((path) => [path, level]);
  const filesystem = Object.fromEntries([
    ...each('write', edit ? [...scratch.flatMap(unguarded), ...granted] : []),
    ...each('read', [':root', ...readOnly]),
    ...each('deny', [
      ...sockets,
      ...logins,
      ...(edit ? hidden : hidden.flatMap((path) => around(sandbox.worktree, path))),
    ]),
    ...each(edit ? 'write' : 'read', [sandbox.worktree]),
  ]);
  return configure({ default_permissions: 'e3d', 'permissions.e3d': { filesystem, network: { enabled: edit } } });
}

function mode(call: CliCall): string[] {
  const { sandbox, access } = call;
  if (!sandbox || access === 'text') return ['-s', 'read-only', ...disable('shell_tool')];
  // On Linux its sandbox is bubblewrap too, so where ours is off or cannot work, no command would run.
  const unconfined = access === 'edit' && !sandbox.bwrap && process.platform === 'linux';
  return unconfined ? ['-s', 'danger-full-access'] : permissions(sandbox, call);
}

const startedTool = ({ type, item }: CodexEvent) => (type === 'item.started' ? item : undefined);

const stream: Stream<CodexEvent> = {
  toolCalls(event) {
    const item = startedTool(event);
    // An edit shows only its paths. Its id keeps different edits of one file from looking like a loop.
    return item ? [[item.type, item.command ?? item.id]] : [];
  },
  turn: (event) => startedTool(event)?.id,
  usage: (events) =>
    totalUsage(
      events.map(({ usage }) => inclusiveCounts(usage?.input_tokens, usage?.output_tokens, usage?.cached_input_tokens)),
    ),
  answer(events) {
    const end = events.findLast(({ type }) => type === 'turn.completed' || type === 'turn.failed');
    if (!end) return undefined;
    if (end.type === 'turn.failed') {
      const message = end.error?.message ?? 'it reported an error';
      throw message.includes('max_output_tokens') ? cutShort() : classifyFailure(message);
    }
    const said = events.findLast(({ type, item }) => type === 'item.completed' && item?.type === 'agent_message');
    return { text: said?.item?.text ?? '' };
  },
};

export const codex = cliProvider({
  name: 'codex',
  program: 'codex',
  family: 'openai',
  priceVendor: 'openai',
  access: ['text', 'read', 'edit'],
  keys: [KEY],
  settings: [baseUrl],
  thinks: true,
  confines: 'commands',
  needsShell: true,
  loginFile,
  launch: (call) => ({
    args: [
      ...HEADLESS,
      ...mode(call),
      ...configure({
        model: call.model,
        model_reasoning_effort: call.thinking === 'off' ? 'none' : call.thinking,
        // The built-in provider's retries cannot be changed, so this is a copy of it without them.
        model_provider: 'e3d',
        'model_providers.e3d': {
          name: 'OpenAI',
          base_url: baseUrl.read(call.env),
          wire_api: 'responses',
          requires_openai_auth: true,
          request_max_retries: 0,
          stream_max_retries: 0,
        },
      }),
      '-',
    ],
  }),
  stream,
});
