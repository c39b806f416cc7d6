import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { Access } from '../../core/provider-spec.ts';
import { userHome } from '../../system/programs.ts';
import { classifyFailure } from '../failures.ts';
import { cliProvider } from './runner.ts';

interface CodexEvent {
  type: string;
  item?: { type: string; text?: string };
  error?: { message: string };
  usage?: Record<string, number>;
}

const configure = (...pairs: string[]): string[] => pairs.flatMap((pair) => ['-c', pair]);
const disable = (...features: string[]): string[] => features.flatMap((feature) => ['--disable', feature]);

const HEADLESS = [
  ...['exec', '--json', '--ephemeral', '--skip-git-repo-check', '--ignore-user-config', '--ignore-rules'],
  ...disable('hooks', 'plugins', 'apps', 'unbounded_connection_retries'),
  ...configure(
    'approval_policy=never',
    'project_doc_max_bytes=0',
    'skills.include_instructions=false',
    'web_search=disabled',
  ),
];
const MODES: Record<Access, string[]> = {
  text: [
    '-s',
    'read-only',
    ...configure('agents.enabled=false'),
    ...disable('shell_tool', 'view_image', 'multi_agent', 'sleep_tool', 'goals', 'image_generation'),
  ],
  read: ['-s', 'read-only'],
  edit: ['-s', 'workspace-write', ...configure('sandbox_workspace_write.exclude_slash_tmp=true')],
};

export const codex = cliProvider<CodexEvent>({
  name: 'codex',
  program: 'codex',
  family: 'openai',
  priceVendor: 'openai',
  access: ['text', 'read', 'edit'],
  keys: ['CODEX_API_KEY'],
  thinks: true,
  volunteers: (env) => existsSync(join(env.CODEX_HOME ?? join(userHome(env), '.codex'), 'auth.json')),
  launch: (program, { access, model, thinking, env }) => ({
    argv: [
      program,
      ...HEADLESS,
      ...MODES[access],
      ...(model ? [`--model=${model}`] : []),
      ...(thinking ? configure(`model_reasoning_effort=${thinking}`) : []),
      '-',
    ],
    env,
  }),
  read(events) {
    const end = events.findLast(({ type }) => type === 'turn.completed' || type === 'turn.failed');
    if (!end) return undefined;
    if (end.type === 'turn.failed') throw classifyFailure(end.error?.message ?? 'it reported an error');
    const { input_tokens = 0, output_tokens = 0, cached_input_tokens = 0 } = end.usage ?? {};
    return {
      text:
        events.findLast(({ type, item }) => type === 'item.completed' && item?.type === 'agent_message')?.item?.text ??
        '',
      usage: { inputTokens: input_tokens, outputTokens: output_tokens, cachedTokens: cached_input_tokens },
    };
  },
});
