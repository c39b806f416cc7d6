import type { Client, WorkflowHandle } from '@temporalio/client';
import type { Payload, PayloadCodec, SerializationContext } from '@temporalio/common';
import { isUnsigned } from '../core/unsigned.ts';

type HistoryEvent = NonNullable<Awaited<ReturnType<WorkflowHandle['fetchHistory']>>['events']>[number];

export interface ExecutionId {
  workflowId: string;
  runId: string;
}

export interface Step {
  id: string;
  activity: string;
  at: string;
  attempts: number;
  lastFailure?: string;
  ended: boolean;
  /** Undefined when it is absent, or not signed with our key. */
  input(): Promise<unknown>;
  result(): Promise<unknown>;
}

/** One workflow execution's history, without Temporal's bookkeeping. */
export interface Execution extends ExecutionId {
  workflow: string;
  at: string;
  parent: string | null;
  continues: string | null;
  closed: boolean;
  steps: Step[];
  /** `body` is undefined for a signal that was not signed. */
  signals: { id: string; name: string; at: string; body: unknown }[];
  cancelledAt?: string;
}

const timeOf = ({ eventTime }: HistoryEvent): string =>
  new Date(Number(eventTime?.seconds ?? 0) * 1000 + (eventTime?.nanos ?? 0) / 1e6).toISOString();

const isLast = (event: HistoryEvent): boolean =>
  Boolean(
    event.workflowExecutionCompletedEventAttributes ??
      event.workflowExecutionFailedEventAttributes ??
      event.workflowExecutionCanceledEventAttributes ??
      event.workflowExecutionTerminatedEventAttributes ??
      event.workflowExecutionTimedOutEventAttributes ??
      event.workflowExecutionContinuedAsNewEventAttributes,
  );

export async function readExecution(client: Client, codec: PayloadCodec, id: ExecutionId): Promise<Execution> {
  const { workflowId, runId } = id;
  const events = (await client.workflow.getHandle(workflowId, runId).fetchHistory()).events ?? [];
  const place = { namespace: client.options.namespace, workflowId };
  const decode = async (payloads: Payload[] | null | undefined, context: SerializationContext): Promise<unknown> => {
    const [payload] = await codec.decode(payloads?.slice(0, 1) ?? [], context);
    const value = payload?.data?.length ? JSON.parse(Buffer.from(payload.data).toString()) : undefined;
    return isUnsigned(value) ? undefined : value;
  };

  const [first = {}] = events;
  const start = first.workflowExecutionStartedEventAttributes;
  const execution: Omit<Execution, 'steps'> = {
    workflowId,
    runId,
    workflow: start?.workflowType?.name ?? '',
    at: timeOf(first),
    parent: start?.parentWorkflowExecution?.workflowId ?? null,
    continues: start?.continuedExecutionRunId || null,
    closed: events.some(isLast),
    signals: [],
  };
  const steps = new Map<string, Step>();
  const results = new Map<string, Payload[] | null | undefined>();
  for (const event of events) {
    const [at, eventId] = [timeOf(event), String(event.eventId)];
    const scheduled = event.activityTaskScheduledEventAttributes;
    if (scheduled) {
      const context = { ...place, type: 'activity', activityId: scheduled.activityId ?? '', isLocal: false } as const;
      steps.set(eventId, {
        id: `${runId}/${eventId}`,
        activity: scheduled.activityType?.name ?? '',
        at,
        attempts: 0,
        ended: false,
        input: () => decode(scheduled.input?.payloads, context),
        result: () => decode(results.get(eventId), context),
      });
    }
    const started = event.activityTaskStartedEventAttributes;
    const begun = started && steps.get(String(started.scheduledEventId));
    if (begun) Object.assign(begun, { attempts: started.attempt, lastFailure: started.lastFailure?.message });

    const completed = event.activityTaskCompletedEventAttributes;
    if (completed) results.set(String(completed.scheduledEventId), completed.result?.payloads);
    const ended =
      completed ??
      event.activityTaskFailedEventAttributes ??
      event.activityTaskTimedOutEventAttributes ??
      event.activityTaskCanceledEventAttributes;
    const done = ended && steps.get(String(ended.scheduledEventId));
    if (done) Object.assign(done, { ended: true, at });

    const signal = event.workflowExecutionSignaledEventAttributes;
    if (signal) {
      const body = await decode(signal.input?.payloads, { ...place, type: 'workflow' });
      execution.signals.push({ id: `${runId}/${eventId}`, name: signal.signalName ?? '', at, body });
    }
    if (event.workflowExecutionCancelRequestedEventAttributes) execution.cancelledAt = at;
  }
  return { ...execution, steps: [...steps.values()] };
}
