import type { Tier } from '../core/plans/routing.ts';
import { honourChoice, parseProviderSpec, type Thinking } from '../core/provider-spec.ts';
import { type Task, type TaskTool, toolsOfRole } from '../core/task-graph.ts';
import type { Job } from '../jobs/job.ts';
import { resolveVoice } from '../providers/registry.ts';
import { policyOf } from './state.ts';

/** Who is asked, and who stands in when they are out of quota. */
export interface Callee {
  provider: string;
  fallbacks: string[];
  /** Set when the task withholds some of its role's tools. */
  tools?: TaskTool[];
}

const USUAL_THINKING: Partial<Record<Tier, Thinking>> = { scout: 'low', reviewer: 'low', deep: 'high' };

/** The provider that a task gets, its own choice included. */
export function coderFor(job: Job, { tier, model }: Pick<Task, 'tier' | 'model'>): string {
  const { routing, choices } = policyOf(job);
  return honourChoice(model, choices, routing[tier].primary);
}

export function calleeFor(job: Job, tier: Tier, task?: Pick<Task, 'model' | 'thinking'>): Callee {
  const { thinkingLevel, fallbacks } = policyOf(job).routing[tier];
  const withThinking = (spec: string): string => {
    const { provider } = resolveVoice(spec, job.access.profile);
    // A CLI fits the level to its model. An API refuses one that its model lacks, so it gets only the user's own choice.
    const level =
      thinkingLevel ??
      (provider.kind === 'api' ? undefined : task?.thinking) ??
      (provider.kind === 'cli' ? USUAL_THINKING[tier] : undefined);
    return level && provider.thinks && !parseProviderSpec(spec)?.thinking ? `${spec}@${level}` : spec;
  };
  const chosen = coderFor(job, { tier, model: task?.model });
  return { provider: withThinking(chosen), fallbacks: fallbacks.filter((spec) => spec !== chosen).map(withThinking) };
}

/** After a failure, a coder's task in an unattended run goes to the deep tier. */
export function calleeOfTask(job: Job, task: Task, retries: number): Callee {
  const escalates = retries > 0 && task.role === 'coder' && task.tier !== 'deep' && policyOf(job).perTask;
  const callee = escalates ? calleeFor(job, 'deep') : calleeFor(job, task.tier, task);
  const usual = toolsOfRole(task.role);
  const tools = usual.filter((tool) => task.tools?.includes(tool) ?? true);
  return tools.length < usual.length ? { ...callee, tools } : callee;
}
