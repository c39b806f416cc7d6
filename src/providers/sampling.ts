import { existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { CallError } from '../core/errors.ts';
import { SAMPLE_FILES, SAMPLING, type SampleReply, type SampleRequest, samplingQueue } from '../core/mcp/sampling.ts';
import { mcpSettings } from '../core/mcp/settings.ts';
import { readJsonIfPresent, writeWhole } from '../system/files.ts';
import { isRunning } from '../system/liveness.ts';
import { cutShort } from './failures.ts';
import type { Answer, Provider, ProviderCall } from './provider.ts';

const POLL_MS = 25;
const CHECK_MS = 500;

async function replyOf(editorPid: number, { job, dir, timeoutMs, signal }: ProviderCall): Promise<SampleReply> {
  const { send } = await import('./sampling-request.ts');
  const path = join(dir, SAMPLE_FILES.reply);
  const deadline = Date.now() + timeoutMs;
  let [sent, checkedAt] = [false, 0];
  while (!existsSync(path)) {
    if (signal.aborted) return { error: 'it was not waited for' };
    if (Date.now() > deadline)
      return { error: `it gave no answer in ${timeoutMs / 1000} s. Raise ${mcpSettings.samplingTimeout.name}` };
    if (Date.now() - checkedAt > CHECK_MS) {
      checkedAt = Date.now();
      if (!isRunning(editorPid) && !existsSync(path)) return { error: 'the editor went away' };
      if (!sent) sent = await send(job, { queue: samplingQueue(job, editorPid), dir, timeoutMs });
    }
    await sleep(POLL_MS);
  }
  return readJsonIfPresent(path) as SampleReply;
}

async function callEditor(editorPid: number, call: ProviderCall): Promise<Answer> {
  const { prompt, model: hint, timeoutMs, dir } = call;
  const request = join(dir, SAMPLE_FILES.request);
  writeWhole(request, JSON.stringify({ prompt, hint, timeoutMs } satisfies SampleRequest));
  // Taking the request away tells the editor's side to stop.
  const reply = await replyOf(editorPid, call).finally(() => rmSync(request, { force: true }));
  // Not retried, and counted as no call: the person may have refused, and must not be asked again and again.
  if ('error' in reply) throw new CallError('unavailable', reply.error);
  if (reply.cutShort) throw cutShort();
  return reply;
}

/** The models of the editor whose MCP server, with this process id, started the job. */
export function samplingProvider(editorPid: number | undefined): Provider {
  return {
    name: SAMPLING,
    kind: 'editor',
    family: null,
    access: ['text'],
    judges: true,
    settings: [mcpSettings.samplingTimeout],
    keys: [],
    defaultModel: () => undefined,
    timeout: mcpSettings.samplingTimeout.read,
    missing: () =>
      editorPid ? undefined : "it is an editor's own model. Start the job from an editor that offers MCP sampling",
    volunteers: () => false,
    call: (call) => callEditor(editorPid as number, call),
  };
}
