import { join } from 'node:path';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { ListToolsResultSchema } from '@modelcontextprotocol/sdk/types.js';
import { makeRepository, PROJECT } from '../scripts/scratch.ts';
import { type Figure, type Rig, sample, time } from './measure.ts';

const REPLY = `printf 'FINAL ANSWER: Yes\\nCONSENSUS: full\\nDISSENT: none\\nPOSITION: Yes\\nstatus: revise\\n'`;
const IDEAS = 50;

async function launch({ env }: Rig, cwd: string): Promise<Client> {
  const client = new Client({ name: 'bench', version: '1' });
  const args = [join(PROJECT, 'dist/e3d-mcp.cjs')];
  await client.connect(new StdioClientTransport({ command: process.execPath, args, cwd, env }));
  // Not `listTools`, which would add the time that this client takes to compile the schemas.
  await client.request({ method: 'tools/list' }, ListToolsResultSchema);
  return client;
}

export async function mcp(rig: Rig): Promise<Figure[]> {
  const repo = makeRepository(rig, join(rig.dir, 'repo'), { 'app.txt': 'one\n' });
  const cold = await sample(9, async () => {
    let client: Client | undefined;
    const seconds = await time(async () => {
      client = await launch(rig, repo);
    });
    await client?.close();
    return seconds;
  });

  const client = await launch(rig, repo);
  const call = async (name: string, input: Record<string, unknown> = {}) => {
    const { isError, content, structuredContent } = await client.callTool({ name, arguments: input });
    if (isError) throw new Error(JSON.stringify(content));
    return structuredContent as Record<string, unknown>;
  };
  const warm = (...args: Parameters<typeof call>): Promise<number> => sample(41, () => time(() => call(...args)));
  for (const name of ['a', 'b']) rig.provider(name, REPLY);
  const { debate_id } = await call('e3d_debate', { question: 'Which store?', providers: ['a', 'b'] });
  for (let number = 1; number <= IDEAS; number++)
    await call('e3d_pilot_propose', { repo, title: `Idea ${number}`, rationale: 'A change.' });
  const figures = [
    { name: 'MCP: launch, `initialize` and `tools/list`, engine down', seconds: cold, target: 0.6 },
    { name: 'A warm `e3d_usage`', seconds: await warm('e3d_usage'), target: 0.05 },
    { name: 'A warm `e3d_debate_result`', seconds: await warm('e3d_debate_result', { debate_id }), target: 0.05 },
    {
      name: `A warm \`e3d_ideas_list\` of ${IDEAS} ideas`,
      seconds: await warm('e3d_ideas_list', { repo }),
      target: 0.05,
    },
    {
      name: 'A warm `e3d_list_providers`, which probes two programs',
      seconds: await warm('e3d_list_providers'),
      target: 0.05,
    },
  ];
  await client.close();
  return figures;
}
