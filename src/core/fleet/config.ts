import * as z from 'zod';
import { configSchema, panel, provider } from '../config.ts';
import { LIMITS } from '../limits.ts';

export const trainingSchema = z.strictObject({
  min_reviewed_ideas: z.int().min(0).optional(),
  min_implemented_ideas: z.int().min(0).optional(),
  require_negative_examples: z.boolean().optional(),
  outcome_windows: z.array(z.string().min(1)).min(1).optional(),
});

const ADDRESS = /^(?:\w+:\/\/|\w+@[\w.-]+:)/;
const paths = z
  .array(
    z
      .string('expected a path in quotes')
      .trim()
      .min(1, 'expected a path')
      .refine((path) => !ADDRESS.test(path), 'expected the path of a clone, and not its address'),
    'expected a list of paths',
  )
  .min(1, 'it lists no repository')
  .max(LIMITS.fleetRepositories, `it lists over ${LIMITS.fleetRepositories} repositories`);

/** A bare list is short for `{"repos": list}`. */
export const fleetFileSchema = z.preprocess(
  (given) => (Array.isArray(given) ? { repos: given } : given),
  z.strictObject({ repos: paths, training: trainingSchema.optional() }, 'expected a list of paths'),
);

const name = z.string().trim().min(1, 'expected a name');
const discordId = z.string('expected an id in quotes').regex(/^[\w-]+$/, 'expected a Discord id');
const liveUrl = z
  .string()
  .refine(
    (url) => /^https?:\/\/[^\s/\\?#@]+(?:[/?#]\S*)?$/i.test(url) && URL.canParse(url),
    'expected an http:// or https:// URL with a host, and no user or password',
  );

/** `.e3d-pilot-fleet/config.json`. */
export const fleetConfigSchema = configSchema
  .pick({ $schema: true, research_topics: true, analogy_domains: true, candidate_scoring: true, tracking: true })
  .extend({
    providers: z.strictObject({ discover: panel, ideate: panel, dedup: provider.optional() }).optional(),
    training: trainingSchema.optional(),
    live_instances: z.array(z.strictObject({ name, url: liveUrl })).default([]),
    social_accounts: z
      .array(z.strictObject({ platform: z.literal('discord'), name, channel_id: discordId, bot_user_id: discordId }))
      .default([]),
  });

export type FleetConfig = z.output<typeof fleetConfigSchema>;
