#!/usr/bin/env node
import { Option } from 'commander';
import { rootCommand } from './commands/declare.ts';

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
  .action(async (options) => (await import('../mcp/main.ts')).main(options))
  .parseAsync();
