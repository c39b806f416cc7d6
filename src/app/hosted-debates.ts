import { randomUUID } from 'node:crypto';
import { type Code, Denied, deny } from '../core/hosted/errors.ts';
import type { Panel, Wish } from '../core/hosted/order.ts';
import { STORED } from '../core/hosted/protocol.ts';
import { plain, unixLines } from '../core/text.ts';
import { beginWaiting, type Claim, settleClaim, stopWaiting, takeOver } from '../debates/unclaimed.ts';
import { OrderFile } from '../hosted/meter/order-file.ts';
import { keyTag } from '../hosted/meter/store.ts';
import { Job } from '../jobs/job.ts';
import { type DebateAsk, digestOf, MODES, type Waiting } from './caller-debates.ts';
import {
  cancelOrder,
  type Draft,
  newDebateId,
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

/** The order that a key stands for: the one under way, or the one for which models ran. */
function holderOf(earlier: OrderFile[], digest: string): OrderFile | undefined {
  const holder = earlier.find((file) => !file.isAnswered || (file.isBought && file.debate));
  if (holder && holder.order.digest !== digest) deny('idempotency_conflict');
  if (holder && !holder.isAnswered) deny('in_progress');
  return holder;
}

type Signals = Pick<Waiting, 'cancelled' | 'gone'>;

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
    if (!report.debate.result) denyFailed(report, file);
    return { ...report, replayed: !isNew || file.has('replay') };
  }

  if (!key) return unkeyed(context, order, waiting.gone, wait);
  try {
    const tag = keyTag(context.host.home, context.customer.account, key);
    const { file, isNew } = await placeOrder(context, {
      tag,
      order,
      repeatOf: (earlier) => holderOf(earlier, order.digest),
    });
    return await wait(file, isNew);
  } catch (error) {
    const hadNoRoom = error instanceof Denied && NO_ROOM.includes(error.denial.code);
    const stored = hadNoRoom && (await storedFor(context, wish, key).catch(() => undefined));
    if (!stored) throw error;
    if (!stored.debate.result) denyFailed(stored);
    return { ...stored, replayed: true };
  }
}
