import { discoverModels, offerOf, savedRouting, saveRouting } from '../autopilot/models.ts';
import { coderOf } from '../core/config.ts';
import { UserError } from '../core/errors.ts';
import {
  fromPiName,
  type Route,
  type Routing,
  routingBy,
  suggestRouting,
  TIERS,
  type Tier,
} from '../core/plans/routing.ts';
import { parseProviderSpec, providerList, splitThinking } from '../core/provider-spec.ts';
import { requireAccess, resolveVoice, unavailableError, whyUnavailable } from '../providers/registry.ts';
import { loadOptionalConfig } from './config.ts';
import type { Context } from './context.ts';
import { type RepoOption, repositoryFor } from './repository.ts';

/** Reads `primary[@level][,fallback...]`. */
export function parseRoute(text: string): Route {
  const [first = '', ...fallbacks] = providerList(text).map(fromPiName);
  const [primary, thinkingLevel] = splitThinking(first);
  return { primary, thinkingLevel, fallbacks };
}

const NOTHING_TO_CHOOSE =
  'No provider that can edit code is logged in or configured. Name one with --model; see "e3d-pilot providers list".';

/** The providers that the repository's config names come first: the user chose them for this code. */
async function automaticRouting(
  context: Context,
  root: string,
  discovered?: ReturnType<typeof discoverModels>,
): Promise<Routing | undefined> {
  const { providers } = loadOptionalConfig(root);
  if (providers) {
    const [coder, reviewer] = [coderOf({ providers }), providers.review[0] as string];
    return {
      ...suggestRouting([offerOf(coder, context.profile)]),
      reviewer: { primary: reviewer, fallbacks: providers.review.slice(1) },
    };
  }
  const offers = (await (discovered ?? discoverModels(context.profile))).filter(({ volunteers }) => volunteers);
  return offers.length > 0 ? suggestRouting(offers) : undefined;
}

/** Throws unless every primary can do its tier's work now. Fallbacks that cannot are dropped, by name. */
async function usableRouting({ profile, say }: Context, routing: Routing): Promise<Routing> {
  const specs = [...new Set(Object.values(routing).flatMap(({ primary, fallbacks }) => [primary, ...fallbacks]))];
  const problems = new Map(
    await Promise.all(
      specs.map(async (spec) => [spec, await whyUnavailable(resolveVoice(spec, profile), profile)] as const),
    ),
  );
  const usable = routingBy((tier) => {
    const { primary, fallbacks } = routing[tier];
    for (const spec of [primary, ...fallbacks])
      requireAccess(resolveVoice(spec, profile), tier === 'scout' || tier === 'reviewer' ? 'read' : 'edit');
    const problem = problems.get(primary);
    if (problem) throw unavailableError(resolveVoice(primary, profile), problem);
    return { ...routing[tier], fallbacks: fallbacks.filter((spec) => spec !== primary && !problems.get(spec)) };
  });
  for (const [spec, problem] of problems) if (problem) say(`The fallback "${spec}" is left out: ${problem}.`);
  return usable;
}

export interface RoutingFlags {
  model?: string;
  reviewer?: string;
}

/** A run's routing, and where it came from. */
export async function routingFor(
  context: Context,
  root: string,
  { model, reviewer }: RoutingFlags,
): Promise<{ routing: Routing; source: string }> {
  const saved =
    model === undefined ? savedRouting(root) : { path: '--model', routing: routingBy(() => parseRoute(model)) };
  const routing = saved?.routing ?? (await automaticRouting(context, root));
  if (!routing) throw new UserError(NOTHING_TO_CHOOSE);
  const chosen = { ...routing, ...(reviewer !== undefined && { reviewer: parseRoute(reviewer) }) };
  return { routing: await usableRouting(context, chosen), source: saved?.path ?? 'the available providers' };
}

export interface ModelsReport {
  available: string[];
  /** Absent when nothing is saved and there is nothing to suggest. */
  tiers?: Routing;
  /** The file that the routing is in. Null while it is only a suggestion. */
  path: string | null;
}

/** What is available, and the routing that a run would use. Saved choices stand while they are available. */
export async function showModels(context: Context, options: RepoOption): Promise<ModelsReport> {
  const { root } = await repositoryFor(context, options);
  const discovered = discoverModels(context.profile);
  const offers = await discovered;
  const suggested =
    (await automaticRouting(context, root, discovered)) ?? (offers.length > 0 ? suggestRouting(offers) : undefined);
  const saved = savedRouting(root);
  const available = offers.map(({ spec }) => spec);
  // A provider that lists no models of its own takes any.
  const isAvailable = (spec: string): boolean =>
    available.includes(spec) || available.includes(parseProviderSpec(spec)?.name ?? '');
  if (!saved || !suggested) return { available, tiers: saved?.routing ?? suggested, path: saved?.path ?? null };
  const tiers = routingBy((tier) => {
    const { primary, thinkingLevel, fallbacks } = saved.routing[tier];
    if (!isAvailable(primary))
      context.say(`${primary}, saved for the ${tier} tier, is not among the available models.`);
    return {
      primary: isAvailable(primary) ? primary : suggested[tier].primary,
      thinkingLevel,
      fallbacks: fallbacks.filter(isAvailable),
    };
  });
  return { available, tiers, path: JSON.stringify(tiers) === JSON.stringify(saved.routing) ? saved.path : null };
}

/** Saves the shown routing with some tiers changed. A route given without fallbacks keeps those that it had. */
export async function saveModels(
  context: Context,
  options: RepoOption,
  { available, tiers }: ModelsReport,
  changes: Partial<Record<Tier, Route>>,
): Promise<ModelsReport> {
  const { root } = await repositoryFor(context, options);
  const unset = TIERS.filter((tier) => !changes[tier] && !tiers);
  if (unset.length > 0)
    throw new UserError(
      `No model that can edit code was found. Name one for each tier: ${unset.map((tier) => `--${tier}`).join(', ')}.`,
    );
  const routing = await usableRouting(
    context,
    routingBy((tier) => {
      const [change, before] = [changes[tier], tiers?.[tier]];
      return change
        ? { ...change, fallbacks: change.fallbacks.length > 0 ? change.fallbacks : (before?.fallbacks ?? []) }
        : (before as Route);
    }),
  );
  return { available, tiers: routing, path: saveRouting(root, routing, available) };
}
