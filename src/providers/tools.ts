import type { Access } from '../core/provider-spec.ts';
import { READING_TOOLS, TASK_TOOLS, type TaskTool } from '../core/task-graph.ts';
import type { ProviderCall } from './provider.ts';

const BY_ACCESS: Record<Access, readonly TaskTool[]> = { text: [], read: READING_TOOLS, edit: TASK_TOOLS };

type Grant = Pick<ProviderCall, 'access' | 'tools'>;

/** The tools of the call's level of access, less those that its task withholds. */
export const toolsOf = ({ access, tools }: Grant): TaskTool[] =>
  BY_ACCESS[access].filter((tool) => tools?.includes(tool) ?? true);

/** The same by a provider's own names. */
export const toolsNamed = <Name extends string>(call: Grant, names: Record<TaskTool, Name>): Name[] => [
  ...new Set(toolsOf(call).map((tool) => names[tool])),
];
