import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { Access } from '../../core/provider-spec.ts';
import type { Env } from '../../core/setting.ts';
import { userHome } from '../../system/programs.ts';
import { classifyFailure } from '../failures.ts';
import { cliProvider } from './runner.ts';

interface ClaudeEvent {
  type: string;
  model?: string;
  result?: string;
  is_error?: boolean;
  api_error_status?: number;
  total_cost_usd?: number;
  usage?: Record<string, number>;
  rate_limit_info?: { status: string; resetsAt?: number };
}

const HEADLESS = ['-p', '--output-format', 'stream-json', '--verbose', '--no-session-persistence'];
const NO_CUSTOMISATION = ['--safe-mode', '--setting-sources', '', '--strict-mcp-config'];
const MODES: Record<Access, string[]> = {
  text: ['--tools', ''],
  read: ['--restricted', '--tools', 'Read,Grep,Glob', '--permission-mode', 'dontAsk'],
  edit: ['--tools', 'Read,Grep,Glob,Edit,Write', '--permission-mode', 'acceptEdits'],
};

function isLoggedIn(env: Env): boolean {
  const folder = env.CLAUDE_CONFIG_DIR ?? join(userHome(env), '.claude');
  return Boolean(env.CLAUDE_CODE_OAUTH_TOKEN) || existsSync(join(folder, '.credentials.json'));
}

export const claude = cliProvider<ClaudeEvent>({
  name: 'claude',
  program: 'claude',
  model: 'sonnet',
  family: 'anthropic',
  priceVendor: 'anthropic',
  access: ['text', 'read', 'edit'],
  keys: ['ANTHROPIC_API_KEY', 'CLAUDE_CODE_OAUTH_TOKEN'],
  thinks: true,
  volunteers: isLoggedIn,
  launch: (program, { access, model, thinking, env }) => ({
    argv: [
      program,
      ...HEADLESS,
      ...NO_CUSTOMISATION,
      ...MODES[access],
      `--model=${model}`,
      ...(thinking ? ['--effort', thinking] : []),
    ],
    env: {
      ...env,
      // The key would win over a subscription, and move the CLI to paid billing.
      ...(isLoggedIn(env) && { ANTHROPIC_API_KEY: undefined }),
      // Otherwise "@path" in a prompt sends that file to the model.
      CLAUDE_CODE_DISABLE_ATTACHMENTS: '1',
      CLAUDE_CODE_MAX_RETRIES: '0',
    },
  }),
  read(events) {
    const result = events.findLast(({ type }) => type === 'result');
    if (!result) return undefined;
    if (result.is_error) {
      const limit = events.findLast((event) => event.rate_limit_info?.status === 'rejected')?.rate_limit_info;
      throw classifyFailure(result.result ?? 'it reported an error', {
        status: result.api_error_status,
        resetAt: limit?.resetsAt && limit.resetsAt * 1000,
      });
    }
    const {
      input_tokens = 0,
      output_tokens = 0,
      cache_read_input_tokens = 0,
      cache_creation_input_tokens = 0,
    } = result.usage ?? {};
    return {
      text: result.result ?? '',
      model: events.find((event) => event.type === 'system' && event.model)?.model,
      usage: {
        inputTokens: input_tokens + cache_read_input_tokens + cache_creation_input_tokens,
        outputTokens: output_tokens,
        cachedTokens: cache_read_input_tokens,
        cacheWriteTokens: cache_creation_input_tokens,
        usd: result.total_cost_usd,
      },
    };
  },
});
