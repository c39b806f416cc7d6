import { once } from 'node:events';
import { join } from 'node:path';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { ElicitRequestSchema, ListToolsResultSchema } from '@modelcontextprotocol/sdk/types.js';
import { execa } from 'execa';
import { PILOT, PROJECT } from '../scripts/scratch.ts';
import type { Rig } from './measure.ts';

/** An editor with a server of its own, whose user says yes to everything. */
export async function openEditor({ env }: Rig, cwd: string) {
  const client = new Client({ name: 'bench', version: '1' }, { capabilities: { elicitation: {} } });
  client.setRequestHandler(ElicitRequestSchema, () => ({ action: 'accept', content: { confirm: true } }));
  const server = { command: process.execPath, args: [join(PROJECT, 'dist/e3d-mcp.cjs')], cwd };
  await client.connect(new StdioClientTransport({ ...server, env: { ...env, E3D_MCP_ALLOW_APPROVAL: '1' } }));
  // Not `listTools`, which would add the time that this client takes to compile the schemas.
  await client.request({ method: 'tools/list' }, ListToolsResultSchema);
  return {
    close: () => client.close(),
    async call(name: string, input: Record<string, unknown> = {}) {
      const { isError, content, structuredContent } = await client.callTool({ name, arguments: input });
      if (isError) throw new Error(`${name}: ${JSON.stringify(content)}`);
      return structuredContent as Record<string, string>;
    },
  };
}

const CREDENTIALS = { E3D_PILOT_WEB_AUTH_USER: 'bench', E3D_PILOT_WEB_AUTH_PASS: 'not-a-secret' };

/** Makes the requests that the dashboard's pages make. */
export async function openDashboard({ env }: Rig, cwd: string) {
  const options = { cwd, env: { ...env, ...CREDENTIALS }, extendEnv: false, reject: false };
  const server = execa(process.execPath, [PILOT, 'web', '--port', '0'], options);
  const origin = String(await once(server.stdout, 'data')).trim();
  const authorization = `Basic ${btoa(Object.values(CREDENTIALS).join(':'))}`;
  const headers = { authorization, origin, 'content-type': 'application/json', 'x-csrf-token': '' };

  async function send(path: string, body?: object): Promise<Response> {
    const response = await fetch(`${origin}/api${path}`, {
      headers,
      ...(body && { method: 'POST', body: JSON.stringify(body) }),
    });
    if (!response.ok) throw new Error(`${path}: ${await response.text()}`);
    return response;
  }
  const json = async (path: string, body?: object) => JSON.parse(await (await send(path, body)).text());
  headers['x-csrf-token'] = (await json('/site')).csrf;

  return {
    close: () => server.kill(),
    ask: async (path: string, body?: object) => (await json(path, body)).result,

    /** Listens to the job's events, as its page does, until they show that it has succeeded. */
    async watch(job: string): Promise<void> {
      let rest = '';
      for await (const text of (await send(`/jobs/${job}/events`)).body?.pipeThrough(new TextDecoderStream()) ?? []) {
        const events = (rest + text).split('\n\n');
        rest = events.pop() as string;
        const state = events.map((event) => JSON.parse(event.replace('data: ', '')).view?.state).findLast(Boolean);
        if (state === 'succeeded') return;
        if (state && state !== 'running') break;
      }
      throw new Error(`${job} did not succeed`);
    },
  };
}
