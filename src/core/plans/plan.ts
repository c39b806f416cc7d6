import * as z from 'zod';
import { command } from '../config.ts';
import { UserError } from '../errors.ts';
import { globMatcher } from '../globs.ts';
import { LIMITS } from '../limits.ts';
import { THINKING_LEVELS } from '../provider-spec.ts';
import { inDependencyOrder, READING_TOOLS, ROLES, TASK_STATUSES, TASK_TOOLS, type Task } from '../task-graph.ts';
import { validate } from '../validate.ts';
import { fromPiName } from './routing.ts';
import { GOAL, type PlanContext } from './types.ts';

const text = z.string().trim().min(1).max(LIMITS.summaryChars);

const taskSchema = z.strictObject({
  id: z
    .string()
    .regex(/^[A-Za-z0-9](?:[\w-]|\.(?!\.|$)){0,63}$/, 'expected up to 64 letters, digits, dots, dashes or underscores'),
  title: text,
  description: text,
  dependencies: z.array(z.string()),
  filesToTouch: z
    .array(
      z
        .string()
        .max(1000)
        .transform((path) => path.replace(/^\.\//, '')),
    )
    .max(LIMITS.filesPerTask),
  verificationCommand: command.max(LIMITS.summaryChars),
  role: z.enum(ROLES).default('coder'),
  complexityTier: z.enum(['scout', 'fast', 'standard', 'deep']).optional(),
  model: z.string().max(200).nullish(),
  thinkingLevel: z.enum(THINKING_LEVELS).nullish(),
  allowedTools: z.array(z.enum(TASK_TOOLS)).min(1).optional(),
  // The controller owns these. They are accepted so that a saved plan can be run again, and are never believed.
  status: z.enum(TASK_STATUSES, { error: ({ input }) => `unknown state ${JSON.stringify(input)}` }).optional(),
  retries: z.number().optional(),
  gitCheckpoint: z.string().nullish(),
  resultSummary: z.string().nullish(),
  lastError: z.string().nullish(),
});

const planSchema = z.strictObject({
  version: z.literal(1).optional(),
  goal: z.string().optional(),
  tasks: z.array(taskSchema).max(LIMITS.planTasks),
});

/** Returns a test that says why a path cannot be reserved, or undefined when it can. */
export function reservationRule({
  shape,
  protectedPaths,
}: Pick<PlanContext, 'shape' | 'protectedPaths'>): (path: string) => string | undefined {
  const [folders, links, isProtected] = [new Set(shape.folders), new Set(shape.links), globMatcher(protectedPaths)];
  return (path) => {
    const parts = path.split('/');
    if (path.startsWith('/') || parts.includes('..')) return 'is outside the repository';
    if (path.endsWith('/') || folders.has(path)) return 'is a directory';
    if (/[*?{}]/.test(path)) return 'is a glob';
    if (/[\\\p{Cc}]/u.test(path) || parts.some((part) => part === '' || part === '.'))
      return 'is not a plain relative path';
    const forbidden = parts.find((part) => /^(\.git|\.pi|node_modules)$/i.test(part));
    if (forbidden) return `is inside ${forbidden}`;
    if (parts.some((_, index) => links.has(parts.slice(0, index + 1).join('/'))))
      return 'is, or is behind, a symlink or submodule';
    return isProtected(path) ? 'is protected' : undefined;
  };
}

function cycleIn(tasks: Task[]): string[] {
  const ordered = new Set(inDependencyOrder(tasks));
  const stuck = new Map(tasks.filter((task) => !ordered.has(task)).map((task) => [task.id, task]));
  const path: string[] = [];
  let [id] = stuck.keys();
  while (id !== undefined && !path.includes(id)) {
    path.push(id);
    id = stuck.get(id)?.dependencies.find((other) => stuck.has(other));
  }
  return id === undefined ? [] : [...path.slice(path.indexOf(id)), id];
}

function problemsOf(tasks: Task[], context: PlanContext): string[] {
  const whyNot = reservationRule(context);
  const known = new Set([...context.verified, ...tasks.map(({ id }) => id)]);
  // Ids name files, and some file systems ignore case.
  const [seen, spent] = [new Set<string>(), new Set(context.spent.map((id) => id.toLowerCase()))];
  const problems = tasks.flatMap(({ id, dependencies, files, role, tools }) => {
    const repeated = seen.size === seen.add(id.toLowerCase()).size;
    return [
      repeated && 'has a duplicate id',
      spent.has(id.toLowerCase()) && 'has the id of a task that is already verified or has failed',
      role === 'coder' && files.length === 0 && 'reserves no file',
      role === 'coder' &&
        tools?.every((tool) => READING_TOOLS.some((reading) => reading === tool)) &&
        'is allowed no tool that can change a file',
      role !== 'coder' && files.length > 0 && `is a ${role}, which cannot change files`,
      ...dependencies.map((other) => !known.has(other) && `depends on the unknown task "${other}"`),
      ...files.map((path) => whyNot(path) && `reserves "${path}", which ${whyNot(path)}`),
    ].flatMap((problem) => (problem ? [`task "${id}" ${problem}`] : []));
  });
  const cycle = cycleIn(tasks);
  if (cycle.length > 0) problems.push(`there is a dependency cycle: ${cycle.join(' -> ')}`);
  if (tasks.length === 0 && context.spent.length === 0) problems.push('it has no tasks');
  const size = tasks.reduce(
    (sum, { id, files, dependencies }) => sum + [id, ...files, ...dependencies].join('","').length,
    0,
  );
  if (size > LIMITS.planGraphChars)
    problems.push(`its ids, dependencies and file names are over ${LIMITS.planGraphChars} characters in all`);
  return problems;
}

/** Checks a plan in the original autopilot's schema, and turns it into tasks. The error names every fault. */
export function parsePlan(
  value: unknown,
  subject: string,
  context: PlanContext,
): { goal?: string; tasks: Task[]; checkpoints: Map<string, string> } {
  const plan = validate(planSchema, value, subject);
  const tasks = plan.tasks.map(
    (task): Task => ({
      id: task.id,
      title: task.title,
      description: task.description,
      dependencies: [...new Set(task.dependencies)],
      files: [...new Set(task.filesToTouch)],
      verify: [task.verificationCommand],
      role: task.role,
      tier: task.role === 'coder' ? (task.complexityTier ?? 'standard') : task.role,
      model: task.model ? fromPiName(task.model) : undefined,
      thinking: task.thinkingLevel ?? undefined,
      tools: task.allowedTools,
      context: GOAL,
    }),
  );
  const problems = problemsOf(tasks, context);
  if (problems.length > 0)
    throw new UserError(`${subject} is invalid: ${problems.slice(0, 20).join('; ')}. Correct it and try again.`);
  const checkpoints = new Map(
    plan.tasks.flatMap(({ id, gitCheckpoint }) => (gitCheckpoint ? [[id, gitCheckpoint]] : [])),
  );
  return { goal: plan.goal, tasks, checkpoints };
}
