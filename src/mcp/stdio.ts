import { setMaxListeners } from 'node:events';
import { Writable } from 'node:stream';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
import type { ContextFor } from '../app/caller.ts';
import { connectServer } from './server.ts';
import { PRINCIPALS } from './tokens.ts';
import { LOCAL_TOOLS } from './tools/index.ts';

/** Standard output, for the protocol alone. Whatever else writes to it from now on goes to standard error. */
function takeStdout(): Writable {
  const write = process.stdout.write.bind(process.stdout);
  process.stdout.write = process.stderr.write.bind(process.stderr);
  return new Writable({ write: (chunk, _, done) => void write(chunk, () => done()) });
}

/** Serves the editor that started this process, until it goes. Its jobs go on. */
export async function serveStdio(contextFor: ContextFor): Promise<void> {
  const output = takeStdout();
  const closed = new AbortController();
  setMaxListeners(0, closed.signal);
  const { server, settled } = await connectServer(new StdioServerTransport(process.stdin, output), {
    contextFor,
    tools: LOCAL_TOOLS,
    principal: PRINCIPALS.local,
    remote: false,
    secrets: [],
    connectionOf: () => closed.signal,
  });
  await new Promise<void>((resolve) => {
    server.onclose = resolve;
    process.stdin.once('end', resolve);
    for (const stream of [process.stdout, process.stderr]) stream.on('error', () => resolve());
  });
  // Requests that came with the end of the input are still answered, and a cancellation among them is carried out.
  await nextTurn();
  closed.abort();
  await settled();
  await nextTurn();
  await new Promise((resolve) => output.end(resolve));
}
