import type { Decision, IdeaAddress } from '../src/core/ideas/decision.ts';
import type { JobInput, Ref } from '../src/core/job.ts';
import type { RunRecord } from '../src/core/run.ts';
import { Job } from '../src/jobs/job.ts';
import { closeImplementation } from '../src/pipeline/close.ts';
import { decide } from '../src/pipeline/decide.ts';
import { writeRunFiles } from '../src/pipeline/run-files.ts';
import { beginRun, compileSpec, judgeResult } from '../src/pipeline/stages.ts';
import type { Signer } from '../src/system/signer.ts';
import { type Closing, durable, jobStep } from './durable.ts';

export function pipelineActivities(home: string, signer: Signer) {
  const step = jobStep(home);
  return {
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
  };
}
