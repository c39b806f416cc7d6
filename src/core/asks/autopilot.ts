import { rootMessage } from '../errors.ts';
import type { Ref } from '../job.ts';
import { parsePlan } from '../plans/plan.ts';
import { AUTOPILOT_REQUEST, type AutopilotRequest, GOAL, type PlanContext } from '../plans/types.ts';
import { FENCE, linesOf, Unreadable } from '../replies.ts';
import { WORKSPACE, type Workspace } from '../run.ts';
import { fenced, paragraphs } from '../text.ts';
import type { Artifacts, Ask } from './ask.ts';
import { groundRules } from './execute.ts';

const ANGLES = [
  'the files and functions that the goal involves, and how they fit together',
  'how the project is built and tested, with the exact commands, and its conventions',
  'what could break: callers, shared files, and edge cases',
];

export const MOST_SCOUTS = ANGLES.length;

function opening(artifacts: Artifacts): string {
  return paragraphs(
    'A team of coding agents will reach the goal below in the repository in your working folder. Read what you need there, and change nothing. Nobody can answer questions.',
    `# The goal\n\n${artifacts.read(GOAL).trim()}`,
    groundRules(artifacts.readJson<Workspace>(WORKSPACE)),
  ).trimEnd();
}

const charsEach = (artifacts: Artifacts, scouts: number): number =>
  Math.floor(artifacts.readJson<AutopilotRequest>(AUTOPILOT_REQUEST).briefChars / scouts);

export const scout: Ask<{ index: number; of: number }, null> = {
  stage: 'scout',
  access: 'read',
  prompt: ({ index, of }, artifacts) =>
    paragraphs(
      opening(artifacts),
      `# Your task\n\nYou are a scout. Report to the planner on ${ANGLES.filter((_, angle) => angle % of === index).join('; and on ')}. \
Give exact paths. Only the first ${charsEach(artifacts, of)} characters of your reply are passed on.`,
    ),
  parse: (reply, { of }, artifacts) => ({ brief: null, document: reply.slice(0, charsEach(artifacts, of)) }),
};

const PLAN_FORMAT = `Reply with one JSON object in a code fence:

\`\`\`json
{"tasks": [{
  "id": "short-id",
  "title": "An imperative commit subject",
  "description": "All that a coder who sees only the goal and the repository needs, with acceptance criteria",
  "dependencies": ["ids of tasks that must land first"],
  "filesToTouch": ["exact/relative/file.ts"],
  "verificationCommand": "a non-interactive shell command that fails unless the task is done",
  "complexityTier": "fast, standard or deep"
}]}
\`\`\`

Each task becomes one commit, is verified and reviewed alone, and must leave the repository working. Tasks that share no \
file and no dependency run at once, so prefer that. List every file that a task creates, changes or deletes, tests and \
lockfiles included: no directories, globs, symlinks, or anything in .git, .pi or node_modules. Dependencies are already \
installed. Plan no pushing, publishing or deploying.`;

/** The last fenced JSON object, or failing that the outermost braces. */
function jsonIn(reply: string): unknown {
  const lines = linesOf(reply);
  const start = lines.findLastIndex((line, index) => FENCE.test(line) && /^\s*\{/.test(lines[index + 1] ?? ''));
  const end = lines.findIndex((line, index) => index > start && FENCE.test(line));
  return JSON.parse(
    start >= 0 && end > 0
      ? lines.slice(start + 1, end).join('\n')
      : reply.slice(reply.indexOf('{'), reply.lastIndexOf('}') + 1),
  );
}

export const plan: Ask<{ briefs: Ref[]; context: Ref; progress?: Ref }, { tasks: number }> = {
  stage: 'plan',
  access: 'read',
  tries: 3,
  prompt: ({ briefs, progress }, artifacts) =>
    paragraphs(
      opening(artifacts),
      ...briefs.map((brief, index) => `# Scout ${index + 1} reports\n\n${fenced(artifacts.read(brief))}`),
      progress && artifacts.read(progress).trim(),
      '# Your task',
      progress
        ? "You are the supervisor. Plan what remains in a way that avoids those failures. Your plan replaces every task that \
is not verified. Verified tasks stay as they are: do not list them, though you may depend on them. Give a failed task's \
successor a new id. If the goal cannot be reached, give an empty list."
        : 'You are the supervisor. Split the goal into as few tasks as it needs.',
      PLAN_FORMAT,
    ),
  parse(reply, { context }, artifacts) {
    try {
      const { tasks } = parsePlan(jsonIn(reply), 'the plan', artifacts.readJson<PlanContext>(context));
      return { brief: { tasks: tasks.length }, document: JSON.stringify(tasks) };
    } catch (error) {
      throw new Unreadable(
        error instanceof SyntaxError
          ? `it holds no valid JSON (${error.message})`
          : rootMessage(error).replace(/\. Correct it.*/, ''),
      );
    }
  },
};
