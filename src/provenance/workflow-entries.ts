import { existsSync } from 'node:fs';
import type { Decision, DecisionAnswer } from '../core/ideas/decision.ts';
import type { Entry } from '../core/provenance/history.ts';
import { redactor } from '../core/redact.ts';
import type { Setback } from '../core/run.ts';
import { type Attempt, type AttemptEnd, attemptName } from '../core/task-graph.ts';
import { oneLine } from '../core/text.ts';
import type { Job } from '../jobs/job.ts';
import type { Judged } from '../pipeline/stages.ts';
import type { Execution, Step } from './execution.ts';

type Check = Pick<Entry<'check'>, 'check' | 'commands'> & { of: string; attempt?: Attempt; failure?: string };

/** An ended job's secrets are gone, so a command, which may hold one, is then left out. */
function commandsIn(job: Job, results: string): Check['commands'] {
  return existsSync(job.accessFile)
    ? job.find<NonNullable<Check['commands']>>(results)?.map((run) => ({ ...run, command: job.redact(run.command) }))
    : undefined;
}

/** The checks in each activity that makes any. */
const CHECKS: Record<string, (job: Job, input: Attempt, result: never) => Check[]> = {
  checkAttempt(job, attempt, { end, verification }: { end?: AttemptEnd; verification?: string }) {
    const [of, failure] = [attemptName(attempt), end?.setback?.reason];
    if (job.done<{ end?: AttemptEnd }>(`${of}-sealed`)?.end) return [{ check: 'guard', of, attempt, failure }];
    const commands = verification ? commandsIn(job, verification.replace(/\.md$/, '.json')) : undefined;
    // A task may have no commands of its own, and then nothing was verified.
    const verified: Check[] = commands?.length === 0 ? [] : [{ check: 'verification', of, attempt, failure, commands }];
    return [{ check: 'guard', of, attempt }, ...verified];
  },
  landAttempt: (_job, attempt, { end }: { end?: AttemptEnd }) => [
    { check: 'landing', of: attemptName(attempt), attempt, failure: end?.setback?.reason },
  ],
  judgeResult(job, _input, judged: Judged) {
    if (judged.stopped !== undefined) return [{ check: 'guard', of: 'result', failure: judged.stopped }];
    const { setback, results } = judged.verification;
    return [
      { check: 'guard', of: judged.head },
      { check: 'verification', of: judged.head, failure: setback?.reason, commands: commandsIn(job, results) },
    ];
  },
  verifyRun: (_job, _input, { setback }: { setback?: Setback }) => [
    { check: 'verification', of: 'result', failure: setback?.reason },
  ],
};

async function stepEntries(job: Job, step: Step): Promise<Entry[]> {
  const { activity, at, attempts, lastFailure } = step;
  const reason = (text?: string): string | null =>
    text ? oneLine(redactor(existsSync(job.accessFile) ? job.access.secrets : [])(text), 600) : null;
  const result = Object.hasOwn(CHECKS, activity) && (await step.result());
  const checks = result ? (CHECKS[activity]?.(job, (await step.input()) as Attempt, result as never) ?? []) : [];
  const entries = checks.map(
    ({ check, of, attempt, failure, commands }): Entry => ({
      id: `${job.id}/${check}/${of}/${failure ? 'failed' : 'passed'}`,
      type: 'check',
      at,
      check,
      task: attempt?.task ?? null,
      attempt: attempt?.attempt ?? null,
      passed: !failure,
      reason: reason(failure),
      commands,
    }),
  );
  if (attempts <= 1) return entries;
  return [{ id: step.id, type: 'retry', at, step: activity, attempts, reason: reason(lastFailure) }, ...entries];
}

export interface Received {
  entry: Entry<'signal'>;
  /** The job that it starts, resumes or cancels. */
  job?: string;
}

/** Each signal, with the answer that a gate gave to it. */
export async function signalsOf({ signals, steps }: Execution): Promise<Received[]> {
  const answers = new Map<string | undefined, DecisionAnswer>();
  for (const step of steps.filter(({ activity, ended }) => activity.startsWith('decide') && ended)) {
    const { decision } = ((await step.input()) ?? {}) as { decision?: Decision };
    const answer = (await step.result()) as DecisionAnswer | undefined;
    // A request that was sent again keeps the answer that let it through.
    if (decision && !answers.get(decision.request_id)?.accepted)
      answers.set(decision.request_id, answer ?? { accepted: false, reason: 'the gate failed' });
  }
  return signals.map(({ id, name, at, body }) => {
    const { signal = name, request_id, actor = null, digest, pull, job, run } = (body ?? {}) as Partial<Decision>;
    const genuine = body !== undefined && signal === name;
    const answer: DecisionAnswer | undefined = genuine
      ? answers.get(request_id)
      : { accepted: false, reason: 'it was not signed for this workflow' };
    const entry: Entry<'signal'> = {
      id: (genuine && request_id) || id,
      type: 'signal',
      at,
      signal: oneLine(name, 40),
      actor: genuine ? actor : null,
      accepted: answer?.accepted ?? null,
      reason: answer && !answer.accepted ? oneLine(answer.reason, 600) : null,
      digest,
      head_sha: pull?.head_sha,
    };
    return { entry, job: genuine ? (job ?? run) : undefined };
  });
}

/** What one of a job's workflows was told, checked and had to do again. */
export async function executionEntries(job: Job, execution: Execution): Promise<Entry[]> {
  const { workflow, workflowId, runId, at, parent, continues, cancelledAt, steps } = execution;
  const entries: Entry[] = [
    { id: runId, type: 'execution', at, workflow, workflow_id: workflowId, execution_id: runId, parent, continues },
    ...(await Promise.all(steps.map((step) => stepEntries(job, step)))).flat(),
  ];
  // What a child is told only repeats what its parent was.
  if (workflowId !== job.id) return entries;
  entries.push(...(await signalsOf(execution)).map(({ entry }) => entry));
  const cancel = { id: `${runId}/cancel`, type: 'signal', signal: 'cancel', actor: null } as const;
  return cancelledAt ? [...entries, { ...cancel, at: cancelledAt, accepted: true, reason: null }] : entries;
}
