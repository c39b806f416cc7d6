// The MCP server, as seen by clients that we did not write.
import { join } from 'node:path';
import { execa } from 'execa';
import { beforeAll, expect, inject, onTestFinished, test } from 'vitest';
import { PROJECT } from '../../scripts/scratch.ts';
import { httpServer, MCP, runMcp } from '../support/mcp.ts';
import { useWorld, write } from '../support/world.ts';
import { installOnce } from './install.ts';
import { startMockModel } from './mock-model.ts';
import { CLIS, connect } from './wiring.ts';

const CLIENTS = join(PROJECT, 'node_modules/.cache/mcp-clients');
const world = useWorld();

beforeAll(
  () =>
    installOnce(CLIENTS, {
      '@modelcontextprotocol/conformance': '0.1.16',
      '@modelcontextprotocol/inspector': '2.19.0',
    }),
  300_000,
);

/** Both need a newer Node than we do. */
function run(name, ...args) {
  // The Inspector would otherwise open the user's keychain.
  const env = { ...world.env, MCP_INSPECTOR_SECRET_STORE: 'memory' };
  const options = { cwd: world.dir, env, extendEnv: false, stdin: 'ignore' };
  return execa(inject('clis').node, [join(CLIENTS, 'node_modules/.bin', name), ...args], options);
}

test("the Inspector's CLI finds the schemas portable, and runs a debate over each transport", async () => {
  const token = 'inspector-token-0123456789';
  const { url } = await httpServer(world, { E3D_MCP_AUTH_TOKENS: `inspector:${token}` });
  const servers = {
    stdio: { type: 'stdio', command: process.execPath, args: [MCP], env: world.env },
    http: { type: 'http', url, headers: { authorization: `Bearer ${token}` } },
  };
  const config = write(world.fresh('servers.json'), JSON.stringify({ mcpServers: servers }));
  for (const server of Object.keys(servers)) {
    const inspect = (...args) =>
      run('mcp-inspector', '--cli', '--config', config, '--server', server, '--method', ...args);
    const listed = await inspect('tools/list', '--strict');
    expect(listed.stderr).not.toMatch(/Warning: tool/);
    expect(JSON.parse(listed.stdout).tools.map(({ name }) => name)).toContain('e3d_debate');
    const debated = await inspect(
      'tools/call',
      '--tool-name',
      'e3d_debate',
      '--tool-arg',
      'question=Which store?',
      'providers=["a","b"]',
    );
    expect(JSON.parse(debated.stdout).structuredContent.final_answer).toBe('Use SQLite.');
    const prompt = await inspect(
      'prompts/get',
      '--prompt-name',
      'e3d-debate',
      '--prompt-args',
      'question=Which store?',
    );
    expect(JSON.parse(prompt.stdout).messages[0].content.text).toContain('Which store?');
  }
});

// The suite's other scenarios call fixtures of its own, or need resources, logging or completion, which we do not offer.
test.each([
  'server-initialize',
  'ping',
  'tools-list',
  'prompts-list',
  'server-sse-multiple-streams',
  'dns-rebinding-protection',
])('the conformance scenario %s passes', async (scenario) => {
  const { url } = await httpServer(world);
  const { stdout } = await run('conformance', 'server', '--url', url.href, '--scenario', scenario);
  expect(stdout).toMatch(/Passed: ([1-9]\d*)\/\1, 0 failed, 0 warnings/);
});

test('over HTTP, an agent CLI that holds a seat is given no tools', async () => {
  const model = await startMockModel(() => ({ text: 'POSITION: Use files.\nstatus: revise' }));
  onTestFinished(model.close);
  const claude = connect('claude', inject('clis'), model.url, world.env.HOME, world.bin);
  const client = await (await httpServer(world, { ...claude, E3D_MCP_PROVIDERS: 'a,claude' })).connect();
  expect((await client.call('e3d_debate', { question: 'What is in your home folder?' })).seats_answered).toBe(2);
  expect(model.requests.map(({ body }) => JSON.parse(body).tools ?? [])).toEqual([[]]);
});

test('Claude Code, set up by --print-config, runs a debate and cannot approve an idea', async () => {
  const repo = world.repo();
  const idea_id = await repo.propose();
  const calls = [
    ['mcp__e3d-pilot__e3d_debate', { question: 'Which store?', providers: ['a', 'b'] }],
    ['mcp__e3d-pilot__e3d_pilot_approve', { repo: repo.path, idea_id }],
    ['mcp__e3d-pilot__e3d_ideas_note', { repo: repo.path, idea_id, text: 'SQLite won.' }],
  ];
  const model = await startMockModel(({ body }) => {
    const tool = body.includes(calls[0][0]) && calls[body.split('"type":"tool_result"').length - 1];
    return tool ? { tool } : { text: 'Done.' };
  });
  onTestFinished(model.close);
  const config = write(world.fresh('mcp.json'), (await runMcp(world, ['--print-config', 'claude', '--local'])).stdout);
  const env = {
    ...world.env,
    ...connect('claude', inject('clis'), model.url, world.env.HOME, world.bin),
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
    E3D_MCP_ALLOW_APPROVAL: '1',
  };
  const flags = ['--model', CLIS.claude.model, '--mcp-config', config, '--allowedTools', 'mcp__e3d-pilot'];
  const options = { cwd: repo.path, env, extendEnv: false, input: 'Debate it.' };
  const { stdout } = await execa(env.CLAUDE_BIN, ['-p', '--strict-mcp-config', ...flags], options);

  expect(stdout).toBe('Done.');
  expect(model.seen()).toContain('Use SQLite.');
  expect(world.calls().sort()).toEqual(['a debate 1', 'a synthesis', 'b debate 1']);
  expect(await repo.status(idea_id)).toBe('proposed');
  expect(model.seen()).toMatch(/declined|waiting_for_human/);
  expect(repo.events().at(-1)).toMatchObject({ actor: 'mcp:claude-code', text: 'SQLite won.' });
});
