import { UserError } from '../core/errors.ts';
import type { Status } from '../core/ideas/lifecycle.ts';
import { isBefore, nameOfStage, STAGE_NAMES, type StageName, stageNamed } from '../core/run.ts';
import { recordOf } from '../pipeline/request.ts';
import { jobOfRun, liveRun, pausedRun, runsOf } from '../pipeline/runs.ts';
import { loadConfig } from './config.ts';
import type { Context } from './context.ts';
import { decideIdea } from './decisions.ts';
import { openCase } from './gate.ts';
import type { RepoOption } from './repository.ts';
import { repairRun, resumeIdea } from './resume.ts';
import { whyUnsigned } from './unattended.ts';

export interface StageRequest extends RepoOption {
  stage: StageName | 'all';
  ideaId: string;
  actor?: string;
}

/** The job that was started, or why there is nothing to do yet or any more. */
export type StageStart = { idea_id: string; status: Status } & (
  | { job_id: string }
  | { job_id?: undefined; message: string }
);

const OPEN: Status[] = ['approved_for_implementation', 'implementation_failed', 'changes_requested', 'implementing'];

/** Starts one stage of the idea's implementation, or all that are left, as far as its approval allows. */
export async function startStage(
  context: Context,
  { stage, ideaId: id, ...options }: StageRequest,
): Promise<StageStart> {
  const subject = await openCase(context, { ...options, id });
  const { idea, events, gate } = subject;
  const { idea_id, status } = idea;
  const opens = stage === 'all' || stage === 'draft';
  const stopBefore = stage === 'all' ? undefined : STAGE_NAMES[STAGE_NAMES.indexOf(stage) + 1];
  const request = { ...options, id, stopBefore, mirror: true };
  const started = async (decision: ReturnType<typeof decideIdea>): Promise<StageStart> => {
    const { status, job_id } = await decision;
    return { idea_id, status, job_id: job_id as string };
  };
  const wait = (message: string): StageStart => {
    if (!opens) throw new UserError(message);
    return { idea_id, status, message };
  };

  if (status === 'proposed') {
    // A person who took an approval back has overruled the config.
    const revoked = events.some(({ event }) => event === 'idea_revoked');
    if (loadConfig(gate.repo).approval.implementation_required || revoked || !opens || !idea.validation.approvable)
      return wait(`${idea_id} awaits approval. To build it: e3d-pilot ideas approve ${idea_id} --implement`);
    const byConfig = { actor: 'config', note: 'approval.implementation_required is false', implement: true };
    return started(decideIdea(context, 'approve', { ...request, ...byConfig }));
  }
  if (!OPEN.includes(status))
    return { idea_id, status, message: `${idea_id} is ${status}, so no stage is left to run.` };
  const unsigned = whyUnsigned(subject);
  if (unsigned) return wait(`${idea_id} is not started. ${unsigned}`);
  const live = liveRun(gate.home, subject);
  if (live) return { idea_id, status, job_id: live.id };

  const paused = pausedRun(gate.home, subject);
  if (opens && !paused) return started(decideIdea(context, 'implement', request));
  const job = paused ?? jobOfRun(gate.home, runsOf(subject).at(-1));
  const reached = job ? nameOfStage(recordOf(job).stage) : 'draft';
  if (stage !== 'all' && isBefore(stageNamed(reached), stageNamed(stage)))
    throw new UserError(`${idea_id} has not passed ${reached}. Run "e3d-pilot run --stage ${reached}" first.`);
  if (!paused) return started(repairRun(context, { ...request, fromStage: stage }));
  if (stage !== 'all' && stage !== reached)
    return { idea_id, status, message: `${stage} is done. The next stage is ${reached}.` };
  return started(resumeIdea(context, { ...request }));
}
