import { fileURLToPath } from 'node:url';
import type { Server } from '@modelcontextprotocol/sdk/server/index.js';
import { ErrorCode, McpError } from '@modelcontextprotocol/sdk/types.js';
import * as z from 'zod';
import { rootMessage, UserError } from '../core/errors.ts';
import type { Sampler } from '../core/mcp/sampling.ts';
import type { Call } from './tool.ts';

const PERSON_MS = 600_000;
const ROOTS_MS = 10_000;
const SAMPLE_TOKENS = 4000;

/** The SDK goes on listening to a request's signal after the answer, and would then cancel a request that is over. */
async function until<Result>(signal: AbortSignal, request: (signal: AbortSignal) => Promise<Result>): Promise<Result> {
  signal.throwIfAborted();
  const pending = new AbortController();
  const abort = (): void => pending.abort('The answer is no longer wanted.');
  signal.addEventListener('abort', abort);
  return request(pending.signal).finally(() => signal.removeEventListener('abort', abort));
}

export function samplerOf(server: Server): Sampler | undefined {
  if (!server.getClientCapabilities()?.sampling) return undefined;
  return async ({ prompt, hint, timeoutMs }, unwanted) => {
    try {
      const { content, model, stopReason } = await until(unwanted, (signal) =>
        server.createMessage(
          {
            messages: [{ role: 'user', content: { type: 'text', text: prompt } }],
            maxTokens: SAMPLE_TOKENS,
            includeContext: 'none',
            modelPreferences: { hints: hint ? [{ name: hint }] : undefined, intelligencePriority: 0.8 },
          },
          { signal, timeout: timeoutMs },
        ),
      );
      return { text: content.type === 'text' ? content.text : '', model, cutShort: stopReason === 'maxTokens' };
    } catch (error) {
      return { error: `the editor gave no answer (${rootMessage(error)})` };
    }
  };
}

export function personOf(server: Server, over: AbortSignal): Call['askPerson'] {
  if (!server.getClientCapabilities()?.elicitation?.form) return undefined;
  return async (title, message) => {
    const confirm = { type: 'boolean', title, default: false } as const;
    const requestedSchema = { type: 'object' as const, properties: { confirm }, required: ['confirm'] };
    const reply = await until(over, (signal) =>
      server.elicitInput({ message, requestedSchema }, { signal, timeout: PERSON_MS }),
    ).catch(() => undefined);
    if (!reply || over.aborted) return 'unasked';
    return reply.action === 'accept' && reply.content?.confirm === true ? 'yes' : 'no';
  };
}

/** The SDK's own schema refuses a whole list for one entry that is no file: URL. Cursor sends bare paths. */
const rootsShape = z.object({ roots: z.array(z.object({ uri: z.string() })) });

function folderAt({ uri }: { uri: string }): string[] {
  if (uri.startsWith('/')) return [uri];
  return /^file:\/\/(localhost)?\//.test(uri) ? [fileURLToPath(uri)] : [];
}

/** Asked for each time, since the person may close a folder. */
export async function foldersOf(server: Server, over: AbortSignal): Promise<string[]> {
  if (!server.getClientCapabilities()?.roots) return [];
  try {
    const { roots } = await until(over, (signal) =>
      server.request({ method: 'roots/list' }, rootsShape, { signal, timeout: ROOTS_MS }),
    );
    return roots.flatMap(folderAt);
  } catch (error) {
    // Some editors announce roots and have no such method.
    if (error instanceof McpError && error.code === ErrorCode.MethodNotFound) return [];
    throw new UserError(`The editor did not list its workspace folders (${rootMessage(error)}). Try again.`);
  }
}
