import * as z from 'zod';
import { autopilotStatus, type RunView } from '../../app/autopilot.ts';
import { pauseAutopilot, stopAutopilot } from '../../app/autopilot-control.ts';
import { previewResume, previewRun, resumeShownRun, startShownRun } from '../../app/caller-autopilot.ts';
import { LIMITS } from '../../core/limits.ts';
import { mcpSettings } from '../../core/mcp/settings.ts';
import { shellLine } from '../../core/shell.ts';
import { tasksInFocus } from '../../core/task-focus.ts';
import { count, paragraphs } from '../../core/text.ts';
import { type Consent, consent, quotedText, seenWords } from '../person.ts';
import { amount, type Call, maybeText, repoTool, text, texts, words } from '../tool.ts';
import { handOverShape } from './shapes.ts';

const runShape = z.object({
  run_id: text,
  status: text,
  reason: maybeText,
  goal: text,
  pause_requested: z.boolean(),
  quota_resets_at: maybeText,
  task_counts: z.record(text, amount),
  tasks: z.array(
    z.object({
      id: text,
      title: text,
      status: text,
      dependencies: texts,
      model: text,
      filesToTouch: texts,
      verificationCommand: text,
      retries: amount,
      gitCheckpoint: maybeText,
      lastError: maybeText,
    }),
  ),
  usage: z.object({ calls: amount, usd: amount, unknown_price_calls: amount }),
  branch: maybeText,
  failure_output: maybeText,
  saved_refs: texts,
});

/** Editors refuse a result of more than some tens of thousands of tokens. */
const MOST_TASKS = 100;

function shownRun(run: RunView): z.input<typeof runShape> {
  const task_counts: Record<string, number> = {};
  for (const { status } of run.tasks) task_counts[status] = (task_counts[status] ?? 0) + 1;
  return { ...run, task_counts, tasks: tasksInFocus(run.tasks, MOST_TASKS) };
}

const launchShape = z.object({
  outcome: z.enum(['started', 'declined', 'waiting_for_human']),
  ...handOverShape,
  run_id: text.optional(),
  status: text.optional(),
  check_with: text.optional(),
});

const started = ({ run_id, status }: RunView) =>
  ({ outcome: 'started', run_id, status, check_with: 'e3d_autopilot_status' }) as const;

function notStarted(refusal: Exclude<Consent, { answer: 'yes' }>, command: string[]): z.input<typeof launchShape> {
  return refusal.answer === 'no'
    ? { outcome: 'declined' }
    : {
        outcome: 'waiting_for_human',
        why: refusal.why,
        cli_command: shellLine(['e3d-pilot', 'autopilot', ...command]),
      };
}

const terms = ({ context }: Call, models: string): string =>
  `Agents will write and run code with no further approval, for up to ${mcpSettings.jobTimeout.read(context.env)} s, and commit it to a branch of their own. This spends your credits with: ${models}.`;

const route = words(300).optional();

const start = repoTool({
  name: 'e3d_autopilot_start',
  title: 'Start autopilot',
  description:
    'Turns a goal into verified commits on a new branch, unattended. It runs code with no further gate, so only the person can start it: they are asked in the editor, or you get a command to show them.',
  effect: 'codes',
  input: {
    goal: seenWords(4000),
    plan_only: z.boolean().default(false).describe('Stop after planning. e3d_autopilot_resume carries the plan out.'),
    parallel: z.int().min(1).max(LIMITS.coders).optional().describe('Coders at once. Default: 3.'),
    model: route.describe("One provider for all of the work. Default: the repository's routing."),
    reviewer: route.describe('The provider that reviews.'),
  },
  output: launchShape,
  async run({ plan_only: planOnly, ...rest }, call) {
    const run = { ...rest, planOnly };
    const { repo, goal, parallel, model, reviewer } = run;
    const shown = await previewRun(call.context, run);
    const answer = await consent(
      call,
      'Start autopilot',
      paragraphs(`Start autopilot in ${repo} on this goal?`, quotedText(goal), terms(call, shown.models)),
    );
    if (answer.answer === 'yes') return started(await startShownRun(call.context, run, shown));
    const flags = Object.entries({ parallel, model, reviewer }).flatMap(([name, value]) =>
      value === undefined ? [] : [`--${name}=${value}`],
    );
    return notStarted(answer, [
      'run',
      '--repo',
      repo,
      '--branch',
      ...(planOnly ? ['--plan-only'] : []),
      ...flags,
      '--',
      goal,
    ]);
  },
});

const resume = repoTool({
  name: 'e3d_autopilot_resume',
  title: 'Resume autopilot',
  description: 'Goes on with a paused, stopped or planned run. Like starting one, it needs the person.',
  effect: 'codes',
  input: {},
  output: launchShape,
  async run({ repo }, call) {
    const shown = await previewResume(call.context, repo);
    const { run, models, barred } = shown;
    const left = run.tasks.filter(({ status }) => status !== 'verified').length;
    const question = paragraphs(
      `Resume autopilot run ${run.run_id} in ${repo}, with ${count(left, 'task')} left of this goal?`,
      quotedText(run.goal),
      terms(call, models),
    );
    const answer: Consent = barred
      ? { answer: 'unasked', why: barred }
      : await consent(call, 'Resume autopilot', question);
    return answer.answer === 'yes'
      ? started(await resumeShownRun(call.context, { repo, actor: call.actor }, shown))
      : notStarted(answer, ['resume', '--repo', repo]);
  },
});

const status = repoTool({
  name: 'e3d_autopilot_status',
  title: 'Show the autopilot run',
  description: `Returns the repository's latest run: its branch, its cost, and up to ${MOST_TASKS} tasks, with those under way or failed among them.`,
  effect: 'reads',
  input: {},
  output: runShape,
  run: async (input, { context }) => shownRun(await autopilotStatus(context, input)),
});

const pause = repoTool({
  name: 'e3d_autopilot_pause',
  title: 'Pause autopilot',
  description: 'Lets the attempts under way finish, and starts no more.',
  effect: 'records',
  input: {},
  output: runShape,
  run: (input, { context, actor }) => pauseAutopilot(context, { ...input, actor }).then(shownRun),
});

const stop = repoTool({
  name: 'e3d_autopilot_stop',
  title: 'Stop autopilot',
  description: 'Ends the agents now. Their edits are saved under git refs, and the run can be resumed.',
  effect: 'stops',
  input: {},
  output: runShape,
  run: (input, { context, actor }) => stopAutopilot(context, { ...input, actor }).then(shownRun),
});

export const autopilotTools = [start, status, pause, resume, stop];
