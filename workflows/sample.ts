import { proxyActivities } from '@temporalio/workflow';
import type { SampleInput } from '../src/core/mcp/sampling.ts';

/** Hands one model call to the activity worker inside the editor's MCP server. */
export async function sample(input: SampleInput): Promise<void> {
  const { askEditor } = proxyActivities<{ askEditor(input: SampleInput): Promise<null> }>({
    summary: "The editor's model",
    taskQueue: input.queue,
    scheduleToCloseTimeout: input.timeoutMs,
    heartbeatTimeout: '6s',
    retry: { initialInterval: '100ms', maximumAttempts: 10 },
  });
  await askEditor(input);
}
