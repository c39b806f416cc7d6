import { deny } from '../core/hosted/errors.ts';
import type { Panel, Receipt } from '../core/hosted/order.ts';
import { DEBATE_ID, type StoredDebate } from '../core/hosted/protocol.ts';
import type { CallResult } from '../core/job.ts';
import { ALL_SLOTS_BUSY } from '../debates/queue.ts';
import type { DebateResult } from '../debates/result.ts';
import { resultOf } from '../hosted/meter/settlement.ts';
import { namesIn } from '../system/files.ts';
import { type DebateState, debateState, transcriptOf } from './caller-debates.ts';
import { type OrderFile, orderOfDebate } from './hosted-orders.ts';
import type { CustomerContext } from './hosted-service.ts';

/** A debate as its customer may see it, from here or from the service's copy. */
export interface Report {
  debate: StoredDebate;
  source: 'local' | 'service';
  progress?: DebateState['progress'];
  /** Only here, and only with a verdict. */
  summary?: DebateResult;
  panel?: Panel;
  billing: { status: Receipt['status'] | 'pending'; quote_credits: number | null; charged_credits: number | null };
}

export const fromService = (debate: StoredDebate, quote_credits: number | null = null): Report => ({
  debate,
  source: 'service',
  billing: { status: 'charged', quote_credits, charged_credits: debate.credits_charged ?? null },
});

/** Only an answer that is charged for, or is still to be, is shown. */
export async function reportOn(context: CustomerContext, file: OrderFile, withTranscript = false): Promise<Report> {
  const replay = file.find('replay');
  if (replay) return fromService(replay.debate, replay.maxCredits);
  const { isAnswered, order } = file;
  if (!isAnswered) await context.keepEngineUp();
  const state = await debateState(context, order.debateId);
  const summary = isAnswered && state.status === 'done' && !file.isUnstored ? state.result?.summary : undefined;
  const [receipt, panel] = [file.find('receipt'), file.get('panel')];
  const charged = receipt?.charged ?? null;
  const failure = state.outcome === 'timeout' ? 'timeout' : 'error';
  return {
    ...{ summary, panel },
    source: 'local',
    progress: state.progress,
    billing: {
      status: receipt?.status ?? 'pending',
      quote_credits: file.get('quote').maxCredits ?? null,
      charged_credits: charged,
    },
    debate: {
      debate_id: order.debateId,
      status: isAnswered ? (summary ? 'done' : 'failed') : state.status === 'queued' ? 'queued' : 'running',
      outcome: isAnswered ? (summary ? 'ok' : failure) : null,
      providers: panel.used,
      rounds: summary?.rounds_ran ?? 0,
      result: summary ? resultOf(summary) : null,
      credits_charged: charged,
      created_at: state.created_at,
      finished_at: isAnswered ? state.finished_at : null,
      truncated: false,
      transcript: summary && withTranscript ? transcriptOf(context, order.debateId) : undefined,
    },
  };
}

/** Another account's debate goes the same way as one that does not exist, whatever state the service is in. */
export async function findDebate(context: CustomerContext, id: string, withTranscript = false): Promise<Report> {
  const { host, customer } = context;
  if (!DEBATE_ID.test(id)) deny('not_found');
  const file = orderOfDebate(host.home, id);
  if (file?.order.account === customer.account) return reportOn(context, file, withTranscript);
  return fromService(await host.fetch(customer, id, withTranscript));
}

/** The providers' own reasons are about the operator's machine and accounts, so the customer gets only the kind. */
export function denyFailed({ debate: { debate_id, outcome } }: Report, file?: OrderFile): never {
  if (file?.isUnstored) {
    deny('debate_failed', {
      message: `Billing could not store debate ${debate_id}, so it is neither shown nor charged.`,
      alert: `billing did not store ${debate_id}`,
    });
  }
  const debate = file?.debate;
  if (debate?.outcome()?.reason === ALL_SLOTS_BUSY) deny('busy');
  const calls = debate ? namesIn(debate.path('calls')).filter((name) => /^[^.]+\.json$/.test(name)) : [];
  const results = calls.map((name) => debate?.readJson<CallResult>(`calls/${name}`));
  if (results.some((result) => result?.ok === false && result.kind === 'budget')) deny('budget_exhausted');
  if (outcome === 'timeout') deny('debate_timeout', { message: `Debate ${debate_id} ran out of time.` });
  deny('debate_failed', { message: `Debate ${debate_id} reached no verdict.` });
}
