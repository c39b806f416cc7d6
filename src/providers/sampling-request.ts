import { Context } from '@temporalio/activity';
import type { SampleInput } from '../core/mcp/sampling.ts';
import { sha256 } from '../system/digest.ts';

/** Returns false when the engine cannot be reached just now. A call that was sent before is joined. */
export function send(job: string, input: SampleInput): Promise<boolean> {
  const { client, info } = Context.current();
  const started = client.workflow.start('sample', {
    workflowId: `${job}-sample-${sha256(`${input.queue} ${input.dir}`).slice(0, 12)}`,
    workflowIdConflictPolicy: 'USE_EXISTING',
    taskQueue: info.taskQueue,
    args: [input],
  });
  return started.then(
    () => true,
    () => false,
  );
}
