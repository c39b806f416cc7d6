import {
  CancellationScope,
  condition,
  defineQuery,
  defineSignal,
  setCurrentDetails,
  setDefaultSignalHandler,
  setHandler,
} from '@temporalio/workflow';
import type { AskName, BriefOf, CallRequest } from '../src/core/asks/index.ts';
import type { CallResult, Ending } from '../src/core/job.ts';
import { type AutopilotInput, CONTROLS, type ControlSignal } from '../src/core/plans/types.ts';
import { MAIN_WORKTREE } from '../src/core/run.ts';
import type { Control, GraphResult } from '../src/core/task-graph.ts';
import { ask } from './ask.ts';
import { signed } from './interceptors.ts';
import { pause, runJob, stop } from './job.ts';
import { startGraph } from './start-graph.ts';
import { step } from './step.ts';
import { controlSignal } from './task-graph.ts';

const statusQuery = defineQuery<Control>('status');

/** From a goal to verified commits. All that it has done is stored with the job, so resuming is starting it again. */
export async function autopilot({ job, parallel, planOnly, control: asked }: AutopilotInput): Promise<Ending> {
  const work = new CancellationScope();
  let control = asked;
  let graph: ReturnType<typeof startGraph> | undefined;
  let over = false;

  for (const name of CONTROLS) {
    setHandler(defineSignal<[ControlSignal?]>(name), (message) => {
      if (message?.signal !== name || message.serial <= control.serial || over) return;
      control = { serial: message.serial, paused: name !== 'resume', autoWait: message.autoWait ?? control.autoWait };
      if (name === 'stop') work.cancel();
    });
  }
  setDefaultSignalHandler(() => {});
  setHandler(statusQuery, () => control);

  /** Passes each wish on to the executor, and then records it, which is what the sender waits for. */
  async function relay(): Promise<void> {
    for (let relayed = asked; ; ) {
      await condition(() => control !== relayed);
      relayed = control;
      // The executor may have just ended, and then the next one is started with the wish.
      await graph?.then((handle) => handle.signal(controlSignal, relayed)).catch(() => {});
      await step(relayed.paused ? 'Pause' : 'Resume').recordControl({ job, control: relayed });
    }
  }

  async function consult<Name extends AskName>(
    request: Omit<CallRequest<Name>, 'job'>,
  ): Promise<CallResult<BriefOf<Name>>> {
    for (;;) {
      if (control.paused) pause('paused');
      const result = await ask({ ...request, job, worktree: MAIN_WORKTREE, leaveQuota: true } as CallRequest<Name>);
      if (result.ok || !result.quota) return result;
      if (!control.autoWait) pause('paused_quota');
      const until = result.quota.resetAt;
      await step('Record the wait for quota').recordPlanningWait({ job, until });
      await condition(() => control.paused, Math.max(until - Date.now(), 1), { summary: 'Wait for quota' });
    }
  }

  /** Returns why there is no new plan, if there is none. */
  async function plan(round: number): Promise<string | undefined> {
    const { scouts, scout, supervisor, context, progress } = await step('Prepare to plan').preparePlanning({
      job,
      round,
    });
    setCurrentDetails(round === 0 ? 'Scouting and planning' : 'Planning again');
    const reports = await Promise.all(
      Array.from({ length: scouts }, (_, index) =>
        consult({ ...scout, id: `scout-${index + 1}`, ask: 'scout', input: { index, of: scouts }, heading: 'Scout' }),
      ),
    );
    const briefs = reports.flatMap((report) => (report.ok ? [report.document] : []));
    const [first] = reports;
    if (briefs.length === 0 && first && !first.ok) return `no scout answered (${first.provider}: ${first.reason})`;

    const heading = round === 0 ? 'Plan' : `Plan again (${round})`;
    const planned = await consult({
      ...supervisor,
      id: `plan-${round + 1}`,
      ask: 'plan',
      input: { briefs, context, progress },
      heading,
    });
    if (!planned.ok) return `${planned.provider} gave no usable plan (${planned.reason})`;
    if (planned.brief.tasks === 0) return 'the supervisor sees no other way';
    await step('Adopt the plan').adoptPlan({ job, round, tasks: planned.document });
    return undefined;
  }

  async function execute(): Promise<GraphResult> {
    setCurrentDetails('Running the tasks');
    for (;;) {
      graph = startGraph({ job, parallel, control });
      const result = signed(await (await graph).result());
      if (result.halt) stop(result.halt);
      // A `resume` may have crossed with the executor's end.
      const resumed = !control.paused && (result.waiting === 'paused' || control.autoWait);
      if (!result.waiting) return result;
      if (!resumed) pause(result.waiting);
    }
  }

  async function story(): Promise<void> {
    const run = await step('Read the run').loadRun({ job });
    if (run.control.serial > control.serial) control = run.control;
    relay().catch(() => {});
    if (!run.planned) {
      // A setup that fails is met again, and reported, by the first task.
      const [problem] = await Promise.all([
        plan(0),
        planOnly || step('Warm up worktrees').warmWorktrees({ job, count: Math.min(parallel, 2) }),
      ]);
      if (problem) stop(problem);
    }
    if (planOnly) pause('planned');

    for (let round = run.replanned + 1; ; round++) {
      const { failures } = await execute();
      if (failures.length === 0) break;
      const problem = round <= run.replans ? await plan(round) : '';
      if (problem !== undefined) stop([...failures, problem].filter(Boolean).join('; '));
    }
    setCurrentDetails('Verifying the whole result');
    const { setback } = await step('Verify the whole result').verifyRun({ job });
    if (setback) stop(`every task is verified, but on the whole result ${setback.reason}`);
  }

  return runJob(
    () => work.run(story),
    (ending) => {
      over = true;
      return step('Save work and write the summary').closeAutopilot({ job, ending });
    },
  );
}
