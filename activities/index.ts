import { callModel } from '../src/calls/call-model.ts';
import type { CallRequest } from '../src/core/asks/index.ts';
import type { DebateRecord } from '../src/core/debate/types.ts';
import type { Decision, IdeaAddress } from '../src/core/ideas/decision.ts';
import type { Ending, JobInput, Ref } from '../src/core/job.ts';
import { MAIN_WORKTREE, type RunRecord } from '../src/core/run.ts';
import { type Attempt, attemptName } from '../src/core/task-graph.ts';
import { closeDebate } from '../src/debates/close.ts';
import { landAttempt, openAttempt, releaseAttempt, sealAttempt, verifyAttempt } from '../src/executor/attempt.ts';
import { setUp } from '../src/executor/worktrees.ts';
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
    setUpRun: step((job, _: JobInput, signal) => setUp(job, MAIN_WORKTREE, 'begin', signal)),
    recordRun: step((job, { record }: JobInput & { record: RunRecord }) => writeRunFiles(job, record)),
    compileSpec: step((job, { spec }: JobInput & { spec: Ref }) => compileSpec(job, spec)),
    judgeResult: step((job, _: JobInput, signal) => judgeResult(job, signal)),
    closeImplementation: durable(({ job, ending, record }: Closing<RunRecord>) =>
      closeImplementation(new Job(home, job), ending, record),
    ),

    openAttempt: step(openAttempt),
    sealAttempt: step(sealAttempt),
    verifyAttempt: step(verifyAttempt),
    landAttempt: step(landAttempt),
    releaseAttempt: step((job, attempt: Attempt) => releaseAttempt(job, attemptName(attempt))),
  };
}

export type Activities = ReturnType<typeof createActivities>;
