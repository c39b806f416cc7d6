import { rootMessage, UserError } from '../core/errors.ts';
import { Denied, deny } from '../core/hosted/errors.ts';
import type { Opening, Quote } from '../core/hosted/order.ts';
import { hostedSettings } from '../core/hosted/settings.ts';
import { JOB_INPUT } from '../core/job.ts';
import { mcpSettings } from '../core/mcp/settings.ts';
import { awaitTurn } from '../debates/queue.ts';
import { denyFor } from '../hosted/meter/billing.ts';
import type { OrderFile } from '../hosted/meter/order-file.ts';
import { Job } from '../jobs/job.ts';
import { discardJob, isAccepted } from '../jobs/registry.ts';
import { searchSettings } from '../providers/api/search-policy.ts';
import { assignTicket, liveTickets, type Ticket } from '../spend/admission.ts';
import { OverCap } from '../spend/caps.ts';
import type { CallerContext } from './caller.ts';
import { Busy, takePlace, timeLimitOf, worstCase } from './caller-debates.ts';
import type { Context } from './context.ts';
import { type DebateOptions, planDebate, startDebate } from './debate.ts';
import { beginRequest, panelOf, quoteRequest, withSettings } from './hosted-terms.ts';

const isOpen = (file: OrderFile): boolean =>
  !file.has('denial') && !file.has('replay') && !file.has('settlement') && !file.offspring.isStopped;

/** Only the order needs to reach the service, and providers must not be able to. */
function customerOf({ billing }: OrderFile, context: Context): CallerContext {
  const visitor = { principal: context.profile.caller?.principal, remote: true };
  const unset = Object.keys(billing.variables).map((name) => [name, undefined]);
  return withSettings({ ...context, visitor } as CallerContext, Object.fromEntries(unset));
}

/** Does `work` unless the order's fate is known, and records a refusal. An order that has ended has no context. */
async function advance(
  file: OrderFile,
  contextOf: () => Context,
  work: (context: CallerContext) => Promise<void>,
): Promise<Opening> {
  // A crash may have come between the making of the debate and its getting the slot.
  const unassigned = file.debate && ticketOf(file);
  if (unassigned) assignTicket(file.job.home, unassigned, file.order.debateId);
  try {
    if (isOpen(file) && !file.debate) await work(customerOf(file, contextOf()));
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    const alert = file.job.redact(rootMessage(error));
    file.put('denial', error instanceof Denied ? error.denial : { code: 'service_unavailable', alert });
  }
  const { debate } = file;
  if (!debate || debate.outcome() || !isOpen(file)) return false;
  file.note(`Debate ${debate.id} has started`);
  return debate.readJson(JOB_INPUT);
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
async function admit(file: OrderFile, context: CallerContext): Promise<Ticket> {
  const wait = file.order.via === 'e3d_debate' ? mcpSettings.queueWait : hostedSettings.runTimeout;
  try {
    await planDebate(context, optionsOf(file));
    const { ticket, place } = await takePlace(context, unitsOf(file), wait.read(context.env) * 1000);
    // In this order, a crash in between leaves a ticket that dies with the process.
    if (place) file.put('place', place);
    else file.drop('place');
    assignTicket(file.job.home, ticket, file.job.id);
    return ticket;
  } catch (error) {
    if (error instanceof Busy) deny('busy');
    if (error instanceof OverCap) deny('budget_exhausted');
    throw error;
  }
}

async function resolvePanel(file: OrderFile, context: CallerContext): Promise<void> {
  const { account, wish, via } = file.order;
  if (!file.has('panel')) file.put('panel', await panelOf(context, file.billing, account, wish.providers));
  const limits = via === 'web' ? file.get('quote').limits : undefined;
  if (limits && !covers(limits, file.get('panel').used))
    deny('invalid_request', { message: 'max_tokens and answer_bytes must name every provider.' });
}

function covers(limits: NonNullable<Quote['limits']>, seats: string[]): boolean {
  return seats.every((seat) => Object.hasOwn(limits.max_tokens, seat) && Object.hasOwn(limits.answer_bytes, seat));
}

/** Binds the order's key to a quote. Returns nothing when the service already has a result for that key. */
async function begin(file: OrderFile, request: ReturnType<typeof quoteRequest>) {
  const { key, quoteId, spentQuotes, releases = [], debateId } = file.order;
  // Until the service has these, it takes the key for one that is still running.
  for (const release of releases) await file.billing.ask('release', release);
  const offer = quoteId ? undefined : (await file.billing.ask('agent/v1/quote', request)).quote;
  const body = beginRequest(request, { key, debateId, quoteId: quoteId ?? offer?.quote_id });
  const begun = await file.billing.ask('agent/v1/begin', body);
  if (begun.status === 'replayed')
    return void file.put('replay', { debate: begun.debate, maxCredits: begun.max_credits ?? null });
  // Reserving under that id again would return the hold that was released.
  if (spentQuotes?.includes(begun.request_id)) deny('quote_used');
  return { requestId: begun.request_id, promised: begun.max_credits ?? offer?.max_credits ?? Infinity };
}

async function quote(file: OrderFile, context: CallerContext): Promise<void> {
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
}

/** A caller who waits can still be turned away in the queue, so their order queues before it reserves. */
const earlyPlace = (file: OrderFile) => (file.order.via === 'e3d_debate' ? file.find('place') : undefined);

async function reserve(file: OrderFile, { env }: CallerContext): Promise<void> {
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
}

/** Makes the ordinary debate's job, for the order's workflow to run. */
async function openDebate(file: OrderFile, customer: CallerContext, ticket = ticketOf(file)): Promise<void> {
  const { home, id } = file.job;
  const { debateId, via, wish } = file.order;
  const { limits, searches } = file.get('quote');
  const half = new Job(home, debateId);
  if (isAccepted(half)) deny('conflict');
  // What a crash left of an earlier try.
  discardJob(half);

  const { runTimeout } = hostedSettings;
  const context = withSettings(customer, searches ? { [searchSettings.maxSearches.name]: String(searches) } : {});
  context.profile.caller = { ...context.profile.caller, isCustomer: true, replyTokens: limits?.max_tokens };
  context.onJob = (debate) => file.offspring.note(debate);
  // A search that the price does not cover is not made.
  await startDebate(context, optionsOf(file, searches !== 0), {
    id: debateId,
    runsIn: id,
    request: {
      mode: wish.mode,
      selection: wish.providers ? 'explicit' : 'pinned',
      selectionNote: wish.providers ? 'Named by the caller.' : `The ${file.get('panel').source} panel.`,
      answerBytes: limits?.answer_bytes,
    },
    place: earlyPlace(file) ? undefined : file.find('place'),
    timeLimit:
      via === 'e3d_debate'
        ? timeLimitOf(context, false)
        : { seconds: runTimeout.read(context.env), setting: runTimeout.name },
    // The slot is free as soon as the debate ends, whatever becomes of the settlement.
    onAccepted: () => ticket && assignTicket(home, ticket, debateId),
  });
}

async function buy(file: OrderFile, context: CallerContext, ticket?: Ticket): Promise<void> {
  if (isOpen(file)) await reserve(file, context);
  if (isOpen(file)) await openDebate(file, context, ticket);
}

/** All that comes before the debate, as far as it can go without waiting. */
export async function takeOrder(file: OrderFile, contextOf: () => Context): Promise<Opening | 'queued'> {
  const held = file.has('panel') ? ticketOf(file) : undefined;
  const opening = await advance(file, contextOf, async (context) => {
    await resolvePanel(file, context);
    const ticket = held ?? (await admit(file, context));
    await quote(file, context);
    if (!earlyPlace(file)) await buy(file, context, ticket);
  });
  return isOpen(file) && !file.debate ? 'queued' : opening;
}

export function awaitSlot(file: OrderFile, contextOf: () => Context, stopped: AbortSignal): Promise<Opening> {
  return advance(file, contextOf, async (context) => {
    await awaitTurn(file.job, file.get('place'), stopped).catch((error) => {
      if (error instanceof UserError) deny('busy');
      if (!stopped.aborted) throw error;
    });
    await buy(file, context);
  });
}
