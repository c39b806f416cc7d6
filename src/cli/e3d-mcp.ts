#!/usr/bin/env node
import { Option } from 'commander';
import { rootCommand } from './commands/declare.ts';

const ACTIONS = [
  'http',
  'doctor',
  'printConfig',
  'trustConfig',
  'outboxStatus',
  'outboxExport',
  'outboxRetryDead',
  'outboxWriteOff',
];

/** For the operator of a server with a billing service, and shown only in such a shell. */
function outbox(flags: string, description: string): Option {
  const option = new Option(flags, description).hideHelp(!process.env.E3D_MCP_AUTH_URL);
  return option.conflicts(ACTIONS.filter((name) => name !== option.attributeName()));
}

rootCommand('e3d-mcp')
  .description('Serve debates, the pipeline and autopilot to an editor over MCP, on standard input and output')
  .option('--http', 'serve debates over streamable HTTP instead')
  .option('--host <address>', 'with --http; anything but loopback needs E3D_MCP_AUTH_TOKENS (default: 127.0.0.1)')
  .option('--port <n>', 'with --http; 0 picks a free one (default: 8787)')
  .option('--doctor', 'check this machine and these settings, and exit')
  .option('--json', 'with --doctor: print the result as JSON')
  .addOption(
    new Option('--print-config [client]', "print an editor's entry for this server, and exit")
      .choices(['vscode', 'claude', 'cursor'])
      .preset('vscode')
      .conflicts(['http', 'doctor']),
  )
  .option('--local', 'with --print-config: name this very copy, and keep your PATH')
  .addOption(
    new Option('--trust-config [repo]', "let tools use a repository's config as it is now, though it is not committed")
      .preset('.')
      .conflicts(['http', 'doctor', 'printConfig']),
  )
  .addOption(outbox('--outbox-status', 'list the settlements that billing has not taken'))
  .addOption(outbox('--outbox-export <file>', 'write them, with their payloads, to a new file'))
  .addOption(outbox('--outbox-retry-dead <record_id>', 'send a dead one again'))
  .addOption(outbox('--outbox-write-off <record_id>', 'give up a dead one for good'))
  .action(async (options) => (await import('../mcp/main.ts')).main(options))
  .parseAsync();
