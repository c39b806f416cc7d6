import { CallError, UserError } from '../core/errors.ts';
import type { Offer } from '../core/hosts/types.ts';
import type { Profile } from '../core/profile.ts';
import { redactor } from '../core/redact.ts';
import { callSettings } from '../core/settings.ts';
import type { JobAccess } from '../jobs/job.ts';
import { surveyProviders } from '../providers/choose.ts';
import { familyOf } from '../providers/family.ts';
import type { Answer } from '../providers/provider.ts';
import { allProviders, resolveVoice, whyMissing, whyUnavailable } from '../providers/registry.ts';
import { costOf } from '../spend/estimate.ts';
import { inSlot } from '../spend/slots.ts';
import { holdOpen } from '../system/in-flight.ts';
import { news } from '../system/news.ts';
import { type CallReply, callKey, replyKey, type SentCall } from './calls.ts';
import type { Guest } from './guest.ts';
import { hostWaitMs } from './open.ts';
import { despiteOutage, type Store } from './store.ts';

/** The providers that could answer a text-only call here, out of `only` if that is given. No model is called. */
export async function offersOf(profile: Profile, only?: string[]): Promise<Offer[]> {
  const surveys = (await surveyProviders(profile)).filter(
    ({ voice: { provider } }) => provider.access.includes('text') && (!only || only.includes(provider.name)),
  );
  const offers = surveys.map(async ({ voice, problem, volunteers }): Promise<Offer[]> => {
    const needsModel = Boolean(problem && !voice.model && whyMissing(voice, profile));
    if (problem && !(needsModel && !(await whyUnavailable({ ...voice, model: 'any' }, profile)))) return [];
    const { name, priceVendor, thinks, searches } = voice.provider;
    return [
      { name, family: familyOf(voice), model: voice.model, needsModel, priceVendor, thinks, searches, volunteers },
    ];
  });
  return (await Promise.all(offers)).flat();
}

export interface Lender {
  store: Store;
  access: JobAccess;
  lends(provider: string): boolean;
}

async function callHere({ access }: Lender, guest: Guest, sent: SentCall, signal: AbortSignal) {
  const { profile, secrets, keyVariables } = access;
  const { env } = profile;
  const own = resolveVoice(sent.provider, profile);
  const voice = { ...own, model: sent.model ?? own.model, thinking: sent.thinking };
  const missing = whyMissing(voice, profile);
  if (missing) throw new CallError('unavailable', missing);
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

async function replyOf(lender: Lender, guest: Guest, sent: SentCall, signal: AbortSignal): Promise<CallReply> {
  const reply = await callHere(lender, guest, sent, signal).then(
    (answer): CallReply => ({ answer }),
    (error): CallReply => {
      signal.throwIfAborted();
      const known = error instanceof UserError ? new CallError('unavailable', error.message) : error;
      if (!(known instanceof CallError)) throw error;
      return { fault: { kind: known.kind, message: known.message, resetAt: known.resetAt, usage: known.usage } };
    },
  );
  const redact = redactor(lender.access.secrets);
  const text = JSON.stringify(reply, (_, part) => (typeof part === 'string' ? redact(part) : part));
  await guest.keep('reply.json', text);
  return JSON.parse(text);
}

/** Makes a call for another host, once however often it is asked for, and leaves the reply in the store. */
export async function answerCall(lender: Lender, guest: Guest, signal: AbortSignal): Promise<void> {
  const { store, access } = lender;
  const { profile } = access;
  const sent = (await store.get(replyKey(guest.id))) ? undefined : await store.get<SentCall>(callKey(guest.id));
  if (!sent) return guest.remove();
  const provider = allProviders(profile).find(({ name }) => name === sent.provider && lender.lends(name));
  if (!provider) {
    const reply: CallReply = { fault: { kind: 'unavailable', message: 'it no longer lends that provider' } };
    return store.put(replyKey(guest.id), reply);
  }
  const answer = async (): Promise<void> => {
    const reply = guest.find<CallReply>('reply.json') ?? (await replyOf(lender, guest, sent, signal));
    await despiteOutage(() => store.put(replyKey(guest.id), reply), hostWaitMs(profile.env), signal);
  };
  // A worker that is leaving waits even for a program that its successor could adopt, or another host would buy the call again.
  await guest.during(signal, () => inSlot(provider, profile, signal, () => holdOpen(answer)));
}
