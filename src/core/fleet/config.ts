import * as z from 'zod';
import { LIMITS } from '../limits.ts';

export const trainingSchema = z.strictObject({
  min_reviewed_ideas: z.int().min(0).optional(),
  min_implemented_ideas: z.int().min(0).optional(),
  require_negative_examples: z.boolean().optional(),
  outcome_windows: z.array(z.string().min(1)).min(1).optional(),
});

const paths = z
  .array(z.string('expected a path in quotes').trim().min(1, 'expected a path'), 'expected a list of paths')
  .min(1, 'it lists no repository')
  .max(LIMITS.fleetRepositories, `it lists over ${LIMITS.fleetRepositories} repositories`);

/** A bare list is short for `{"repos": list}`. */
export const fleetFileSchema = z.preprocess(
  (given) => (Array.isArray(given) ? { repos: given } : given),
  z.strictObject({ repos: paths, training: trainingSchema.optional() }, 'expected a list of paths'),
);
