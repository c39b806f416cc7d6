import { rootMessage, UserError } from '../core/errors.ts';
import { Denied, deny } from '../core/hosted/errors.ts';
import type { Order, Panel, Wish } from '../core/hosted/order.ts';
import { hostedSettings } from '../core/hosted/settings.ts';
import { mcpSettings } from '../core/mcp/settings.ts';
import { providerList } from '../core/provider-spec.ts';
import type { Env } from '../core/setting.ts';
import type { Billing } from '../hosted/meter/billing.ts';
import { searchPolicy } from '../providers/api/search-policy.ts';
import { familyOf } from '../providers/family.ts';
import { resolveVoice } from '../providers/registry.ts';
import { sha256 } from '../system/digest.ts';
import type { CallerContext } from './caller.ts';
import type { Context } from './context.ts';
import { isUsable, panelFor, requiredSeats } from './panel.ts';

const MOST_WORDS = 600;

export function withSettings<Given extends Context>(context: Given, changes: Env): Given {
  const env = Object.fromEntries(
    Object.entries({ ...context.env, ...changes }).filter(([, value]) => value !== undefined),
  );
  return { ...context, env, profile: { ...context.profile, env } };
}

/** The lower of the server's caps and the customer limits. */
export function customerLimits(env: Env): { rounds: number; maxWords: number; providers: number } {
  const {
    rounds = Infinity,
    max_words = Infinity,
    providers = Infinity,
  } = hostedSettings.customerLimits.read(env) ?? {};
  return {
    rounds: Math.min(rounds, mcpSettings.maxRounds.read(env)),
    maxWords: Math.min(max_words, MOST_WORDS),
    providers: Math.min(providers, mcpSettings.maxProviders.read(env)),
  };
}

export const allowedSeats = ({ env }: Context): string[] => providerList(mcpSettings.allowedProviders.read(env) ?? '');

export const familyOfSeat = ({ profile }: Context, seat: string): string | null =>
  familyOf(resolveVoice(seat, profile));

/** The account's panel, or the part of it that the customer named. */
async function accountSeats(context: CallerContext, billing: Billing, account: string, named?: string[]) {
  const { source, providers } = await billing.ask('panel/v1/resolve', { principal: account });
  const allowed = allowedSeats(context);
  const odd = providers.find(({ id, family }) => allowed.includes(id) && family !== familyOfSeat(context, id));
  if (odd) deny('panel_config_mismatch', { alert: `billing has another vendor family for ${odd.id}` });
  const own = [...new Set(providers.map(({ id }) => id))];
  const choice = [...new Set([...requiredSeats(context), ...own])];
  if (named?.some((seat) => !choice.includes(seat)))
    deny('invalid_request', { message: `The account's panel has only ${choice.join(', ')}.` });
  return { source, seats: named ?? own.filter((seat) => allowed.includes(seat) && isUsable(context, seat)), own };
}

/** The vendors that will see the question. Whatever goes wrong here refuses the debate. */
export async function panelOf(
  context: CallerContext,
  billing: Billing,
  account: string,
  named?: string[],
): Promise<Panel> {
  const required = requiredSeats(context);
  const absent = required.find((seat) => !isUsable(context, seat));
  if (absent) deny('required_provider_unavailable', { alert: `the required provider ${absent} is not available` });
  if (named && new Set(named).size < named.length) deny('invalid_request', { message: 'A provider is named twice.' });
  const chosen = hostedSettings.panel.read(context.env)
    ? await accountSeats(context, billing, account, named)
    : undefined;
  const down = named?.find((seat) => allowedSeats(context).includes(seat) && !isUsable(context, seat));
  if (down) deny('panel_unavailable', { message: `${down} is not available.` });

  const { seats: used, synthesizer } = await panelFor(context, chosen?.seats ?? named).catch((error) => {
    if (!(error instanceof UserError) || error instanceof Denied) throw error;
    if (named) deny('invalid_request', { message: error.message });
    deny('panel_unavailable', { alert: rootMessage(error) });
  });
  const most = customerLimits(context.env).providers;
  if (used.length > most)
    deny('invalid_request', {
      message: `A debate may have ${most} providers, and this would have ${used.join(', ')}.`,
    });
  const families = Object.fromEntries(used.map((seat) => [seat, familyOfSeat(context, seat) ?? 'unknown']));
  if (chosen && new Set(Object.values(families)).size < 2)
    deny(named ? 'invalid_request' : 'panel_unavailable', { message: 'A debate needs two vendor families.' });
  const requested = named ?? chosen?.own ?? used;
  return {
    ...{ requested, used, families, synthesizer },
    source: chosen?.source ?? (named ? 'client' : 'default'),
    dropped: requested.filter((seat) => !used.includes(seat)),
    required: required.length > 0 ? required : undefined,
  };
}

/** The most searches in a call, for each seat that would search. */
function searchesOf({ env, profile }: Context, seats: string[]): [string, number][] {
  return seats.flatMap((seat): [string, number][] => {
    const { name, searches } = resolveVoice(seat, profile).provider;
    try {
      return searches ? [[seat, searchPolicy(name, env).maxSearches]] : [];
    } catch {
      return [];
    }
  });
}

/** What a price depends on. Of the question, billing gets only a hash and the size. */
export function quoteRequest(context: Context, account: string, wish: Wish, providers: string[]) {
  const searches = wish.webSearch ? searchesOf(context, providers) : [];
  return {
    principal: account,
    providers,
    rounds: wish.rounds,
    max_words: wish.maxWords,
    question_bytes: Buffer.byteLength(wish.question),
    question_sha256: sha256(wish.question),
    prompt_version: 'v2',
    searches: searches.length > 0 ? Object.fromEntries(searches) : undefined,
  };
}

/** What binds a key to the request that was quoted. */
export function beginRequest(
  { principal, question_sha256, providers, rounds, max_words, searches }: ReturnType<typeof quoteRequest>,
  { key, quoteId, debateId }: Pick<Order, 'key' | 'quoteId' | 'debateId'>,
) {
  return {
    ...{ principal, question_sha256, providers, rounds, max_words },
    idempotency_key: key,
    quote_id: quoteId,
    debate_id: debateId,
    search_enabled: searches !== undefined,
  };
}

/** The seats from which a debate could be filled now. Throws if there are too few. */
export async function checkSeats(context: CallerContext): Promise<string[]> {
  const named = hostedSettings.panel.read(context.env)
    ? allowedSeats(context).filter((seat) => isUsable(context, seat))
    : undefined;
  if (!named) return (await panelFor(context)).seats;
  const absent = requiredSeats(context).find((seat) => !named.includes(seat));
  if (absent) throw new UserError(`The required provider ${absent} is not available. See "e3d-pilot providers list".`);
  if (named.length < 2)
    throw new UserError('Fewer than two allowed providers are available. See "e3d-pilot providers list".');
  return named;
}
