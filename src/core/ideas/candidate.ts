import * as z from 'zod';
import { LIMITS } from '../limits.ts';

const text = z.string().max(LIMITS.summaryChars).nullish();
const score = z.union([z.number(), z.string().max(100)], 'expected a number or a word').nullish();
const scores = { attraction: score, retention: score, revenue: score, effort: score, ensemble: score };
const targets = z.array(z.unknown()).nullish();

const written = z.object({
  ...scores,
  rank: z.number().nullish(),
  selected_by_model: z.boolean().nullish(),
  focus: text,
  title: text,
  summary: text,
  description: text,
  repos: z.array(z.string()).nullish(),
  scores: z.object(scores).nullish(),
  category: text,
  analogy: text,
  dedup_rationale: text,
  provenance: z.unknown().optional(),
  content_digests: z.unknown().optional(),
  validation: z
    .object({ approvable: z.boolean().nullish(), eligibility_reason: text, warnings: z.array(z.string()).nullish() })
    .nullish(),
  implementation: z.object({ targets }).nullish(),
  implementation_targets: targets,
});

/** The keys of a valid candidate that are dropped, as the original tool drops them. They may be mistyped. */
export function unknownKeys(given: { scores?: object | null }): string[] {
  const outside = (shape: object, value: object): string[] =>
    Object.keys(value).filter((key) => !Object.hasOwn(shape, key));
  return [...outside(written.shape, given), ...outside(scores, given.scores ?? {}).map((key) => `scores.${key}`)];
}

/** A candidate as people and tools write it: every field optional, with the aliases that the original tool accepts. */
export const candidateSchema = written.transform((raw) => {
  const scoreOf = (name: keyof typeof scores): number | string | null => raw.scores?.[name] ?? raw[name] ?? null;
  return {
    rank: raw.rank ?? null,
    selected_by_model: raw.selected_by_model ?? false,
    focus: raw.focus ?? null,
    title: raw.title ?? null,
    summary: raw.summary ?? raw.description ?? null,
    repos: raw.repos ?? [],
    scores: {
      attraction: scoreOf('attraction'),
      retention: scoreOf('retention'),
      revenue: scoreOf('revenue'),
      effort: scoreOf('effort'),
      ensemble: scoreOf('ensemble'),
    },
    category: raw.category ?? null,
    analogy: raw.analogy ?? null,
    dedup_rationale: raw.dedup_rationale ?? null,
    provenance: (raw.provenance ?? null) as unknown,
    content_digests: (raw.content_digests ?? {}) as unknown,
    validation: {
      approvable: raw.validation?.approvable ?? true,
      eligibility_reason: raw.validation?.eligibility_reason ?? null,
      warnings: raw.validation?.warnings ?? [],
    },
    implementation: { targets: raw.implementation?.targets ?? raw.implementation_targets ?? [] },
  };
});

export type Candidate = z.output<typeof candidateSchema>;
