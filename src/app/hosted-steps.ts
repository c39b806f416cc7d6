import { rootMessage, UserError } from '../core/errors.ts';
import { Denied, deny } from '../core/hosted/errors.ts';
import type { Quote } from '../core/hosted/order.ts';
import { hostedSettings } from '../core/hosted/settings.ts';
import { mcpSettings } from '../core/mcp/settings.ts';
import { awaitTurn } from '../debates/queue.ts';
import { denyFor } from '../hosted/meter/billing.ts';
import type { OrderFile } from '../hosted/meter/order-file.ts';
import { followJob } from '../jobs/follow.ts';
import { Job } from '../jobs/job.ts';
import { discardJob, isAccepted } from '../jobs/registry.ts';
import { searchSettings } from '../providers/api/search-policy.ts';
import { assignTicket, liveTickets } from '../spend/admission.ts';
import { OverCap } from '../spend/caps.ts';
import type { CallerContext } from './caller.ts';
import { Busy, takePlace, timeLimitOf, worstCase } from './caller-debates.ts';
import type { Context } from './context.ts';
import { type DebateOptions, planDebate, startDebate } from './debate.ts';
import { panelOf, quoteRequest, withSettings } from './hosted-terms.ts';

/** An order that has ended has no context, so that is made only when there is work to do. */
type Step = (file: OrderFile, contextOf: () => Context) => Promise<boolean>;

/** Only the order needs to reach the service, and providers must not be able to. */
function customerOf({ billing }: OrderFile, context: Context): CallerContext {
  const visitor = { principal: context.profile.caller?.principal, remote: true };
  const unset = Object.keys(billing.variables).map((name) => [name, undefined]);
  return withSettings({ ...context, visitor } as CallerContext, Object.fromEntries(unset));
}

/** Makes a step that runs unless the order's fate is known, and that records a refusal. It returns whether to go on. */
function step(work: (file: OrderFile, context: CallerContext) => Promise<void>): Step {
  return async (file, contextOf) => {
    const isWithdrawn = (): boolean => file.offspring.isStopped && !file.debate;
    const isOpen = (): boolean =>
      !file.has('denial') && !file.has('replay') && !file.has('settlement') && !isWithdrawn();
    try {
      if (isOpen()) await work(file, customerOf(file, contextOf()));
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      const alert = file.job.redact(rootMessage(error));
      file.put('denial', error instanceof Denied ? error.denial : { code: 'service_unavailable', alert });
    }
    return isOpen();
  };
}

function optionsOf(file: OrderFile, searches = true): DebateOptions {
  const { question, rounds, maxWords, webSearch } = file.order.wish;
  const { used: providers, synthesizer } = file.get('panel');
  return { question, providers, synthesizer, rounds, maxWords, webSearch: webSearch && searches ? 'on' : 'off' };
}

function unitsOf(file: OrderFile) {
  const { question, rounds, maxWords } = file.order.wish;
  return worstCase(question, file.get('panel').used.length, rounds, maxWords);
}

const ticketOf = ({ job }: OrderFile) => liveTickets(job.home).find((ticket) => ticket.job === job.id);

/** The local caps are a second ceiling, under which a debate must fit before billing is asked for anything. */
async function admit(file: OrderFile, context: CallerContext): Promise<void> {
  const wait = file.order.via === 'e3d_debate' ? mcpSettings.queueWait : hostedSettings.runTimeout;
  try {
    await planDebate(context, optionsOf(file));
    const { ticket, place } = await takePlace(context, unitsOf(file), wait.read(context.env) * 1000);
    // In this order, a crash in between leaves a ticket that dies with the process.
    file.put('admission', { place });
    assignTicket(file.job.home, ticket, file.job.id);
  } catch (error) {
    if (error instanceof Busy) deny('busy');
    if (error instanceof OverCap) deny('budget_exhausted');
    throw error;
  }
}

export const resolvePanel = step(async (file, context) => {
  const { account, wish, via } = file.order;
  if (!file.has('panel')) file.put('panel', await panelOf(context, file.billing, account, wish.providers));
  const limits = via === 'web' ? file.get('quote').limits : undefined;
  if (limits && !covers(limits, file.get('panel').used))
    deny('invalid_request', { message: 'max_tokens and answer_bytes must name every provider.' });
  if (!file.debate && !(file.has('admission') && ticketOf(file))) await admit(file, context);
});

function covers(limits: NonNullable<Quote['limits']>, seats: string[]): boolean {
  return seats.every((seat) => Object.hasOwn(limits.max_tokens, seat) && Object.hasOwn(limits.answer_bytes, seat));
}

/** Binds the order's key to a quote. Returns nothing when the service already has a result for that key. */
async function begin(file: OrderFile, request: ReturnType<typeof quoteRequest>) {
  const { key, quoteId, spentQuotes, debateId } = file.order;
  if (!quoteId && !file.has('offer')) {
    const { quote } = await file.billing.ask('agent/v1/quote', request);
    file.put('offer', { quoteId: quote.quote_id, maxCredits: quote.max_credits });
  }
  const offer = file.find('offer');
  const { principal, question_sha256, providers, rounds, max_words, searches } = request;
  const begun = await file.billing.ask('agent/v1/begin', {
    ...{ principal, question_sha256, providers, rounds, max_words },
    idempotency_key: key,
    quote_id: quoteId ?? offer?.quoteId,
    debate_id: debateId,
    search_enabled: searches !== undefined,
  });
  if (begun.status === 'replayed')
    return void file.put('replay', { debate: begun.debate, maxCredits: begun.max_credits ?? null });
  // Reserving under that id again would return the hold that was released.
  if (spentQuotes?.includes(begun.request_id)) deny('quote_used');
  return { requestId: begun.request_id, promised: begun.max_credits ?? offer?.maxCredits ?? Infinity };
}

export const quote = step(async (file, context) => {
  if (file.has('quote')) return;
  const { account, wish, key, requestId: own } = file.order;
  const seats = file.get('panel').used;
  const request = quoteRequest(context, account, wish, seats);
  const terms = key ? await begin(file, request) : { requestId: own, promised: Infinity };
  if (!terms) return;
  const { requestId, promised } = terms;
  const { max_credits, search, ...limits } = await file.billing.ask(
    'pricing/v1/quote',
    { ...request, request_id: requestId },
    request.searches ? 2 : 1,
  );
  if (!covers(limits, seats)) deny('service_unavailable', { alert: 'pricing/v1/quote: a provider has no limits' });
  if (max_credits > promised) deny('quote_mismatch');
  const asked = Math.max(0, ...Object.values(request.searches ?? {}));
  const searches = search ? Math.min(asked, search.max_searches ?? asked) : 0;
  file.put('quote', { requestId, maxCredits: max_credits, limits, searches });
});

/** A caller who waits can still be turned away in the queue, so their order queues before it reserves. */
export const earlyPlace = (file: OrderFile) =>
  file.order.via === 'e3d_debate' && !file.debate ? file.get('admission').place : undefined;

export function awaitSlot(file: OrderFile, contextOf: () => Context, stopped: AbortSignal): Promise<boolean> {
  return step(async () => {
    const place = earlyPlace(file);
    try {
      if (place) await awaitTurn(file.job, place, stopped);
    } catch (error) {
      if (error instanceof UserError) deny('busy');
      if (!stopped.aborted) throw error;
    }
  })(file, contextOf);
}

export const reserve = step(async (file, { env }) => {
  if (file.debate) return;
  const { account, via, debateId } = file.order;
  const startBy = file.order.startBy + (earlyPlace(file) ? mcpSettings.queueWait.read(env) * 1000 : 0);
  // A web run comes with its hold, but the service may have been told by now that it was not accepted.
  if (Date.now() > startBy && (via === 'web' || !file.has('hold')))
    deny('service_unavailable', { alert: 'the engine took too long to take up an order' });
  if (file.has('hold')) return file.secure();
  const isFirst = !file.has('reserving');
  file.put('reserving', true);
  await file.secure();
  const { calls, tokens } = unitsOf(file);
  const reply = await file.billing.send('reserve', {
    principal: account,
    request_id: file.get('quote').requestId,
    debate_id: debateId,
    kind: 'debate',
    tool: via,
    units: { calls, est_tokens: tokens },
  });
  if ('answer' in reply) return file.keep('hold', { reservationId: reply.answer.reservation_id });
  try {
    denyFor('reserve', reply);
  } catch (error) {
    // Only a plain no to the only request proves that nothing is held.
    if (isFirst && (error as Denied).denial.code !== 'service_unavailable') file.drop('reserving');
    throw error;
  }
});

const start = step(async (file, customer) => {
  const { home, id } = file.job;
  const { debateId, via, wish } = file.order;
  const { limits, searches } = file.get('quote');
  const half = new Job(home, debateId);
  if (isAccepted(half)) return file.debate ? undefined : deny('conflict');
  // What a crash left of an earlier try.
  discardJob(half);

  const { runTimeout } = hostedSettings;
  const context = withSettings(customer, searches ? { [searchSettings.maxSearches.name]: String(searches) } : {});
  context.profile.caller = { ...context.profile.caller, isCustomer: true, replyTokens: limits?.max_tokens };
  context.onJob = (debate) => file.offspring.note(debate);
  // A search that the price does not cover is not made.
  await startDebate(context, optionsOf(file, searches !== 0), {
    id: debateId,
    request: {
      mode: wish.mode,
      selection: wish.providers ? 'explicit' : 'pinned',
      selectionNote: wish.providers ? 'Named by the caller.' : `The ${file.get('panel').source} panel.`,
      answerBytes: limits?.answer_bytes,
      order: id,
    },
    place: earlyPlace(file) ? undefined : file.get('admission').place,
    timeLimit:
      via === 'e3d_debate'
        ? timeLimitOf(context, false)
        : { seconds: runTimeout.read(context.env), setting: runTimeout.name },
    onAccepted: () => handOver(file),
  });
});

/** The slot is the debate's from here on, and so is free as soon as that ends, whatever becomes of the settlement. */
function handOver(file: OrderFile): void {
  const ticket = ticketOf(file);
  if (ticket) assignTicket(file.job.home, ticket, file.order.debateId);
  file.note(`Debate ${file.order.debateId} has started`);
}

/** Starts the ordinary debate, or finds it, and waits for its end. */
export async function runDebate(file: OrderFile, contextOf: () => Context): Promise<void> {
  if (file.debate) handOver(file);
  else await start(file, contextOf);
  const { debate } = file;
  if (debate) await followJob(debate, {}, async () => {});
}
