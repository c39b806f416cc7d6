import { rmSync } from 'node:fs';
import { problemsOfSpec } from '../core/asks/pipeline.ts';
import type { Config } from '../core/config.ts';
import { UserError } from '../core/errors.ts';
import { JOB_INPUT, RESUMED } from '../core/job.ts';
import {
  type ImplementInput,
  isBefore,
  nameOfStage,
  PIPELINE_REQUEST,
  type PipelineRequest,
  RUN_RECORD,
  type RunRecord,
  type Stage,
  WORKSPACE,
  type Workspace,
} from '../core/run.ts';
import { pipelineSettings } from '../core/settings.ts';
import { POLICY } from '../core/task-graph.ts';
import { stateOf, tasksOf } from '../executor/state.ts';
import type { Job } from '../jobs/job.ts';
import { reopenJob } from '../jobs/registry.ts';
import { workspaceOf } from '../jobs/workspace.ts';
import { LAST_EVENT } from '../pipeline/outcome.ts';
import { forgetPublication } from '../pipeline/publish.ts';
import { recordOf, requestOf } from '../pipeline/request.ts';
import { editedSpec, isUncoded } from '../pipeline/spec-edits.ts';
import { giveFreshTries } from '../pipeline/tasks.ts';
import { chooseSandbox } from '../system/sandbox.ts';
import { loadConfig } from './config.ts';
import { crewOf } from './crew.ts';
import { type Case, type DecisionResult, passGate } from './gate.ts';
import { keepingForge, type RunOptions, stopBeforeOf } from './implementation.ts';
import { accessOf, checkCanStart, redact } from './new-job.ts';
import { describeWorkspace, verifyCommands } from './workspace.ts';

/** Where the run goes on from, and with which spec. */
function rewind(subject: Case, job: Job, from: Stage, leg: number): { record: RunRecord; seenSpec?: string } {
  const record = recordOf(job);
  const edit = editedSpec(job, record);
  const uncoded = record.waitsFor !== undefined && isUncoded(job, record);
  let stage = subject.note && uncoded && record.negotiation.length > 0 ? 'draft' : from;
  let seenSpec: string | undefined;
  if (edit) {
    if (!uncoded && !isBefore(from, 'execute')) {
      throw new UserError(
        `${edit.path} has been edited, but its code is already written. Undo the edit or delete that file, or code it again with "repair-run --from-stage negotiate".`,
      );
    }
    const problems = problemsOfSpec(edit.text, workspaceOf(job).guards, requestOf(job).maxPhases);
    if (problems.length > 0) throw new UserError(`${edit.path} cannot be run: ${problems.join('; ')}.`);
    seenSpec = job.write(`edits/spec-${leg}.md`, redact(subject.context, edit.text));
    record.negotiation.push({ spec: seenSpec, opinions: [], editedBy: subject.actor });
    stage = 'negotiate';
  }
  if (stage === 'negotiate' && record.negotiation.length === 0)
    throw new UserError(`${job.id} has no draft to negotiate. Use --from-stage draft or execute.`);
  const unagreed = isBefore(stage, 'execute') && { spec: undefined, judgements: [] };
  return { record: { ...record, ...unagreed, stage, waitsFor: undefined, setback: undefined }, seenSpec };
}

/** A stop that has not been reached still stands, and so does one before code whose plan is about to change. */
function nextStop(job: Job, stage: Stage, options: RunOptions): Stage | undefined {
  const asked = stopBeforeOf(options);
  if (asked && !isBefore(stage, asked))
    throw new UserError(`The run goes on with ${nameOfStage(stage)}, so it cannot stop before ${options.stopBefore}.`);
  const { stopBefore } = job.readJson<ImplementInput>(JOB_INPUT);
  const waited = job.outcome()?.state === 'paused';
  return asked ?? (waited && stopBefore && isBefore(stage, stopBefore) ? stopBefore : undefined);
}

/** What stopped the run may have been its providers, setup or checks, so those are read again. Its guards stay as they were. */
async function renew({ context, repository }: Case, job: Job, config: Config) {
  const { baseSha, guards } = workspaceOf(job);
  const [crew, described] = await Promise.all([
    crewOf(context, config, job.readJson<ImplementInput>(JOB_INPUT).reviewers),
    describeWorkspace(repository, config, baseSha, guards),
  ]);
  const verify = await verifyCommands(context, repository, config, described);
  checkCanStart(context, 0);
  const workspace: Workspace = { ...described, verify, bwrap: await chooseSandbox(context.env, context.say) };
  return { crew, workspace };
}

/** Makes a run that is at rest go on from a stage, once the gate has agreed. */
export async function takeUp(subject: Case, job: Job, from: Stage, options: RunOptions): Promise<DecisionResult> {
  const { context, note } = subject;
  const config = loadConfig(subject.repository.root);
  const before = job.readJson<ImplementInput>(JOB_INPUT);
  const leg = before.leg + 1;
  // Nobody has looked at a run that only met a cap, so that buys it no more rounds.
  const capped = recordOf(job).waitsFor === 'budget';
  const { record, seenSpec } = rewind(subject, job, from, leg);
  const { crew, workspace } = await renew(subject, job, config);
  // What was verified must be what the pull request says was verified.
  if (isBefore('verify', record.stage) && workspace.verify.join('\0') !== workspaceOf(job).verify.join('\0'))
    record.stage = 'verify';
  const stopBefore = nextStop(job, record.stage === 'verify' ? from : record.stage, options);
  const unfinished = tasksOf(job).filter(({ id }) => stateOf(job, id).status !== 'verified');
  const fresh =
    record.stage === 'execute' && (unfinished.length === 0 || (note !== undefined && isUncoded(job, record)));
  const recode = isBefore(record.stage, 'execute') || fresh;
  const result = await passGate(subject, { signal: 'resume', run: job.id });

  const request = requestOf(job);
  const judged = record.negotiation.filter(({ opinions }) => opinions.length > 0);
  for (const { id } of unfinished) if (stateOf(job, id).status === 'failed') giveFreshTries(job, id);
  job.writeJson(RUN_RECORD, recode ? { ...record, judgements: [] } : record);
  job.writeJson(WORKSPACE, workspace);
  job.writeJson(POLICY, crew.policy);
  job.writeJson(PIPELINE_REQUEST, {
    ...request,
    guidance: [...request.guidance, ...(note ? [note] : [])],
    skippedReviewers: record.stage === 'publish' ? request.skippedReviewers : crew.skippedReviewers,
    pr: keepingForge(config.pr, request.pr.backend),
    notify: config.notify,
    tracking: config.tracking,
  } satisfies PipelineRequest);
  job.writeJson(JOB_INPUT, {
    job: job.id,
    leg,
    ...crew.panel,
    lastRound: capped ? before.lastRound : judged.length + pipelineSettings.negotiateRounds.read(context.env),
    lastRepair: capped ? before.lastRepair : record.repairs + config.max_repair_rounds,
    stopBefore,
    seenSpec: from === 'execute' && !options.stopBefore ? seenSpec : undefined,
    recode,
  } satisfies ImplementInput);
  rmSync(job.path(LAST_EVENT), { force: true });
  forgetPublication(job);
  job.report({ type: 'note', key: RESUMED, text: `Going on with ${nameOfStage(record.stage)}` });
  reopenJob(job, accessOf(context), () => false);
  await (await context.session()).startJob(job, { replace: true });
  return { ...result, job_id: job.id };
}
