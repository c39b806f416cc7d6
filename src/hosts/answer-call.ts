import { CallError, UserError } from '../core/errors.ts';
import { redactor } from '../core/redact.ts';
import { callSettings } from '../core/settings.ts';
import type { JobAccess } from '../jobs/job.ts';
import type { Answer } from '../providers/provider.ts';
import { allProviders, resolveVoice, whyMissing } from '../providers/registry.ts';
import { costOf } from '../spend/estimate.ts';
import { inSlot } from '../spend/slots.ts';
import { holdOpen } from '../system/in-flight.ts';
import { waitUntil } from '../system/liveness.ts';
import { news } from '../system/news.ts';
import { type CallReply, callKey, replyKey, type SentCall, usageOfLost } from './calls.ts';
import { type Guest, guestsIn } from './guest.ts';
import { underLease } from './lease.ts';
import { hostWaitMs } from './open.ts';
import { isStandIn } from './stand-in.ts';
import { despiteOutage, type Store } from './store.ts';

export interface Lender {
  store: Store;
  access: JobAccess;
  /** The only providers that it lends. */
  providers?: string[];
  /** The process that finishes its calls if it dies. */
  standIn?: number;
}

/** Whose a call is, and since when its lease runs. */
interface Hold extends Pick<Lender, 'standIn'> {
  renewedAt: number;
}

const [CALL, HOLD, REPLY] = ['call.json', 'hold.json', 'reply.json'];

async function callHere({ access }: Lender, guest: Guest, sent: SentCall, signal: AbortSignal) {
  const { profile, secrets, keyVariables } = access;
  const { env } = profile;
  const own = resolveVoice(sent.provider, profile);
  const voice = { ...own, model: sent.model ?? own.model, thinking: sent.thinking };
  const missing = whyMissing(voice, profile);
  if (missing) throw new CallError('unavailable', missing);
  signal.throwIfAborted();
  const began = performance.now();
  news.emit('guest', 'call', voice.provider.name);
  const answer = await voice.provider.call({
    ...sent,
    model: voice.model,
    access: 'text',
    env,
    commandEnv: Object.fromEntries(Object.entries(env).filter(([name]) => !keyVariables.includes(name))),
    dir: guest.path('call'),
    lastingDir: guest.path('lasting'),
    redact: redactor(secrets),
    timeoutMs: (voice.provider.timeout?.(env) ?? sent.timeoutMs / 1000) * 1000,
    maxTurns: callSettings.maxTurns.read(env),
    // The host that sent the call keeps the books, and has reserved for it.
    spent: async () => {},
    signal,
  });
  const details = { model: answer.model, searches: answer.search?.searches };
  const usd = answer.usage && (await costOf(voice, 'text', answer.usage, profile, details)).usd;
  const usage = answer.usage && { ...answer.usage, usd };
  return { seconds: (performance.now() - began) / 1000, ...answer, usage } satisfies Answer;
}

async function replyOf(lender: Lender, guest: Guest, sent: SentCall, cancelled: AbortSignal, lapsed: AbortSignal) {
  const reply = await callHere(lender, guest, sent, AbortSignal.any([cancelled, lapsed])).then(
    (answer): CallReply => ({ answer }),
    (error): CallReply => {
      cancelled.throwIfAborted();
      if (lapsed.aborted) {
        const message = 'it lost touch with the store, and so stopped the call';
        return { fault: { kind: 'transient', message, usage: usageOfLost(sent.prompt) } };
      }
      const known = error instanceof UserError ? new CallError('unavailable', error.message) : error;
      if (!(known instanceof CallError)) throw error;
      return { fault: { kind: known.kind, message: known.message, resetAt: known.resetAt, usage: known.usage } };
    },
  );
  const redact = redactor(lender.access.secrets);
  const text = JSON.stringify(reply, (_, part) => (typeof part === 'string' ? redact(part) : part));
  await guest.keep(REPLY, text);
  return JSON.parse(text) as CallReply;
}

/** Makes the call or adopts it, and leaves the reply in the store. */
function attend(lender: Lender, guest: Guest, sent: SentCall, since: number, cancelled: AbortSignal): Promise<void> {
  const { store, access, standIn } = lender;
  const { profile } = access;
  const hold = (renewedAt: number) => guest.writeJson(HOLD, { standIn, renewedAt } satisfies Hold);
  async function answer(lapsed: AbortSignal): Promise<void> {
    const reply = guest.find<CallReply>(REPLY) ?? (await replyOf(lender, guest, sent, cancelled, lapsed));
    // The sender needs no word of a call that was stopped: it waits out the same lease.
    const waitMs = lapsed.aborted && 'fault' in reply ? 0 : hostWaitMs(profile.env);
    await despiteOutage(() => store.put(replyKey(guest.id), reply), waitMs, cancelled);
  }
  const { provider } = resolveVoice(sent.provider, profile);
  // A worker that is leaving waits even for a program that could be adopted, since its whole machine may be leaving.
  const work = (lapsed: AbortSignal) => inSlot(provider, profile, cancelled, () => holdOpen(() => answer(lapsed)));
  hold(since);
  const lease = { id: guest.id, lastsMs: sent.leaseMs, renewedAt: since, onRenewed: hold };
  return guest.during(cancelled, () => underLease(store, lease, work));
}

/** Makes a call for another host, once however often it is asked for. */
export async function answerCall(lender: Lender, guest: Guest, signal: AbortSignal): Promise<void> {
  const { store, access, providers } = lender;
  function isFree(): boolean {
    signal.throwIfAborted();
    const standIn = guest.find<Hold>(HOLD)?.standIn;
    return standIn === lender.standIn || !isStandIn(standIn);
  }
  await waitUntil(isFree, Infinity, 100);
  const sent = (await store.get(replyKey(guest.id))) ? undefined : await store.get<SentCall>(callKey(guest.id));
  if (!sent) return guest.remove();
  const { provider } = sent;
  if (
    !(allProviders(access.profile).some(({ name }) => name === provider) && (providers?.includes(provider) ?? true))
  ) {
    const reply: CallReply = { fault: { kind: 'unavailable', message: 'it no longer lends that provider' } };
    return store.put(replyKey(guest.id), reply);
  }
  guest.writeJson(CALL, sent);
  await attend(lender, guest, sent, Date.now(), signal);
}

/** As a dead worker's stand-in, sees its calls to their end. A reply that cannot be delivered is left for the next worker. */
export async function finishCalls(lender: Lender, home: string): Promise<void> {
  const finishing = guestsIn(home).map(async (guest) => {
    const hold = guest.find<Hold>(HOLD);
    if (hold && hold.standIn === lender.standIn)
      await attend(lender, guest, guest.readJson(CALL), hold.renewedAt, new AbortController().signal);
  });
  await Promise.allSettled(finishing);
}
