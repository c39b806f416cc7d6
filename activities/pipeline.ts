import type { Decision, IdeaAddress } from '../src/core/ideas/decision.ts';
import type { Ending, JobInput } from '../src/core/job.ts';
import type { RunRecord } from '../src/core/run.ts';
import { Job } from '../src/jobs/job.ts';
import { closeImplementation } from '../src/pipeline/close.ts';
import { decide } from '../src/pipeline/decide.ts';
import { closeMerge, mergePull } from '../src/pipeline/merge.ts';
import { publishRun } from '../src/pipeline/publish.ts';
import { beginRun, judgeResult, recordRun } from '../src/pipeline/stages.ts';
import { planRepair } from '../src/pipeline/tasks.ts';
import type { Signer } from '../src/system/signer.ts';
import { type Closing, durable, jobStep } from './durable.ts';

type Recorded = JobInput & { record: RunRecord };

export function pipelineActivities(home: string, signer: Signer) {
  const step = jobStep(home);
  return {
    decide: durable(({ decision, ...idea }: IdeaAddress & { decision: Decision }) =>
      decide(home, signer, idea, decision),
    ),
    beginRun: step(beginRun),
    recordRun: step((job, { record }: Recorded) => recordRun(job, record)),
    judgeResult: step((job, { leg }: JobInput & { leg: number }, signal) => judgeResult(job, leg, signal)),
    planRepair: step((job, { record }: Recorded) => planRepair(job, record)),
    publishRun: step((job, { record }: Recorded, signal) => publishRun(job, record, signal)),
    closeImplementation: durable(({ job, ending, record }: Closing<RunRecord | undefined>) =>
      closeImplementation(new Job(home, job), ending, record),
    ),
    mergePull: step(mergePull),
    closeMerge: durable(({ job, ending }: JobInput & { ending: Ending }) => closeMerge(new Job(home, job), ending)),
  };
}
