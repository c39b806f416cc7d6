import { join } from 'node:path';
import type { Access, Thinking } from '../../core/provider-spec.ts';
import type { Env } from '../../core/setting.ts';
import { confine } from '../../system/sandbox.ts';
import { readKey } from '../keys.ts';
import { toolsNamed } from '../tools.ts';
import type { CliCall } from './description.ts';
import { messagesStream } from './messages-stream.ts';
import { cliProvider } from './runner.ts';
import { bashOf, commandScript } from './shell.ts';
import { folderOf, readConfig } from './user-files.ts';

const [API_KEY, SUBSCRIPTION_TOKEN] = ['ANTHROPIC_API_KEY', 'CLAUDE_CODE_OAUTH_TOKEN'];
const KEYS = [API_KEY, SUBSCRIPTION_TOKEN, 'ANTHROPIC_AUTH_TOKEN'];

const HEADLESS = ['-p', '--output-format', 'stream-json', '--verbose', '--no-session-persistence'];
// `--restricted` also keeps the file tools inside the working folder.
const NO_CUSTOMISATION = ['--safe-mode', '--restricted', '--setting-sources', '', '--strict-mcp-config'];
const TOOLS = { read: 'Read', grep: 'Grep', find: 'Glob', ls: 'Glob', edit: 'Edit', write: 'Write', bash: 'Bash' };
const MODES: Record<Access, string[]> = {
  text: [],
  read: ['--permission-mode', 'dontAsk'],
  edit: ['--permission-mode', 'acceptEdits'],
};
const NEAREST_EFFORT: Partial<Record<Thinking, string>> = { off: 'low', minimal: 'low' };

const loginFile = (env: Env): string => join(folderOf(env, 'CLAUDE_CONFIG_DIR', '.claude'), '.credentials.json');

/** On macOS the tokens are in the keychain, and only the account shows in a file. */
function isLoggedIn(env: Env): boolean {
  const profile = join(folderOf(env, 'CLAUDE_CONFIG_DIR', ''), '.claude.json');
  return Boolean(readConfig(loginFile(env))?.claudeAiOauth ?? readConfig(profile)?.oauthAccount);
}

/** Claude hands this script each command as one argument, in the folder where the last command left off. */
function shellPrefix(call: CliCall): string {
  const shell = [bashOf(call), '-c', 'cd "$E3D_PILOT_FOLDER" && eval "$0"'];
  const argv = call.sandbox ? confine(call.sandbox, shell, { env: call.env, edit: true }) : shell;
  return commandScript(call, KEYS, ['/bin/sh', '-c', 'E3D_PILOT_FOLDER=$PWD exec "$@"', 'sh', ...argv]);
}

export const claude = cliProvider({
  name: 'claude',
  program: 'claude',
  model: 'sonnet',
  aliases: ['haiku', 'opus'],
  family: 'anthropic',
  priceVendor: 'anthropic',
  access: ['text', 'read', 'edit'],
  keys: KEYS,
  thinks: true,
  confines: 'commands',
  loginFile,
  isLoggedIn,
  keysFor: (env) =>
    isLoggedIn(env) || readKey(SUBSCRIPTION_TOKEN, env) ? KEYS.filter((key) => key !== API_KEY) : KEYS,
  launch(call) {
    const { access, model, thinking, state } = call;
    const tools = toolsNamed(call, TOOLS);
    return {
      args: [
        ...HEADLESS,
        ...NO_CUSTOMISATION,
        ...['--tools', tools.join(), ...MODES[access]],
        ...(tools.includes(TOOLS.bash) ? ['--allowedTools', TOOLS.bash] : []),
        `--model=${model}`,
        ...(thinking ? [`--effort=${NEAREST_EFFORT[thinking] ?? thinking}`] : []),
      ],
      files: access === 'edit' ? { shell: shellPrefix(call) } : undefined,
      env: {
        CLAUDE_CODE_SHELL_PREFIX: access === 'edit' ? join(state, 'shell') : undefined,
        CLAUDE_CODE_SHELL: bashOf(call),
        // Claude would run simple commands such as `cat` itself, outside the sandbox.
        CLAUDE_CODE_DISABLE_IN_PROCESS_SHELL_READS: '1',
        // Otherwise "@path" in a prompt sends that file to the model.
        CLAUDE_CODE_DISABLE_ATTACHMENTS: '1',
        // Our retry starts the conversation again, so once there are turns to lose, Claude's own come first.
        CLAUDE_CODE_MAX_RETRIES: access === 'text' ? '0' : '3',
        CLAUDE_CODE_DISABLE_NONSTREAMING_FALLBACK: '1',
        CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
        ...(thinking === 'off' && { CLAUDE_CODE_DISABLE_THINKING: '1' }),
      },
    };
  },
  stream: messagesStream,
});
