import { closeAutopilot, verifyRun } from '../src/autopilot/close.ts';
import { adoptPlan, loadRun, preparePlanning } from '../src/autopilot/planning.ts';
import { callModel } from '../src/calls/call-model.ts';
import type { CallRequest } from '../src/core/asks/index.ts';
import type { DebateRecord, Place } from '../src/core/debate/types.ts';
import type { Ending, JobInput, Ref } from '../src/core/job.ts';
import { CONTROL, PLANNING_WAIT } from '../src/core/plans/types.ts';
import type { Control } from '../src/core/task-graph.ts';
import { closeDebate } from '../src/debates/close.ts';
import { awaitTurn } from '../src/debates/queue.ts';
import { finishAttempt, openAttempt } from '../src/executor/attempt.ts';
import { checkAttempt } from '../src/executor/check.ts';
import { landAttempt } from '../src/executor/land.ts';
import { failuresOf, loadGraph } from '../src/executor/state.ts';
import { warmWorktrees } from '../src/executor/worktrees.ts';
import { Job } from '../src/jobs/job.ts';
import type { Signer } from '../src/system/signer.ts';
import { discoveryActivities } from './discovery.ts';
import { type Closing, durable, jobStep } from './durable.ts';
import { fleetActivities, type TargetActivities, type TurnActivities } from './fleet.ts';
import type { HostedActivities } from './hosted.ts';
import { pipelineActivities } from './pipeline.ts';
import type { ScheduleActivities } from './schedules.ts';

export function createActivities(home: string, signer: Signer) {
  const step = jobStep(home);
  return {
    callModel: step((job, request: CallRequest, signal) => callModel(job, request, signal)),
    awaitTurn: step((job, { place }: JobInput & { place: Place }, signal) => awaitTurn(job, place, signal)),
    closeDebate: durable(({ job, ending, record }: Closing<DebateRecord>) =>
      closeDebate(new Job(home, job), ending, record),
    ),

    ...discoveryActivities(home),
    ...pipelineActivities(home, signer),
    ...fleetActivities(home),

    loadRun: step(loadRun),
    recordControl: step((job, { control }: JobInput & { control: Control }) => void job.writeJson(CONTROL, control)),
    recordPlanningWait: step(
      (job, { until }: JobInput & { until: number }) => void job.writeJson(PLANNING_WAIT, until),
    ),
    preparePlanning: step((job, { round }: JobInput & { round: number }) => preparePlanning(job, round)),
    adoptPlan: step((job, { round, tasks }: JobInput & { round: number; tasks: Ref }) => adoptPlan(job, round, tasks)),
    verifyRun: step((job, _: JobInput, signal) => verifyRun(job, signal)),
    closeAutopilot: durable(({ job, ending }: JobInput & { ending: Ending }) =>
      closeAutopilot(new Job(home, job), ending),
    ),

    warmWorktrees: step((job, { count }: JobInput & { count: number }, signal) => warmWorktrees(job, count, signal)),
    loadGraph: step(loadGraph),
    openAttempt: step((job, { task }: JobInput & { task: string }, signal) => openAttempt(job, task, signal)),
    checkAttempt: step(checkAttempt),
    landAttempt: step(landAttempt),
    finishAttempt: step(finishAttempt),
    failuresOf: step(failuresOf),
  };
}

export type Activities = ReturnType<typeof createActivities> &
  TurnActivities &
  TargetActivities &
  HostedActivities &
  ScheduleActivities;
