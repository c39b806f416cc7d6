import { setMaxListeners } from 'node:events';
import { Writable } from 'node:stream';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
import type { ContextFor } from '../app/caller.ts';
import { UserError } from '../core/errors.ts';
import { LIMITS } from '../core/limits.ts';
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
  const transport = new StdioServerTransport(process.stdin, output, { maxBufferSize: LIMITS.fileBytes });
  const { server, settled } = await connectServer(transport, {
    contextFor,
    tools: LOCAL_TOOLS,
    principal: PRINCIPALS.local,
    remote: false,
    secrets: [],
    connectionOf: () => closed.signal,
  });
  // The transport closes by itself only when a message is too large.
  const overflowed = await new Promise<boolean>((resolve) => {
    server.onclose = () => resolve(true);
    process.stdin.once('end', () => resolve(false));
    for (const stream of [process.stdout, process.stderr]) stream.on('error', () => resolve(false));
  });
  // Requests that came with the end of the input are still answered, and a cancellation among them is carried out.
  await nextTurn();
  closed.abort();
  await settled();
  await nextTurn();
  await new Promise((resolve) => output.end(resolve));
  if (overflowed)
    throw new UserError(`A message is over ${LIMITS.fileBytes / 2 ** 20} MB. Start the server again, and send less.`);
}
