import { type ChildWorkflowHandle, startChild, uuid4, workflowInfo } from '@temporalio/workflow';
import type { GraphInput } from '../src/core/task-graph.ts';
import { taskGraph } from './task-graph.ts';

/** Starts the executor on the job's stored tasks. */
export function startGraph(input: GraphInput): Promise<ChildWorkflowHandle<typeof taskGraph>> {
  return startChild(taskGraph, {
    workflowId: `${input.job}-tasks-${uuid4().slice(0, 6)}`,
    args: [input],
    staticSummary: 'Run the tasks',
    typedSearchAttributes: workflowInfo().typedSearchAttributes,
  });
}
