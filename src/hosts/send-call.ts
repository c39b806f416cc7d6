import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Context } from '@temporalio/activity';
import { CallError } from '../core/errors.ts';
import type { Destination, Presence, Visit, VisitEnd } from '../core/hosts/types.ts';
import type { Answer, ProviderCall } from '../providers/provider.ts';
import { randomHex } from '../system/digest.ts';
import { readJsonIfPresent, writeWhole } from '../system/files.ts';
import { type CallReply, callKey, leaseKey, replyKey, type SentCall, usageOfLost } from './calls.ts';
import { hostWaitMs, openStore } from './open.ts';
import { BEAT_MS, isUp, readHosts } from './presence.ts';
import { type Store, StoreError } from './store.ts';

/** How long a worker that is said to be up may leave a call untaken, before another is looked for. */
const TAKE_MS = 4000;
const STOP_MS = 6000;
const RETRY_MS = 250;
/** A lease outlasts a missed renewal, however short the wait that is set. */
const SHORTEST_LEASE_MS = 2.5 * BEAT_MS;
/** A worker that keeps coming back and breaking off would otherwise be asked for ever. */
const MOST_LOSSES = 5;

/** Kept in the attempt's folder, so that after a crash here the same call is waited for and not sent again. */
interface Posting {
  id: string;
  host?: Destination;
  /** Its workflow has not been seen to end, so that host may still be at work. */
  isUnderWay?: boolean;
  /** How often that host has begun the call and stopped answering. */
  losses: number;
  leaseMs: number;
  reply?: CallReply;
}

/** When each worker last failed to take or finish a call. Its presence takes longer to show that. */
const failedAt = new Map<string, number>();

const isDoubtful = ({ queue, seenAt }: Presence): boolean => seenAt <= (failedAt.get(queue) ?? 0);

/** Any of those that have been heard from since they last failed, and that are logged in or configured for it. */
function choose(hosts: Presence[], provider: string, model: string | undefined): Presence | undefined {
  const able = hosts.filter(isUp).flatMap((host) => {
    const offer = host.providers.find(({ name, needsModel }) => name === provider && (model || !needsModel));
    return offer ? [{ host, rank: Number(isDoubtful(host)) * 2 + Number(!offer.volunteers) + Math.random() }] : [];
  });
  return able.sort((one, other) => one.rank - other.rank)[0]?.host;
}

/** Starts the call's workflow or joins it. Undefined when Temporal could not say how it ended. */
async function visit(input: Visit, { job, signal }: ProviderCall): Promise<VisitEnd | undefined> {
  signal.throwIfAborted();
  const { client, info } = Context.current();
  const started = client.workflow.start('sentCall', {
    workflowId: `${job}-call-${input.id.slice(0, 12)}`,
    workflowIdConflictPolicy: 'USE_EXISTING',
    taskQueue: info.taskQueue,
    staticSummary: `On host ${input.host.name}`,
    args: [input],
  });
  const ended = started.then((handle): Promise<VisitEnd> => handle.result()).catch(() => undefined);
  let cancel = (): void => {};
  const cancelled = new Promise<undefined>((resolve) => {
    cancel = () => {
      started.then((handle) => handle.cancel()).catch(() => {});
      resolve(sleep(STOP_MS, undefined));
    };
  });
  signal.addEventListener('abort', cancel);
  return Promise.race([ended, cancelled]).finally(() => signal.removeEventListener('abort', cancel));
}

class Courier {
  readonly #store: Store;
  readonly #file: string;
  readonly #posting: Posting;
  /** The latest sign that the call's host is at work on it, and when we saw that. */
  #heard: { renewal?: number; at: number } = { at: performance.now() };

  constructor(
    private readonly provider: string,
    private readonly call: ProviderCall,
  ) {
    this.#store = openStore(call.env) as Store;
    this.#file = join(call.dir, 'posting.json');
    const leaseMs = Math.max(hostWaitMs(call.env), SHORTEST_LEASE_MS);
    this.#posting = readJsonIfPresent(this.#file) ?? { id: randomHex(32), losses: 0, leaseMs };
  }

  #save(change: Partial<Posting>): void {
    writeWhole(this.#file, JSON.stringify(Object.assign(this.#posting, change)), { flush: 'reply' in change });
  }

  #lost(kind: 'transient' | 'fatal', sequel: string): CallError {
    const error = new CallError(kind, `host ${this.#posting.host?.name} stopped answering, ${sequel}`);
    return Object.assign(error, { usage: usageOfLost(this.call.prompt) });
  }

  async #anyHost(): Promise<Presence | undefined> {
    const { id, host, leaseMs } = this.#posting;
    const { job, prompt, model, thinking, stage, search, timeoutMs, maxTokens } = this.call;
    const next = choose(await readHosts(this.#store), this.provider, model);
    const asked = { job, provider: this.provider, prompt, model, thinking, stage, search, timeoutMs, maxTokens };
    if (next && !host) await this.#store.put(callKey(id), { ...asked, leaseMs } satisfies SentCall);
    return next;
  }

  /** A call that was begun stays with its host, to be adopted there, until its lease has run out and so has stopped it. */
  async #sameHost(): Promise<Presence | undefined> {
    const { id, host, losses, leaseMs } = this.#posting;
    if (losses >= MOST_LOSSES) throw this.#lost('fatal', `${losses} times. See its log`);
    const [hosts, lease] = await Promise.all([readHosts(this.#store), this.#store.get<{ at: number }>(leaseKey(id))]);
    const same = hosts.find(({ queue }) => queue === host?.queue);
    if (same && isUp(same) && !isDoubtful(same)) return same;
    if (lease && lease.at !== this.#heard.renewal) this.#heard = { renewal: lease.at, at: performance.now() };
    if (performance.now() - this.#heard.at < leaseMs + STOP_MS) return undefined;
    const others = hosts.filter((other) => other !== same);
    throw choose(others, this.provider, this.call.model)
      ? this.#lost('transient', 'so another takes the call')
      : this.#lost('fatal', `and ${this.#nobody}`);
  }

  get #nobody(): string {
    return `no worker that has ${this.provider} is answering. Start "e3d-pilot worker" on a host that has it`;
  }

  /** The reply, or else what stands in its way. Undefined while a call that was begun is waited for. */
  async #try(): Promise<CallReply | string | undefined> {
    const { id, host: last, isUnderWay, losses } = this.#posting;
    const early = last && (await this.#store.get<CallReply>(replyKey(id)));
    if (early) return early;
    const next = isUnderWay ? last : await (losses > 0 ? this.#sameHost() : this.#anyHost());
    if (!next) return losses > 0 ? undefined : this.#nobody;
    const host = { name: next.name, queue: next.queue, waitMs: TAKE_MS };
    this.#save({ host, isUnderWay: true });
    const end = await visit({ id, host }, this.call);
    if (end === undefined) return 'Temporal does not answer';
    if (end !== 'answered') failedAt.set(host.queue, Date.now());
    const reply = await this.#store.get<CallReply>(replyKey(id));
    // A visit whose end was not seen may have begun the call, whatever this one says.
    const isLost = !reply && (end !== 'untaken' || isUnderWay === true);
    if (isLost) this.#heard.at = performance.now();
    this.#save({ isUnderWay: false, losses: losses + Number(isLost) });
    return reply ?? (this.#posting.losses > 0 ? undefined : this.#nobody);
  }

  async #awaitReply(): Promise<CallReply> {
    const { env, signal, note } = this.call;
    const waitMs = hostWaitMs(env);
    let blockedAt: number | undefined;
    let said: string | undefined;
    const say = (text: string): void => {
      if (text !== said) note?.(text);
      said = text;
    };
    for (; ; await sleep(RETRY_MS, undefined, { signal })) {
      const result = await this.#try().catch((error) =>
        error instanceof StoreError ? error.message : Promise.reject(error),
      );
      if (typeof result === 'object') return result;
      signal.throwIfAborted();
      const { host, losses } = this.#posting;
      if (result === undefined) {
        blockedAt = undefined;
        say(`waits for host ${host?.name}, whose worker stopped answering during the call`);
      } else if (blockedAt === undefined) blockedAt = Date.now();
      else if (Date.now() - blockedAt <= waitMs) say(`waits up to ${waitMs / 1000} s: ${result}`);
      else throw losses > 0 ? this.#lost('fatal', `and ${result}`) : new CallError('unavailable', result);
    }
  }

  async deliver(): Promise<Answer> {
    const posting = this.#posting;
    try {
      if (!posting.reply) this.#save({ reply: await this.#awaitReply() });
    } finally {
      // In this order: a worker that finds no reply must find no call either.
      if (posting.host) await this.#store.discard(callKey(posting.id), replyKey(posting.id));
      if (posting.losses > 0) await this.#store.discard(leaseKey(posting.id));
    }
    const reply = posting.reply as CallReply;
    if ('answer' in reply) return reply.answer;
    const { kind, message, resetAt, usage } = reply.fault;
    throw Object.assign(new CallError(kind, `on host ${posting.host?.name}: ${message}`, resetAt), { usage });
  }
}

/** Has another host make a text-only call with its own keys. The prompt and the reply cross through the store. */
export const sendCall = (provider: string, call: ProviderCall): Promise<Answer> =>
  new Courier(provider, call).deliver();
