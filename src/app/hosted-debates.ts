import { randomUUID } from 'node:crypto';
import { type Code, Denied, deny } from '../core/hosted/errors.ts';
import type { Order, Panel, Wish } from '../core/hosted/order.ts';
import { STORED } from '../core/hosted/protocol.ts';
import { hostedSettings } from '../core/hosted/settings.ts';
import { plain, unixLines } from '../core/text.ts';
import { keyTag, requestTag } from '../hosted/meter/store.ts';
import { type DebateAsk, digestOf, MODES, type Waiting } from './caller-debates.ts';
import {
  cancelOrder,
  newDebateId,
  type OrderFile,
  type Placed,
  placeOrder,
  storesResults,
  untilAnswered,
  untilStarted,
} from './hosted-orders.ts';
import { denyFailed, fromService, type Report, reportOn } from './hosted-reports.ts';
import { type CustomerContext, withoutKey } from './hosted-service.ts';
import { beginRequest, customerLimits, panelOf, quoteRequest } from './hosted-terms.ts';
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

/** Whether a request without a key is a retry of this order, as far as anyone can tell. */
function isRetried({ env }: CustomerContext, file: OrderFile): boolean {
  const ending = file.debate?.outcome();
  if (!ending) return !file.isAnswered && !file.has('denial') && !file.offspring.isStopped;
  const age = Date.now() - Date.parse(ending.finished_at);
  return ending.state === 'succeeded' && !file.isUnstored && age < hostedSettings.repeatWindow.read(env) * 1000;
}

/** The order that a key stands for: the one under way, or the one for which models ran. */
function holderOf(earlier: OrderFile[], digest: string): OrderFile | undefined {
  const holder = earlier.find((file) => !file.isAnswered || (file.isBought && file.debate));
  if (holder && holder.order.digest !== digest) deny('idempotency_conflict');
  if (holder && !holder.isAnswered) deny('in_progress');
  return holder;
}

/** Places an order, or finds the one that it repeats. Without a key, the request itself stands in for one. */
function orderFor(context: CustomerContext, asked: Pick<Order, 'via' | 'wish' | 'key' | 'quoteId'>) {
  const [{ host, customer }, { key, wish }] = [context, asked];
  const digest = digestOf(context, wish);
  return placeOrder(context, {
    tag: key ? keyTag(host.home, customer.account, key) : requestTag(host.home, digest),
    order: { ...asked, digest },
    repeatOf: (earlier) => (key ? holderOf(earlier, digest) : earlier.find((file) => isRetried(context, file))),
  });
}

type Signals = Pick<Waiting, 'cancelled' | 'gone'>;

/** The calls that wait here, by their orders. */
const waiters = new Set<{ order: string }>();

/** A withdrawn call takes its order with it, unless another wants that too. One that has only lost its listener does not. */
async function waitOn(
  context: CustomerContext,
  { file, isNew }: Placed,
  { cancelled, gone }: Signals,
  wait: (signal: AbortSignal) => Promise<void>,
): Promise<void> {
  const waiter = { order: file.job.id };
  waiters.add(waiter);
  try {
    await wait(AbortSignal.any([cancelled, gone])).finally(() => waiters.delete(waiter));
  } catch (error) {
    const isWanted =
      (!isNew && file.order.via !== 'e3d_debate') || [...waiters].some(({ order }) => order === waiter.order);
    if (cancelled.aborted && !isWanted) await cancelOrder(context, file);
    throw error;
  }
}

/** Returns as soon as the credits are held. */
export async function startPaidDebate(context: CustomerContext, ask: DebateAsk, signals: Signals): Promise<Report> {
  const placed = await orderFor(context, { via: 'e3d_debate_start', wish: wishOf(context, ask, { lowers: true }) });
  await waitOn(context, placed, signals, (signal) => untilStarted(context, placed.file, signal));
  return reportOn(context, placed.file);
}

/** Refusals for want of room, of which a replay needs none. */
const NO_ROOM: Code[] = [
  ...(['busy', 'rate_limited', 'budget_exhausted', 'service_unavailable'] as const),
  ...(['insufficient_credits', 'limit_reached', 'key_cap_daily', 'key_cap_per_run', 'quote_exceeds_limit'] as const),
];

/** The service's result for a key that is no longer known here. Under a quote that does not exist, nothing can begin. */
async function storedFor(context: CustomerContext, wish: Wish, key: string): Promise<Report | undefined> {
  const { used } = await panelOfCustomer(context, wish.providers);
  const request = quoteRequest(context, context.customer.account, wish, used);
  const body = beginRequest(request, { key, quoteId: randomUUID(), debateId: newDebateId() });
  const begun = await context.host.billing.ask('agent/v1/begin', body);
  return begun.status === 'replayed' ? fromService(begun.debate, begun.max_credits) : undefined;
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

  async function buy(): Promise<Report & { replayed: boolean; file?: OrderFile }> {
    const placed = await orderFor(context, { via: 'e3d_debate', wish, key, quoteId });
    const { file, isNew } = placed;
    await waitOn(context, placed, waiting, async (signal) => {
      await untilStarted(context, file, signal, waiting.onProgress);
      const { debate } = file;
      if (debate && !debate.outcome()) {
        waiting.onStarted(debate.id);
        await attachJob(context, debate.id, { signal, onProgress: waiting.onProgress });
      }
      await untilAnswered(context, file, signal);
    });
    return { ...(await reportOn(context, file, ask.withTranscript)), replayed: !isNew || file.has('replay'), file };
  }

  const { file, ...report } = await buy().catch(async (error) => {
    if (!key || !(error instanceof Denied) || !NO_ROOM.includes(error.denial.code)) throw error;
    const stored = await storedFor(context, wish, key).catch(() => undefined);
    if (!stored) throw error;
    return { ...stored, replayed: true, file: undefined };
  });
  if (!report.debate.result) denyFailed(report, file);
  return report;
}
