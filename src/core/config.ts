import * as z from 'zod';
import { PROVIDER_SPEC } from './provider-spec.ts';

/** No program can be given an argument with a NUL in it. */
export const command = z
  .string()
  .trim()
  .min(1)
  .regex(/^[^\0]*$/, 'expected text without a NUL');
export const provider = z.string().regex(PROVIDER_SPEC, 'expected a provider as name or name:model');
export const panel = z
  .union([provider, z.array(provider).min(1)], 'expected a provider or a list of providers')
  .transform((value) => [...new Set([value].flat())]);
const insidePath = z
  .string()
  .regex(/^(?!\/)(?!(?:.*\/)?\.\.(?:\/|$))(?!\.git(?:\/|$))(?!\.?\/*$)/, 'expected a path inside the repository');

/** `.e3d-pilot/config.json`. The reference page and config.schema.json are generated from it. */
export const configSchema = z.strictObject({
  $schema: z.string().optional().describe('Lets an editor check the file.'),
  providers: z.strictObject({
    discover: panel.optional().describe('Research the repository and its field, at once. Default: the drafter.'),
    ideate: panel.optional().describe('Propose candidates, at once. Default: the drafter.'),
    dedup: provider
      .optional()
      .describe('Notes when a new idea repeats a live one in other words. `TYPESAFE_API_KEY` takes its place.'),
    draft: provider.describe('Writes and revises the spec.'),
    negotiate: panel.describe('All of these must approve the same spec.'),
    execute: provider
      .optional()
      .describe('Writes the code. Default: the drafter, which `e3d-code`, `s2c` and `csr` also mean.'),
    review: panel.describe('All of these must approve the diff.'),
  }),
  verify: z
    .array(command)
    .default([])
    .describe('Commands that must pass on the result. When empty, they are detected.'),
  setup: z
    .string()
    .optional()
    .describe(
      'Command that readies a worktree, such as `npm ci`. Default: detected from the lockfile. `""` runs nothing.',
    ),
  execute_local_data_paths: z
    .array(insidePath)
    .default([])
    .describe('Git-ignored files and folders to copy into each worktree. Missing ones are skipped.'),
  protected_paths: z
    .array(command)
    .default([])
    .describe('Globs that no change may touch. `*` crosses `/`, and a folder covers its contents.'),
  protect_ci: z
    .boolean()
    .default(true)
    .describe('Also protect CI definitions, which a pushed branch runs before anyone approves its merge.'),
  max_diff_files: z
    .int()
    .min(1)
    .optional()
    .describe(
      'Most files that an implementation, or one autopilot task, may change. Default: 25 for an implementation.',
    ),
  max_diff_lines: z
    .int()
    .min(1)
    .optional()
    .describe(
      'The same for lines added and removed. Default: 1500 for an implementation. Each 1,000 bytes of a binary file or of very long lines count as one.',
    ),
  max_repair_rounds: z
    .int()
    .min(0)
    .max(10)
    .default(2)
    .describe('How often the coder may mend a failed verification or a blocked review.'),
  docs: z
    .string()
    .optional()
    .describe(
      'Guidance document that models are told to read. Default: `AGENTS.md`, `CLAUDE.md` and `CONTRIBUTING.md`, where present.',
    ),
  pr: z
    .strictObject({
      base_branch: command.optional().describe('The branch that work starts from. Default: detected.'),
      draft: z.boolean().default(true).describe('Open the pull request as a draft.'),
      labels: z
        .array(z.string())
        .default([])
        .describe('Labels for the pull request. One that cannot be set is reported.'),
      backend: z
        .enum(['auto', 'github', 'gitea', 'local'])
        .default('auto')
        .describe(
          'Where work is published. `auto` goes by the host of the remote, and is `local` for any that it does not know.',
        ),
      follow_up: z
        .boolean()
        .default(false)
        .describe(
          'Let `ideas sync` start a repair for failing checks, and for review comments from people with write access.',
        ),
      max_follow_ups: z.int().min(1).max(20).default(3).describe('Most such repairs on one pull request.'),
    })
    .prefault({}),
  research_topics: z.string().optional().describe('Hints for the research in `discover`.'),
  analogy_domains: z
    .array(z.string())
    .optional()
    .describe('Fields from which `discover` borrows mechanics. Default: a built-in list.'),
  candidate_scoring: z
    .strictObject({ provider, workers: z.int().min(3).max(5).default(3) })
    .optional()
    .describe('`provider` and `workers` (3 to 5, default 3): an ensemble that ranks the candidates again.'),
  live_verify: z
    .strictObject({ command })
    .optional()
    .describe('`command`: one more verify command, run when `e3d-agent` is on PATH and the docs name an E3D paid API.'),
  notify: z
    .strictObject({
      email: z
        .strictObject({
          to: z.string().describe('Who is told when a run has published, or waits for a person.'),
          command: command.optional().describe('Sends the message, which it gets on standard input. Default: `mail`.'),
        })
        .optional(),
      webhook: z
        .strictObject({ url: z.url({ protocol: /^https?$/ }).describe('Gets the same notices as JSON.') })
        .optional(),
    })
    .optional(),
  approval: z
    .strictObject({
      implementation_required: z
        .boolean()
        .default(true)
        .describe('When false, `run --stage all` approves and implements the selected idea.'),
      merge_required: z
        .boolean()
        .default(true)
        .describe("When false, a person's `ideas merge` stands as the approval. Nothing merges by itself."),
    })
    .prefault({}),
  tracking: z
    .strictObject({
      project_url: z
        .string()
        .optional()
        .describe('The GitHub project that gets a card for each idea. Default: `E3D_PILOT_TRACKING_PROJECT_URL`.'),
    })
    .optional(),
});

export type Config = z.output<typeof configSchema>;

/** Autopilot has routing of its own, and so needs no providers here. */
export const optionalConfigSchema = configSchema.partial({ providers: true });
export type OptionalConfig = z.output<typeof optionalConfigSchema>;

export const DEFAULT_CEILINGS = { max_diff_files: 25, max_diff_lines: 1500 };

/** Names that the original tool gave to its external executor. */
const OWN_EXECUTOR = ['e3d-code', 's2c', 'csr'];

export function coderOf({ providers }: Pick<Config, 'providers'>): string {
  return providers.execute && !OWN_EXECUTOR.includes(providers.execute) ? providers.execute : providers.draft;
}
