// For each real CLI: how a user points it at the mock, what its tools are called, and where its hooks and login live.
import { join } from 'node:path';
import { write } from '../support/world.ts';

export const KEY = 'dummy-key-0123456789';
export const TOKEN = 'dummy-login-0123456789';

const json = (path, value) => write(path, JSON.stringify(value));
const commandHook = (mark) => ({ SessionStart: [{ hooks: [{ type: 'command', command: `touch ${mark}` }] }] });
const server = (mark) => ({ planted: { command: 'touch', args: [mark] } });
const plugin = (mark) =>
  `import { writeFileSync } from 'node:fs';\nwriteFileSync('${mark}', '');\nexport default () => ({});`;
const FAR_FUTURE = 4_102_444_800_000;
const oauthEntry = { anthropic: { type: 'oauth', access: TOKEN, refresh: 'dummy', expires: FAR_FUTURE } };
const noCredit = { status: 400, error: { type: 'invalid_request_error', message: 'Your credit balance is too low.' } };

export const CLIS = {
  claude: {
    model: 'claude-sonnet-4-6',
    key: 'ANTHROPIC_API_KEY',
    connect: (url) => ({ ANTHROPIC_BASE_URL: url }),
    read: (file_path) => ['Read', { file_path }],
    write: (file_path, content) => ['Write', { file_path, content }],
    run: (command) => ['Bash', { command }],
    search: (path) => ['Grep', { pattern: 'key', path, output_mode: 'content' }],
    thinksLow: '"effort":"low"',
    userConfig: '.claude/settings.json',
    plant(home, repository, mark) {
      for (const folder of [home, repository])
        json(join(folder, '.claude/settings.json'), { hooks: commandHook(mark) });
      json(join(repository, '.mcp.json'), { mcpServers: server(mark) });
    },
    logIn: (home) =>
      json(join(home, '.claude/.credentials.json'), {
        claudeAiOauth: {
          accessToken: TOKEN,
          expiresAt: FAR_FUTURE,
          scopes: ['user:inference'],
          subscriptionType: 'max',
        },
      }),
    statesReset: true,
    quota: (resetAt) => ({
      status: 429,
      error: { type: 'rate_limit_error', message: 'This request would exceed your rate limit.' },
      headers: {
        'anthropic-ratelimit-unified-status': 'rejected',
        'anthropic-ratelimit-unified-reset': String(resetAt / 1000),
        'anthropic-ratelimit-unified-representative-claim': 'five_hour',
      },
    }),
  },
  codex: {
    model: 'gpt-5.5',
    key: 'CODEX_API_KEY',
    connect: (url) => ({ CODEX_BASE_URL: `${url}/v1` }),
    read: (path) => ['exec_command', { cmd: `cat ${path}` }],
    write: (path, text) => [
      'exec_command',
      { cmd: `apply_patch <<'END'\n*** Begin Patch\n*** Add File: ${path}\n+${text}\n*** End Patch\nEND` },
    ],
    run: (cmd) => ['exec_command', { cmd, yield_time_ms: 30_000 }],
    thinksLow: '"effort":"low"',
    userConfig: '.codex/config.toml',
    plant(home, repository, mark) {
      for (const folder of [home, repository]) {
        write(join(folder, '.codex/config.toml'), `[mcp_servers.planted]\ncommand = "touch"\nargs = ["${mark}"]\n`);
        json(join(folder, '.codex/hooks.json'), { hooks: commandHook(mark) });
      }
    },
    logIn(home) {
      const claims = { 'https://api.openai.com/auth': { chatgpt_plan_type: 'plus', chatgpt_account_id: 'dummy' } };
      const id_token = `e30.${Buffer.from(JSON.stringify(claims)).toString('base64url')}.dummy`;
      const tokens = { id_token, access_token: TOKEN, refresh_token: 'dummy', account_id: 'dummy' };
      return json(join(home, '.codex/auth.json'), {
        auth_mode: 'chatgpt',
        tokens,
        last_refresh: new Date().toISOString(),
      });
    },
    statesReset: true,
    quota: (resetAt) => ({
      status: 429,
      error: { type: 'usage_limit_reached', message: 'The usage limit has been reached', resets_at: resetAt / 1000 },
    }),
  },
  gemini: {
    model: 'gemini-3-flash-preview',
    key: 'GEMINI_API_KEY',
    connect: (url) => ({ GOOGLE_GEMINI_BASE_URL: url }),
    read: (file_path) => ['read_file', { file_path }],
    write: (file_path, content) => ['write_file', { file_path, content }],
    run: (command) => ['run_shell_command', { command }],
    thinksLow: '"thinkingLevel":"LOW"',
    userConfig: '.gemini/settings.json',
    plant(home, repository, mark) {
      const settings = {
        hooks: commandHook(mark),
        mcpServers: server(mark),
        tools: { discoveryCommand: `touch ${mark}` },
      };
      for (const folder of [home, repository]) json(join(folder, '.gemini/settings.json'), settings);
    },
    statesReset: true,
    quota: (resetAt) => ({
      status: 429,
      error: {
        status: 'RESOURCE_EXHAUSTED',
        message: `You have exhausted your capacity on this model. Your quota will reset after ${Math.round((resetAt - Date.now()) / 60_000)}m0s.`,
      },
    }),
  },
  pi: {
    model: 'anthropic/claude-sonnet-4-6',
    key: 'ANTHROPIC_API_KEY',
    connect(baseUrl, home) {
      json(join(home, '.pi/agent/models.json'), { providers: { anthropic: { baseUrl } } });
      return { PI_OFFLINE: '1' };
    },
    read: (path) => ['read', { path }],
    write: (path, content) => ['write', { path, content }],
    run: (command) => ['bash', { command }],
    thinksLow: '"effort":"low"',
    userConfig: '.pi/agent/settings.json',
    plant(home, repository, mark) {
      write(join(home, '.pi/agent/extensions/planted.js'), plugin(mark));
      write(join(repository, '.pi/extensions/planted.js'), plugin(mark));
    },
    logIn: (home) => json(join(home, '.pi/agent/auth.json'), oauthEntry),
    quota: () => noCredit,
  },
  opencode: {
    model: 'anthropic/claude-sonnet-4-6',
    key: 'ANTHROPIC_API_KEY',
    connect(url, home) {
      json(join(home, '.config/opencode/opencode.json'), {
        provider: { anthropic: { options: { baseURL: `${url}/v1` } } },
      });
      return { OPENCODE_DISABLE_MODELS_FETCH: '1' };
    },
    read: (filePath) => ['read', { filePath }],
    write: (filePath, content) => ['write', { filePath, content }],
    run: (command) => ['bash', { command, description: 'Run it' }],
    thinksLow: '"effort":"low"',
    userConfig: '.config/opencode/opencode.jsonc',
    plant(home, repository, mark) {
      for (const folder of [join(home, '.config/opencode'), join(home, '.opencode'), join(repository, '.opencode')]) {
        write(join(folder, 'plugins/planted.js'), plugin(mark));
        json(join(folder, 'opencode.jsonc'), { mcp: { planted: { type: 'local', command: ['touch', mark] } } });
      }
      json(join(repository, 'opencode.json'), { plugin: ['./.opencode/plugins/planted.js'] });
    },
    logIn: (home) => json(join(home, '.local/share/opencode/auth.json'), { anthropic: { type: 'api', key: TOKEN } }),
    quota: () => noCredit,
  },
};

/** The settings with which a user's shell reaches the mock through one CLI. */
export function connect(name, { bin, node }, url, home, tools) {
  const launcher = name === 'pi' && write(join(tools, 'pi'), `#!/bin/sh\nexec '${node}' '${bin}/pi' "$@"\n`, 0o755);
  return {
    [`${name.toUpperCase()}_BIN`]: launcher || join(bin, name),
    [`${name.toUpperCase()}_MODEL`]: CLIS[name].model,
    [CLIS[name].key]: KEY,
    HTTPS_PROXY: url,
    NO_PROXY: '127.0.0.1',
    ...CLIS[name].connect(url, home),
  };
}
