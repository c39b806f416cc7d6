import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Context } from '@temporalio/activity';
import { CallError } from '../core/errors.ts';
import type { Destination, Presence, Visit, VisitEnd } from '../core/hosts/types.ts';
import { tokensIn } from '../core/text.ts';
import type { Answer, ProviderCall } from '../providers/provider.ts';
import { randomHex } from '../system/digest.ts';
import { readJsonIfPresent, writeWhole } from '../system/files.ts';
import { type CallReply, callKey, replyKey, type SentCall } from './calls.ts';
import { hostWaitMs, openStore } from './open.ts';
import { BEAT_MS, isUp, readHosts } from './presence.ts';
import { type Store, StoreError } from './store.ts';

/** How long a worker that is said to be up may leave a call untaken, before another is looked for. */
const TAKE_MS = 4000;
const STOP_MS = 6000;
const RETRY_MS = 250;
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
  reply?: CallReply;
}

/** When each worker last failed to take or finish a call. Its presence takes longer to show that. */
const failedAt = new Map<string, number>();

/** Any of those that have been heard from since they last failed, and that are logged in or configured for it. */
function choose(hosts: Presence[], provider: string, model: string | undefined): Presence | undefined {
  const able = hosts.filter(isUp).flatMap((host) => {
    const offer = host.providers.find(({ name, needsModel }) => name === provider && (model || !needsModel));
    const isDoubtful = host.seenAt <= (failedAt.get(host.queue) ?? 0);
    return offer ? [{ host, rank: Number(isDoubtful) * 2 + Number(!offer.volunteers) + Math.random() }] : [];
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

  constructor(
    private readonly provider: string,
    private readonly call: ProviderCall,
  ) {
    this.#store = openStore(call.env) as Store;
    this.#file = join(call.dir, 'posting.json');
    this.#posting = readJsonIfPresent(this.#file) ?? { id: randomHex(32), losses: 0 };
  }

  #save(change: Partial<Posting>): void {
    writeWhole(this.#file, JSON.stringify(Object.assign(this.#posting, change)), { flush: 'reply' in change });
  }

  /** A lost call may have been paid for. So it ends this attempt, and the next is counted under the caps. */
  #lost(kind: 'transient' | 'fatal', sequel: string): CallError {
    const error = new CallError(kind, `host ${this.#posting.host?.name} stopped answering, ${sequel}`);
    error.usage = { inputTokens: tokensIn(this.call.prompt), outputTokens: 0, estimated: true };
    return error;
  }

  async #nextHost(): Promise<Destination | undefined> {
    const { id, host, losses } = this.#posting;
    const { job, prompt, model, thinking, stage, search, timeoutMs, maxTokens } = this.call;
    const hosts = await readHosts(this.#store);
    // One that was only too busy to answer still has the call under way.
    const isBusy = (other: Presence): boolean =>
      other.queue === host?.queue && Date.now() - other.seenAt < 1.5 * BEAT_MS;
    const next =
      (losses > 0 && choose(hosts.filter(isBusy), this.provider, model)) || choose(hosts, this.provider, model);
    if (!next) return undefined;
    if (losses > 0 && next.queue !== host?.queue) throw this.#lost('transient', 'so another takes the call');
    if (losses >= MOST_LOSSES) throw this.#lost('fatal', `${losses} times. See its log`);
    const sent: SentCall = {
      job,
      provider: this.provider,
      prompt,
      model,
      thinking,
      stage,
      search,
      timeoutMs,
      maxTokens,
    };
    if (!host) await this.#store.put(callKey(id), sent);
    return { name: next.name, queue: next.queue, waitMs: TAKE_MS };
  }

  /** The reply, or else what stands in its way. */
  async #try(): Promise<CallReply | string> {
    const { id, host: last, isUnderWay, losses } = this.#posting;
    const early = last && (await this.#store.get<CallReply>(replyKey(id)));
    if (early) return early;
    const nobody = `no worker that has ${this.provider} is answering. Start "e3d-pilot worker" on a host that has it`;
    const host = isUnderWay ? last : await this.#nextHost();
    if (!host) return nobody;
    this.#save({ host, isUnderWay: true });
    const end = await visit({ id, host }, this.call);
    if (end === undefined) return 'Temporal does not answer';
    if (end !== 'answered') failedAt.set(host.queue, Date.now());
    const reply = await this.#store.get<CallReply>(replyKey(id));
    this.#save({ isUnderWay: false, losses: losses + Number(!reply && end !== 'untaken') });
    return reply ?? nobody;
  }

  async #awaitReply(): Promise<CallReply> {
    const { env, signal, note } = this.call;
    let wait: { until: number; losses: number; isSaid?: boolean } | undefined;
    for (; ; await sleep(RETRY_MS, undefined, { signal })) {
      const result = await this.#try().catch((error) =>
        error instanceof StoreError ? error.message : Promise.reject(error),
      );
      if (typeof result !== 'string') return result;
      signal.throwIfAborted();
      const { losses } = this.#posting;
      if (wait?.losses !== losses) wait = { until: Date.now() + hostWaitMs(env), losses };
      else if (Date.now() > wait.until)
        throw losses > 0 ? this.#lost('fatal', `and ${result}`) : new CallError('unavailable', result);
      else if (!wait.isSaid) {
        note?.(`waits up to ${hostWaitMs(env) / 1000} s: ${result}`);
        wait.isSaid = true;
      }
    }
  }

  async deliver(): Promise<Answer> {
    const posting = this.#posting;
    try {
      if (!posting.reply) this.#save({ reply: await this.#awaitReply() });
    } finally {
      // In this order: a worker that finds no reply must find no call either.
      if (posting.host) await this.#store.discard(callKey(posting.id), replyKey(posting.id));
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
