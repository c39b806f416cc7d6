import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import {
  CreateMessageRequestSchema,
  ElicitRequestSchema,
  ListRootsRequestSchema,
} from '@modelcontextprotocol/sdk/types.js';
import { execa } from 'execa';
import { expect, onTestFinished } from 'vitest';
import { PROJECT } from '../../scripts/scratch.ts';

export const MCP = join(PROJECT, 'dist/e3d-mcp.cjs');

export const YES = { action: 'accept', content: { confirm: true } };

async function open(transport, { name = 'test-editor', sample, elicit, roots } = {}) {
  const capabilities = { sampling: sample && {}, elicitation: elicit && {}, roots: roots && {} };
  const client = new Client({ name, version: '1' }, { capabilities });
  const [questions, faults] = [[], []];
  if (sample) client.setRequestHandler(CreateMessageRequestSchema, ({ params }, extra) => sample(params, extra));
  if (roots)
    client.setRequestHandler(ListRootsRequestSchema, () => ({
      roots: roots.map((root) => (root.uri ? root : { uri: pathToFileURL(root).href })),
    }));
  if (elicit)
    client.setRequestHandler(ElicitRequestSchema, ({ params }) => {
      questions.push(params.message);
      return elicit(params);
    });
  client.onerror = (error) => faults.push(error.message);
  await client.connect(transport);
  onTestFinished(() => client.close());
  // From here on the client checks each result against the tool's output schema.
  const { tools } = await client.listTools();
  const raw = (tool, input = {}, options?) => client.callTool({ name: tool, arguments: input }, undefined, options);

  return {
    ...{ client, tools, raw, questions, faults },
    pid: transport.pid,

    /** Calls a tool, expects it to succeed, and returns its result. */
    async call(...args) {
      const { isError, content, structuredContent } = await raw(...args);
      expect(isError, content[0].text).toBeFalsy();
      return structuredContent;
    },

    /** Calls a tool, expects it to fail, and returns what it said. */
    async refusal(...args) {
      const { isError, content } = await raw(...args);
      expect([isError, content[0].text]).toEqual([true, expect.stringMatching(/^error: [^\n]+$/)]);
      return content[0].text;
    },
  };
}

/** An editor that starts a server of its own. It offers `sample`, `elicit` and `roots` only when they are given. */
export function editor(world, { env = {}, cwd = world.dir, program = MCP, ...abilities } = {}) {
  const server = { command: process.execPath, args: [program], cwd, env: { ...world.env, ...env } };
  return open(new StdioClientTransport(server), abilities);
}

export function runMcp(world, args, { env = {}, ...options } = {}) {
  const all = { cwd: world.dir, env: { ...world.env, ...env }, extendEnv: false, reject: false, ...options };
  const server = execa(process.execPath, [MCP, ...args], all);
  onTestFinished(() => void server.kill());
  return server;
}

/** A server on a free loopback port. */
export async function httpServer(world, env = {}) {
  const server = runMcp(world, ['--http', '--port', '0'], { env });
  let log = '';
  server.stderr.on('data', (chunk) => {
    log += chunk;
  });
  await expect.poll(() => log).toMatch(/listening on \S+\n/);
  const url = new URL(/listening on (\S+)/.exec(log)[1]);
  return {
    url,
    log: () => log,
    kill: () => server.kill('SIGKILL') && server,
    async connect(token?, abilities?) {
      const headers = token ? { authorization: `Bearer ${token}` } : {};
      const transport = new StreamableHTTPClientTransport(url, { requestInit: { headers } });
      return { ...(await open(transport, abilities)), session: transport.sessionId };
    },
  };
}

/** Makes a call that is left open, and returns the id of its debate as soon as progress names it. */
export async function openDebate(client, input, options = {}) {
  const messages = [];
  const result = client.raw('e3d_debate', input, { ...options, onprogress: ({ message }) => messages.push(message) });
  result.catch(() => {});
  await expect.poll(() => messages[0]).toMatch(/debate-\w+/);
  return { id: /debate-\w+/.exec(messages[0])[0], result, messages };
}

export async function endOf(client, debate_id, more = {}) {
  let result = {};
  const hasEnded = async () => {
    result = await client.call('e3d_debate_result', { debate_id, ...more });
    return result.finished_at;
  };
  await expect.poll(hasEnded, { interval: 150 }).toBeTruthy();
  return result;
}
