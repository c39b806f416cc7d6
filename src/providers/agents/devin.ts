import { join } from 'node:path';
import * as z from 'zod';
import { setting } from '../../core/setting.ts';
import { plain } from '../../core/text.ts';
import { cliProvider } from './runner.ts';
import { dataFolder } from './user-files.ts';

const permissionMode = setting(
  'DEVIN_PERMISSION_MODE',
  z
    .string()
    .regex(/^[a-z][a-z-]*$/, 'expected the name of a mode, such as auto')
    .default('auto'),
  "Devin's `--permission-mode`. Rules that deny edits and commands are passed in every mode.",
);

const LOGIN = 'devin/credentials.toml';
const NEVER = ['edit', 'exec', 'Write(**)', 'Fetch(*)', 'mcp__*'];
const READ_TOOLS = ['read', 'grep', 'glob'];
const IMPORTS = ['agents_standard', 'claude', 'codex', 'copilot', 'cursor', 'opencode', 'windsurf', 'zed'];

export const devin = cliProvider<never>({
  name: 'devin',
  program: 'devin',
  model: 'claude-sonnet-4-6-thinking-1m',
  family: null,
  // It prints no events, so the breaker could not stop a coder that loops.
  access: ['text', 'read'],
  keys: ['WINDSURF_API_KEY'],
  settings: [permissionMode],
  confines: 'whole',
  repositoryHooks: ['.devin'],
  loginFile: (env) => join(dataFolder(env), LOGIN),
  launch: ({ access, model, prompt, env, state }) => ({
    args: [
      ...['--print', '--prompt-file', join(state, 'prompt.md'), '--respect-workspace-trust', 'false'],
      ...[`--model=${model}`, `--permission-mode=${permissionMode.read(env)}`],
    ],
    input: '',
    files: {
      'prompt.md': prompt,
      'config/devin/config.json': JSON.stringify({
        permissions: { deny: access === 'text' ? [...NEVER, ...READ_TOOLS] : NEVER },
        read_config_from: Object.fromEntries(IMPORTS.map((tool) => [tool, false])),
        subagents_enabled: false,
        auto_update: false,
        setup_complete: true,
      }),
    },
    login: `data/${LOGIN}`,
    env: { XDG_CONFIG_HOME: join(state, 'config'), XDG_DATA_HOME: join(state, 'data') },
  }),
  stream: {
    toolCalls: () => [],
    turn: () => undefined,
    usage: () => undefined,
    // With no text, whatever it said on standard error is the failure, even after exit status 0.
    answer: (_events, { exitCode, stdout, stderr }) =>
      exitCode === 0 && (stdout.trim() || !stderr.trim()) ? { text: plain(stdout) } : undefined,
  },
});
