import { rootMessage, UserError } from '../core/errors.ts';
import { deny } from '../core/hosted/errors.ts';
import { type Identity, millisecondsOf, type StoredDebate } from '../core/hosted/protocol.ts';
import { hostedSettings, isPerToken } from '../core/hosted/settings.ts';
import { mcpSettings } from '../core/mcp/settings.ts';
import { redactor } from '../core/redact.ts';
import type { Env } from '../core/setting.ts';
import { Billing, denyFor } from '../hosted/meter/billing.ts';
import { liveOrders, outboxOf, Shelf } from '../hosted/meter/store.ts';
import { sha256 } from '../system/digest.ts';
import { openHome } from '../system/home.ts';
import type { CallerContext, ContextFor } from './caller.ts';
import type { Context } from './context.ts';
import { renewAccess } from './hosted-outbox.ts';
import { withSettings } from './hosted-terms.ts';

const INACTIVE_MS = 5000;
const NOT_FOUND_MS = 60_000;
const MOST_REMEMBERED = 10_000;
/** Strangers can make us ask about any key, but must not flood the service through us. */
const MOST_LOOKUPS = 256;

/** Forgets each entry when its time is up, and the oldest when there are too many. */
class Memory<Value> {
  readonly #entries = new Map<string, { until: number; value: Value }>();

  get(key: string): Value | undefined {
    const entry = this.#entries.get(key);
    return entry && entry.until > Date.now() ? entry.value : undefined;
  }

  set(key: string, value: Value, until: number): void {
    this.#entries.delete(key);
    this.#entries.set(key, { until, value });
    if (this.#entries.size > MOST_REMEMBERED) this.#entries.delete(this.#entries.keys().next().value as string);
  }
}

export interface Customer extends Pick<Identity, 'tools' | 'limits'> {
  /** The service's name for them. */
  account: string;
  features: string[];
  /** Their key, which is only ever hidden in what they send and get. */
  secrets: string[];
}

export interface CustomerContext extends CallerContext {
  host: Host;
  customer: Customer;
}

/** An account's name may be `..`, `local`, or another's in a different case, so folders get a digest of it. */
export const principalOf = (account: string): string => `account-${sha256(account).slice(0, 24)}`;

/** What a server for paying customers knows between requests. */
export class Host {
  readonly billing: Billing;
  readonly home: string;
  readonly shelf: Shelf;
  /** What the service last said that it can do. */
  features: string[] = [];
  /** Why the service is not well. */
  trouble: string | undefined = 'its health has not been checked yet';
  readonly #keys = new Memory<Identity | null>();
  readonly #lookups = new Map<string, Promise<Identity | null>>();
  readonly #missing = new Memory<true>();

  constructor(
    readonly env: Env,
    private readonly contextFor: ContextFor,
  ) {
    this.billing = new Billing(env);
    this.home = openHome(env);
    this.shelf = new Shelf(this.home);
  }

  async #introspect(token: string, digest: string): Promise<Identity | null> {
    const answer = await this.billing.ask('introspect', { token });
    const [now, cacheMs] = [Date.now(), hostedSettings.cache.read(this.env) * 1000];
    const expiry = answer.active && answer.expires_at != null ? millisecondsOf(answer.expires_at) : Infinity;
    const identity = answer.active && expiry > now ? answer : null;
    this.#keys.set(digest, identity, identity ? Math.min(now + cacheMs, expiry) : now + Math.min(cacheMs, INACTIVE_MS));
    if (identity) this.features = identity.features ?? [];
    return identity;
  }

  /** Undefined for a key that is not active. Throws `Denied` when the service cannot say. */
  async identify(token: string): Promise<Customer | undefined> {
    if (!/^[!-~]{1,4096}$/.test(token)) return undefined;
    const digest = sha256(token);
    let identity = this.#keys.get(digest);
    if (identity === undefined) {
      if (!this.#lookups.has(digest) && this.#lookups.size >= MOST_LOOKUPS) deny('service_unavailable');
      const lookup =
        this.#lookups.get(digest) ?? this.#introspect(token, digest).finally(() => this.#lookups.delete(digest));
      this.#lookups.set(digest, lookup);
      identity = await lookup;
    }
    if (!identity) return undefined;
    const { principal: account, tools, limits, features } = identity;
    // Hiding a very short key would garble ordinary text.
    return { account, tools, limits, features: features ?? [], secrets: token.length >= 8 ? [token] : [] };
  }

  /** The service can only narrow what the server allows. */
  contextOf(customer: Customer): CustomerContext {
    const context = this.contextFor({ principal: principalOf(customer.account), remote: true });
    const { name, read } = mcpSettings.ratePerMinute;
    const rate = Math.min(read(context.env), customer.limits?.rate_per_min ?? Infinity);
    return { ...withSettings(context, { [name]: String(rate) }), host: this, customer };
  }

  /** The service's copy of a debate. */
  async fetch({ account, features }: Customer, debate_id: string, include_transcript: boolean): Promise<StoredDebate> {
    const key = `${account} ${debate_id}`;
    if (!features.includes('fetch') || this.#missing.get(key)) deny('not_found');
    const reply = await this.billing.send('fetch', { debate_id, principal: account, include_transcript });
    if ('answer' in reply) return reply.answer.debate.debate_id === debate_id ? reply.answer.debate : deny('not_found');
    if (reply.refusal?.code !== 'not_found') denyFor('fetch', reply);
    this.#missing.set(key, true, Date.now() + NOT_FOUND_MS);
    deny('not_found');
  }

  get outbox(): { pending: number; dead: number; isFull: boolean } {
    const records = outboxOf(this.home);
    const dead = records.filter((record) => record.dead).length;
    const pending = records.length - dead;
    const { outboxDead, outboxPending } = hostedSettings;
    return { pending, dead, isFull: dead >= outboxDead.read(this.env) || pending >= outboxPending.read(this.env) };
  }

  async checkHealth(): Promise<void> {
    const reply = await this.billing.send('health');
    this.trouble = 'answer' in reply ? undefined : reply.reason;
    if ('answer' in reply && reply.answer.features) this.features = reply.answer.features;
  }

  /** Throws when no debate could be paid for. */
  checkReady(): void {
    if (this.trouble) throw new UserError(`the billing service is not well (${this.trouble})`);
    if (this.outbox.isFull) throw new UserError('the outbox has stopped new debates. See e3d-mcp --outbox-status');
  }

  /** From here on, checks the service's health, removes old debates, and keeps the engine up while anything is owed. */
  async keepWatch(context: Context): Promise<void> {
    const { url, runsTtl, health } = hostedSettings;
    for (const file of liveOrders(this.home))
      renewAccess(file, this.billing, (before) => url.read(before) === url.read(this.env));
    const tend = async (): Promise<void> => {
      await Promise.all([
        this.shelf.tend(runsTtl.read(this.env) * 1000),
        liveOrders(this.home).length > 0 && context.keepEngineUp(),
      ]);
    };
    const round = async (): Promise<void> => {
      tend().catch((error) => console.error(`Upkeep failed: ${rootMessage(error)}`));
      await this.checkHealth();
      setTimeout(round, health.read(this.env) * 1000);
    };
    await round();
  }

  get capabilities(): string[] | undefined {
    return isPerToken(this.env) ? ['per_token_v1'] : undefined;
  }

  /** What must not be shown to anyone. */
  get secrets(): string[] {
    return [this.billing.token, hostedSettings.runToken.read(this.env) ?? []].flat();
  }
}

/** A customer may paste their own key into a question. */
export const withoutKey = ({ customer }: CustomerContext, text: string): string => redactor(customer.secrets)(text);
