import { deny } from '../core/hosted/errors.ts';
import type { Panel, Receipt, Wish } from '../core/hosted/order.ts';
import { DEBATE_ID, STORED, type StoredDebate } from '../core/hosted/protocol.ts';
import type { CallResult } from '../core/job.ts';
import { plain, unixLines } from '../core/text.ts';
import { ALL_SLOTS_BUSY } from '../debates/queue.ts';
import type { DebateResult } from '../debates/result.ts';
import { beginWaiting, type Claim, settleClaim, stopWaiting, takeOver } from '../debates/unclaimed.ts';
import { OrderFile } from '../hosted/meter/order-file.ts';
import { resultOf } from '../hosted/meter/settlement.ts';
import { keyTag } from '../hosted/meter/store.ts';
import { Job } from '../jobs/job.ts';
import { namesIn } from '../system/files.ts';
import {
  type DebateAsk,
  type DebateState,
  debateState,
  digestOf,
  MODES,
  transcriptOf,
  type Waiting,
} from './caller-debates.ts';
import {
  cancelOrder,
  type Draft,
  orderOfDebate,
  placeOrder,
  storesResults,
  untilAnswered,
  untilStarted,
} from './hosted-orders.ts';
import { type CustomerContext, withoutKey } from './hosted-service.ts';
import { customerLimits, panelOf, quoteRequest } from './hosted-terms.ts';
import { attachJob } from './jobs.ts';
import { redact } from './new-job.ts';

/** What is named over a limit is refused, or with `lowers`, lowered to it. */
export function wishOf(context: CustomerContext, ask: DebateAsk, { lowers = false } = {}): Wish {
  const { mode, providers, webSearch = true } = ask;
  const most = customerLimits(context.env);
  const tooMuch = (limit: number, what: string): never =>
    deny('invalid_request', { message: `A debate may have at most ${limit} ${what}.` });
  const within = (field: 'rounds' | 'maxWords', what: string): number => {
    if (!lowers && (ask[field] ?? 0) > most[field]) tooMuch(most[field], what);
    return Math.min(ask[field] ?? MODES[mode][field], most[field]);
  };
  // Dropping a vendor that the customer named would change who answers.
  if (providers && providers.length > most.providers) tooMuch(most.providers, 'providers');
  const question = withoutKey(context, redact(context, unixLines(ask.question).trim()));
  // The service would refuse to store it, and one dead settlement stops everybody's debates.
  if (!plain(question).trim()) deny('invalid_request', { message: 'The question has only control characters.' });
  if (storesResults(context) && question.length > STORED.questionChars)
    tooMuch(STORED.questionChars, 'characters in its question');
  return {
    question,
    mode,
    providers,
    webSearch,
    rounds: within('rounds', 'rounds'),
    maxWords: within('maxWords', 'words in an answer'),
  };
}

export const panelOfCustomer = (context: CustomerContext, named?: string[]): Promise<Panel> =>
  panelOf(context, context.host.billing, context.customer.account, named);

/** Spends nothing. */
export async function quoteDebate(context: CustomerContext, ask: DebateAsk) {
  const wish = wishOf(context, ask);
  const { used } = await panelOfCustomer(context, wish.providers);
  const request = quoteRequest(context, context.customer.account, wish, used);
  const { quote, key_limits } = await context.host.billing.ask('agent/v1/quote', request);
  return { ...quote, search_enabled: request.searches !== undefined, key_limits: key_limits ?? null };
}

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

const fromService = (debate: StoredDebate, quote_credits: number | null = null): Report => ({
  debate,
  source: 'service',
  billing: { status: 'charged', quote_credits, charged_credits: debate.credits_charged ?? null },
});

/** A debate that failed is not charged as a success, so nothing of what its models wrote is shown. */
export async function reportOn(context: CustomerContext, file: OrderFile, withTranscript = false): Promise<Report> {
  const replay = file.find('replay');
  if (replay) return fromService(replay.debate, replay.maxCredits);
  const { isAnswered, order } = file;
  if (!isAnswered) await context.keepEngineUp();
  const state = await debateState(context, order.debateId);
  const summary = isAnswered && state.status === 'done' ? state.result?.summary : undefined;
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

/** Another account's debate gets the same answer as one that does not exist. */
export async function findDebate(context: CustomerContext, id: string, withTranscript = false): Promise<Report> {
  const { host, customer } = context;
  const file = orderOfDebate(host.home, id);
  if (!DEBATE_ID.test(id) || (file && file.order.account !== customer.account)) deny('not_found');
  return file ? reportOn(context, file, withTranscript) : fromService(await host.fetch(customer, id, withTranscript));
}

/** The providers' own reasons are about the operator's machine and accounts, so the customer gets only the kind. */
function denyFailed({ debate: { debate_id, outcome } }: Report, debate?: Job): never {
  if (debate?.outcome()?.reason === ALL_SLOTS_BUSY) deny('busy');
  const calls = debate ? namesIn(debate.path('calls')).filter((name) => /^[^.]+\.json$/.test(name)) : [];
  const results = calls.map((name) => debate?.readJson<CallResult>(`calls/${name}`));
  if (results.some((result) => result?.ok === false && result.kind === 'budget')) deny('budget_exhausted');
  if (outcome === 'timeout') deny('debate_timeout', { message: `Debate ${debate_id} ran out of time.` });
  deny('debate_failed', { message: `Debate ${debate_id} reached no verdict.` });
}

/** Runs `wait` on an order without a key. If its caller goes away, the same request takes the order over. */
async function unkeyed<Result>(
  context: CustomerContext,
  order: Draft['order'],
  gone: AbortSignal,
  wait: (file: OrderFile) => Promise<Result>,
): Promise<Result> {
  const { home } = context.host;
  let claim: Claim | undefined = takeOver(home, order.digest);
  let file = claim && new OrderFile(new Job(home, claim.job));
  if (claim && file?.isAnswered && file.debate?.outcome()?.state !== 'succeeded') {
    settleClaim(claim);
    [claim, file] = [undefined, undefined];
  }
  try {
    const claimIt = ({ job }: OrderFile): void => {
      claim = { home, request: order.digest, job: job.id };
      beginWaiting(claim);
    };
    file ??= (await placeOrder(context, { order }, claimIt)).file;
    const result = await wait(file);
    if (claim && !gone.aborted) settleClaim(claim);
    return result;
  } finally {
    if (claim) stopWaiting(claim);
  }
}

type Signals = Pick<Waiting, 'cancelled' | 'gone'>;

/** A call that is withdrawn takes its order with it. One that has only lost its listener does not. */
async function waitOn(
  context: CustomerContext,
  file: OrderFile,
  { cancelled, gone }: Signals,
  wait: (signal: AbortSignal) => Promise<void>,
): Promise<void> {
  try {
    await wait(AbortSignal.any([cancelled, gone]));
  } catch (error) {
    if (cancelled.aborted) await cancelOrder(context, file);
    throw error;
  }
}

/** Returns as soon as the credits are held. */
export function startPaidDebate(context: CustomerContext, ask: DebateAsk, signals: Signals): Promise<Report> {
  const wish = wishOf(context, ask, { lowers: true });
  const order = { via: 'e3d_debate_start', wish, digest: digestOf(context, wish) } as const;
  return unkeyed(context, order, signals.gone, async (file) => {
    await waitOn(context, file, signals, (signal) => untilStarted(context, file, signal));
    return reportOn(context, file);
  });
}

/** The order that a key stands for: the one under way, or the one for which models ran. */
function holderOf(earlier: OrderFile[], digest: string): OrderFile | undefined {
  const holder = earlier.find((file) => !file.job.outcome() || (file.isBought && file.debate));
  if (holder && holder.order.digest !== digest) deny('idempotency_conflict');
  if (holder && !(holder.isAnswered && holder.isBought)) deny('in_progress');
  return holder;
}

export interface PaidAsk extends DebateAsk {
  key?: string;
  quoteId?: string;
  withTranscript: boolean;
}

/** Runs a debate and waits for its verdict and its charge. */
export async function holdPaidDebate(context: CustomerContext, ask: PaidAsk, waiting: Waiting) {
  const { key, quoteId } = ask;
  if (quoteId && !key)
    deny('invalid_request', { message: 'A quote is used once, so quote_id needs an idempotency_key.' });
  const wish = wishOf(context, ask);
  const order = { via: 'e3d_debate', wish, digest: digestOf(context, wish), key, quoteId } as const;

  async function wait(file: OrderFile, isNew = true): Promise<Report & { replayed: boolean }> {
    await waitOn(context, file, waiting, async (signal) => {
      await untilStarted(context, file, signal, waiting.onProgress);
      const { debate } = file;
      if (debate && !debate.outcome()) {
        waiting.onStarted(debate.id);
        await attachJob(context, debate.id, { signal, onProgress: waiting.onProgress });
      }
      await untilAnswered(context, file, signal);
    });
    const report = await reportOn(context, file, ask.withTranscript);
    if (!report.debate.result) denyFailed(report, file.debate);
    return { ...report, replayed: !isNew || file.has('replay') };
  }

  if (!key) return unkeyed(context, order, waiting.gone, wait);
  const tag = keyTag(context.host.home, context.customer.account, key);
  const { file, isNew } = await placeOrder(context, {
    tag,
    order,
    repeatOf: (earlier) => holderOf(earlier, order.digest),
  });
  return wait(file, isNew);
}
