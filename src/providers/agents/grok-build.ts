import { join } from 'node:path';
import type { Access } from '../../core/provider-spec.ts';
import type { Env } from '../../core/setting.ts';
import { messagesStream } from './messages-stream.ts';
import { cliProvider } from './runner.ts';
import { folderOf } from './user-files.ts';

const deny = (...tools: string[]): string[] => tools.flatMap((tool) => ['--deny', tool]);

const READ_TOOLS = 'read_file,grep,list_dir';
const READ_ONLY = ['--permission-mode', 'default', '--tools', READ_TOOLS, ...deny('Bash', 'Edit', 'Write')];
const MODES: Record<Access, string[]> = {
  // What an empty --tools means is not documented. That the denying list wins is.
  text: [...READ_ONLY, '--disallowed-tools', READ_TOOLS, ...deny('Read', 'Grep')],
  read: READ_ONLY,
  edit: ['--always-approve'],
};
/** Grok also loads these from other tools' folders. */
const IMPORTS = ['CLAUDE', 'CURSOR', 'CODEX'].flatMap((tool) =>
  ['HOOKS', 'MCPS', 'SKILLS', 'RULES', 'AGENTS'].map((kind) => `GROK_${tool}_${kind}_ENABLED`),
);

const userFile = (env: Env, name: string): string => join(folderOf(env, 'GROK_HOME', '.grok'), name);

export const grokBuild = cliProvider({
  name: 'grok-build',
  program: 'grok',
  family: 'xai',
  priceVendor: 'x-ai',
  access: ['text', 'read', 'edit'],
  keys: ['XAI_API_KEY'],
  thinks: true,
  confines: 'whole',
  needsShell: true,
  repositoryHooks: ['.grok'],
  loginFile: (env) => userFile(env, 'auth.json'),
  launch({ access, model, thinking, prompt, sandbox, maxTurns, env, state }) {
    const ownSandbox = access === 'edit' ? 'workspace' : 'read-only';
    return {
      args: [
        ...['--prompt-file', join(state, 'prompt.md'), '--verbatim', '--output-format', 'streaming-messages-json'],
        ...['--no-auto-update', '--no-subagents', '--no-plan', '--disable-web-search', ...deny('MCPTool')],
        // One sandbox cannot always start inside another, and only ours hides our keys.
        ...['--sandbox', sandbox?.bwrap ? 'off' : ownSandbox, '--max-turns', String(maxTurns)],
        ...MODES[access],
        ...(model ? [`--model=${model}`] : []),
        ...(thinking ? [`--effort=${thinking === 'off' ? 'none' : thinking}`] : []),
      ],
      input: '',
      files: { 'prompt.md': prompt },
      login: 'auth.json',
      installedIn: ['bin', 'downloads'].map((name) => userFile(env, name)),
      env: { GROK_HOME: state, ...Object.fromEntries(IMPORTS.map((name) => [name, '0'])) },
    };
  },
  stream: messagesStream,
});
