import { realpathSync } from 'node:fs';
import type { Env } from '../core/setting.ts';

const CLIENTS = {
  vscode: { key: 'servers', file: '.vscode/mcp.json' },
  claude: { key: 'mcpServers', file: '.mcp.json' },
  cursor: { key: 'mcpServers', file: '~/.cursor/mcp.json' },
};

export type ClientName = keyof typeof CLIENTS;

/** An editor's entry for this server, and the file that it goes in. A `local` one works whatever PATH the editor has. */
export function clientConfig(client: ClientName, local: boolean, env: Env): { config: object; file: string } {
  const { key, file } = CLIENTS[client];
  const launch = local
    ? {
        command: process.execPath,
        args: [realpathSync(process.argv[1] as string)],
        env: { PATH: env.PATH, E3D_PILOT_HOME: env.E3D_PILOT_HOME },
      }
    : { command: 'e3d-mcp', args: [] };
  return { config: { [key]: { 'e3d-pilot': { type: 'stdio', ...launch } } }, file };
}
