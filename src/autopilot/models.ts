import { existsSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod';
import { fromPiName, type Offer, type Routing, routingBy, TIERS } from '../core/plans/routing.ts';
import type { Profile } from '../core/profile.ts';
import { parseProviderSpec, THINKING_LEVELS } from '../core/provider-spec.ts';
import { validate } from '../core/validate.ts';
import { stateFolder } from '../ledger/layout.ts';
import { surveyProviders } from '../providers/choose.ts';
import { familyOf } from '../providers/family.ts';
import { resolveVoice } from '../providers/registry.ts';
import { readUserJson, writeWhole } from '../system/files.ts';

const model = z.string().trim().min(1).transform(fromPiName);
const routeSchema = z.strictObject({
  primary: model,
  thinkingLevel: z.enum(THINKING_LEVELS).optional(),
  fallbacks: z.array(model).max(8).default([]),
});

/** The original autopilot's format. */
const modelsSchema = z.strictObject({
  version: z.literal(1),
  discoveredAt: z.string().optional(),
  available: z.array(z.string()).optional(),
  tiers: z.record(z.enum(TIERS), routeSchema),
});

const ownFile = (root: string): string => join(stateFolder(root), 'models.json');
export const originalRoutingFile = (root: string): string => join(root, '.pi/autopilot/models.json');

/** The repository's routing: ours, or else the original autopilot's. */
export function savedRouting(root: string): { path: string; routing: Routing } | undefined {
  const path = [ownFile(root), originalRoutingFile(root)].find((file) => existsSync(file));
  if (!path) return undefined;
  const { tiers } = validate(
    modelsSchema,
    readUserJson(path),
    path,
    'Correct it, or delete it and run "e3d-pilot autopilot models".',
  );
  return { path, routing: routingBy((tier) => tiers[tier]) };
}

export function saveRouting(root: string, tiers: Routing, available: string[]): string {
  writeWhole(
    ownFile(root),
    `${JSON.stringify({ version: 1, discoveredAt: new Date().toISOString(), available, tiers }, null, 2)}\n`,
  );
  return ownFile(root);
}

export function offerOf(spec: string, profile: Profile): Offer {
  const voice = resolveVoice(spec, profile);
  // Through one CLI, `vendor/id` models are billed by several vendors.
  const vendor = voice.provider.kind === 'cli' ? /^([^/]+)\//.exec(voice.model ?? '')?.[1] : undefined;
  return { spec, source: [voice.provider.name, vendor].filter(Boolean).join('/'), family: familyOf(voice) };
}

/** The models that can code here now. `volunteers` marks those that may be picked without being named. */
export async function discoverModels(profile: Profile): Promise<(Offer & { volunteers: boolean })[]> {
  const usable = (await surveyProviders(profile)).filter(
    ({ problem, voice }) => !problem && voice.provider.access.includes('edit'),
  );
  const found = await Promise.all(
    usable.map(async ({ voice: { provider, spec }, volunteers }) => {
      const named = (name: string): string => `${provider.name}:${name}`;
      const listed = await provider.listModels?.(profile.env).catch(() => []);
      const specs = listed?.map(named) ?? [spec, ...(provider.aliases?.(profile.env) ?? []).map(named)];
      return specs.filter(parseProviderSpec).map((each) => ({ ...offerOf(each, profile), volunteers }));
    }),
  );
  return found.flat();
}
