import {
  condition,
  continueAsNew,
  defineQuery,
  defineSignal,
  isCancellation,
  setCurrentDetails,
  setDefaultSignalHandler,
  setHandler,
  startChild,
  workflowInfo,
} from '@temporalio/workflow';
import { rootMessage } from '../src/core/errors.ts';
import {
  ANSWER_QUERY,
  DECISIONS,
  type Decision,
  type DecisionAnswer,
  type IdeaAddress,
} from '../src/core/ideas/decision.ts';
import { isSettled } from '../src/core/ideas/lifecycle.ts';
import type { JobInput } from '../src/core/job.ts';
import { step } from './step.ts';

const answerQuery = defineQuery<DecisionAnswer | null, [string]>(ANSWER_QUERY);
const statusQuery = defineQuery<{ answers: Record<string, DecisionAnswer>; refusedUnsigned: number }>('status');

async function startJob({ kind, input }: { kind: string; input: JobInput }, ideaId: string): Promise<void> {
  await startChild(kind, {
    workflowId: input.job,
    args: [input],
    staticSummary: `${/merge/i.test(kind) ? 'Merge' : 'Implement'} ${ideaId}`,
    typedSearchAttributes: workflowInfo().typedSearchAttributes,
    // It records its own outcome in the ledger, so it does not depend on this workflow.
    parentClosePolicy: 'ABANDON',
    workflowIdReusePolicy: 'REJECT_DUPLICATE',
  }).catch((error) => {
    if (error.name !== 'WorkflowExecutionAlreadyStartedError') throw error;
  });
}

/** Waits at an idea's gates and takes decisions one at a time. The ledger holds its state, so it can start afresh at any point. */
export async function idea(address: IdeaAddress): Promise<string> {
  const inbox: Decision[] = [];
  const answers: Record<string, DecisionAnswer> = {};
  let refusedUnsigned = 0;
  const refuse = (): void =>
    setCurrentDetails(`Refused ${++refusedUnsigned} signals that were not signed for this workflow.`);

  for (const name of DECISIONS) {
    // The codec has replaced any body whose signature is wrong. The name inside a good one is covered by it.
    setHandler(
      defineSignal<[Decision?]>(name),
      (decision) => void (decision?.signal === name ? inbox.push(decision) : refuse()),
    );
  }
  setDefaultSignalHandler(refuse);
  setHandler(answerQuery, (requestId) => answers[requestId] ?? null);
  setHandler(statusQuery, () => ({ answers, refusedUnsigned }));

  for (;;) {
    await condition(() => inbox.length > 0 || workflowInfo().continueAsNewSuggested);
    const decision = inbox.shift();
    if (!decision) return continueAsNew<typeof idea>(address);

    const answer = await step(`${decision.signal} by ${decision.actor}`)
      .decide({ ...address, decision })
      .catch((error): DecisionAnswer => {
        if (isCancellation(error)) throw error;
        return { accepted: false, reason: rootMessage(error) };
      });
    answers[decision.request_id] = answer;
    setCurrentDetails(
      `${decision.signal} by ${decision.actor}: ${answer.accepted ? `accepted, now ${answer.status}` : answer.reason}`,
    );
    if (!answer.accepted) continue;
    if (answer.start) await startJob(answer.start, address.ideaId);
    if (isSettled(answer.status) && inbox.length === 0) return answer.status;
  }
}
