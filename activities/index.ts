import { closeAutopilot, verifyRun } from '../src/autopilot/close.ts';
import { adoptPlan, loadRun, preparePlanning } from '../src/autopilot/planning.ts';
import { callModel } from '../src/calls/call-model.ts';
import type { CallRequest } from '../src/core/asks/index.ts';
import type { DebateRecord } from '../src/core/debate/types.ts';
import type { Decision, IdeaAddress } from '../src/core/ideas/decision.ts';
import type { Ending, JobInput, Ref } from '../src/core/job.ts';
import { CONTROL } from '../src/core/plans/types.ts';
import type { RunRecord } from '../src/core/run.ts';
import type { Control } from '../src/core/task-graph.ts';
import { closeDebate } from '../src/debates/close.ts';
import { finishAttempt, openAttempt } from '../src/executor/attempt.ts';
import { checkAttempt } from '../src/executor/check.ts';
import { landAttempt } from '../src/executor/land.ts';
import { failuresOf, loadGraph } from '../src/executor/state.ts';
import { warmWorktrees } from '../src/executor/worktrees.ts';
import { Job } from '../src/jobs/job.ts';
import { closeImplementation } from '../src/pipeline/close.ts';
import { decide } from '../src/pipeline/decide.ts';
import { writeRunFiles } from '../src/pipeline/run-files.ts';
import { beginRun, compileSpec, judgeResult } from '../src/pipeline/stages.ts';
import type { Signer } from '../src/system/signer.ts';
import { durable, jobStep } from './durable.ts';

type Closing<Reached> = JobInput & { ending: Ending; record: Reached };

export function createActivities(home: string, signer: Signer) {
  const step = jobStep(home);
  return {
    callModel: step((job, request: CallRequest, signal) => callModel(job, request, signal)),
    closeDebate: durable(({ job, ending, record }: Closing<DebateRecord>) =>
      closeDebate(new Job(home, job), ending, record),
    ),

    decide: durable(({ decision, ...idea }: IdeaAddress & { decision: Decision }) =>
      decide(home, signer, idea, decision),
    ),
    beginRun: step(beginRun),
    recordRun: step((job, { record }: JobInput & { record: RunRecord }) => writeRunFiles(job, record)),
    compileSpec: step((job, { spec }: JobInput & { spec: Ref }) => compileSpec(job, spec)),
    judgeResult: step((job, _: JobInput, signal) => judgeResult(job, signal)),
    closeImplementation: durable(({ job, ending, record }: Closing<RunRecord>) =>
      closeImplementation(new Job(home, job), ending, record),
    ),

    loadRun: step(loadRun),
    recordControl: step((job, { control }: JobInput & { control: Control }) => void job.writeJson(CONTROL, control)),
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

export type Activities = ReturnType<typeof createActivities>;
