import { WorkflowNotFoundError } from '@temporalio/client';
import pLimit from 'p-limit';
import { isSettled } from '../core/ideas/lifecycle.ts';
import type { Session } from '../engine/session.ts';
import { knownPlaces } from '../jobs/places.ts';
import { ledgerAt, statusesIn } from './needs.ts';

const AT_ONCE = 8;

async function waitingWorkflows(session: Session): Promise<Set<string>> {
  const query = `WorkflowType = 'idea' AND ExecutionStatus = 'Running' AND TaskQueue = '${session.taskQueue}'`;
  const ids = new Set<string>();
  let nextPageToken: Uint8Array | undefined;
  do {
    const request = { namespace: session.engine.namespace, query, nextPageToken };
    const page = await session.call((client) => client.workflowService.listWorkflowExecutions(request));
    for (const { execution } of page.executions) ids.add(execution?.workflowId as string);
    nextPageToken = page.nextPageToken;
  } while (nextPageToken?.length);
  return ids;
}

/**
 * Ends the workflows that wait for an idea with no gate ahead, as after a merge or a sync, or for one whose repository is gone.
 * They hold no state, and a decision starts one that is missing. Returns how many.
 */
export async function closeSettledIdeas(session: Session, dryRun: boolean): Promise<number> {
  const spent = await waitingWorkflows(session);
  for (const ledger of knownPlaces(session.engine.home).map(ledgerAt)) {
    const suffix = session.ideaWorkflowId({ repo: ledger.repo, ideaId: '' });
    const own = [...spent].filter((id) => id.endsWith(suffix));
    const statuses = own.length > 0 ? await statusesIn(ledger) : undefined;
    for (const id of own) {
      const status = statuses?.get(id.slice(0, -suffix.length));
      if (!status || !isSettled(status)) spent.delete(id);
    }
  }
  if (dryRun) return spent.size;
  await pLimit(AT_ONCE).map([...spent], (id) =>
    session
      .call((client) => client.workflow.getHandle(id).terminate('No gate lies ahead of this idea.'))
      .catch((error) => {
        if (!(error instanceof WorkflowNotFoundError)) throw error;
      }),
  );
  return spent.size;
}
