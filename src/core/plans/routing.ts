import type { Thinking } from '../provider-spec.ts';

export const TIERS = ['scout', 'fast', 'standard', 'deep', 'reviewer'] as const;
export type Tier = (typeof TIERS)[number];

export interface Route {
  primary: string;
  thinkingLevel?: Thinking;
  /** Who takes a call, in order, when the primary is out of quota. */
  fallbacks: string[];
}

export type Routing = Record<Tier, Route>;

export function routingBy(routeOf: (tier: Tier) => Route): Routing {
  return Object.fromEntries(TIERS.map((tier) => [tier, routeOf(tier)])) as Routing;
}

/** Pi names a model `vendor/id`. Here that is a model of the provider `pi`. */
export function fromPiName(name: string): string {
  return /^[^:/]+\//.test(name) ? `pi:${name}` : name;
}

export interface Offer {
  spec: string;
  /** Who bills for it. Another model from the same source is no use once that source's quota is spent. */
  source: string;
  family: string | null;
}

const QUICK = /(?<![a-z])(?:fast|mini|flash|haiku|nano|lite|small)/i;
const STRONG = /(?<![a-z])(?:opus|pro|reason|max|large)/i;
const FALLBACKS = 2;

/** Guesses from names alone. The first offer's source does the work, and another vendor reviews it where there is one. */
export function suggestRouting(offers: Offer[]): Routing {
  const [first] = offers;
  const pick = (among: Offer[], tier: Tier): string => {
    const wanted = { scout: QUICK, fast: QUICK, deep: STRONG }[tier as string];
    const middling = among.find(({ spec }) => !QUICK.test(spec) && !STRONG.test(spec));
    return (among.find(({ spec }) => wanted?.test(spec)) ?? middling ?? (among[0] as Offer)).spec;
  };
  return routingBy((tier) => {
    const outsider = offers.find(
      ({ source, family }) => source !== first?.source && (family === null || family !== first?.family),
    );
    const lead = (tier === 'reviewer' && outsider) || first;
    const sources = [...new Set([lead, ...offers].map((offer) => offer?.source))].slice(0, 1 + FALLBACKS);
    const [primary = '', ...fallbacks] = sources.map((name) =>
      pick(
        offers.filter(({ source }) => source === name),
        tier,
      ),
    );
    return { primary, fallbacks };
  });
}

export function describeRoute({ primary, thinkingLevel, fallbacks }: Route): string {
  return `${primary}${thinkingLevel ? `@${thinkingLevel}` : ''}${fallbacks.length > 0 ? `, then ${fallbacks.join(', ')}` : ''}`;
}
