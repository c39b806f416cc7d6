import { THINKING_LEVELS, type Thinking } from '../provider-spec.ts';
import { type Route, type Routing, TIERS, type Tier } from './routing.ts';

/** Asks a person to pick one option. The first is the present choice. Undefined means that they cancelled. */
export type Select = (title: string, options: string[]) => Promise<string | undefined>;

const USUAL = 'default';

/** Walks a person through the five tiers. Returns undefined, so that nothing is saved, if they cancel at any point. */
export async function pickRoutes(
  available: string[],
  present: Routing,
  select: Select,
): Promise<Record<Tier, Route> | undefined> {
  const routes = { ...present };
  const first = (choice: string, others: readonly string[]): string[] => [...new Set([choice, ...others])];
  for (const tier of TIERS) {
    const primary = await select(`Model for the ${tier} tier`, first(present[tier].primary, available));
    const level =
      primary &&
      (await select(
        `Thinking level for the ${tier} tier`,
        first(present[tier].thinkingLevel ?? USUAL, [USUAL, ...THINKING_LEVELS]),
      ));
    if (!primary || !level) return undefined;
    const fallbacks = present[tier].fallbacks.filter((spec) => spec !== primary);
    routes[tier] = { primary, thinkingLevel: level === USUAL ? undefined : (level as Thinking), fallbacks };
  }
  return routes;
}
