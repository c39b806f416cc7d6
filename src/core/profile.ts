import * as z from 'zod';
import { provider } from './config.ts';
import type { Elsewhere } from './hosts/types.ts';
import type { Env } from './setting.ts';

const perMillion = z.number().min(0);

/** `config.json` in the home folder: what a user sets once for every repository and front end. */
export const userConfigSchema = z.strictObject({
  settings: z
    .record(z.string(), z.union([z.string(), z.number(), z.boolean()]).transform(String))
    .default({})
    .describe('Defaults for the provider, call, spend, debate and pipeline settings. The environment wins.'),
  endpoints: z
    .record(
      z.string().regex(/^[a-z][a-z0-9-]*$/, 'expected a name of lowercase letters, digits and dashes'),
      z.strictObject({
        base_url: z.url({ protocol: /^https?$/ }),
        model: z.string().trim().optional(),
        api_key_env: z
          .string()
          .regex(/^[A-Z_][A-Z0-9_]*$/, 'expected the name of a variable, not the key itself')
          .optional(),
        family: z.string().optional(),
      }),
    )
    .default({})
    .describe(
      'More OpenAI-compatible providers, by name: `base_url`, and optionally `model`, `api_key_env` and `family`.',
    ),
  prices: z
    .record(z.string(), z.strictObject({ input: perMillion, output: perMillion, cached_input: perMillion.optional() }))
    .default({})
    .describe(
      'Dollars per million `input`, `output` and `cached_input` tokens, by `provider:model`, model or provider.',
    ),
  concurrency: z.record(z.string(), z.int().min(1)).default({}).describe('Most calls at once, by provider name.'),
  fallbacks: z
    .record(z.string(), z.array(provider).max(8))
    .default({})
    .describe('Who takes a call, in order, when a provider is out of quota, by `provider:model` or provider name.'),
});

export type UserConfig = z.output<typeof userConfigSchema>;

/** Someone whom a server starts jobs for, with a daily budget of their own. */
export interface Caller {
  principal: string;
  dailyCalls?: number;
  dailyTokens?: number;
  /** When the job must have ended, in epoch milliseconds. */
  deadline?: number;
  /** A paying customer, whose question must reach no log, and who is not told of the operator's accounts. */
  isCustomer?: boolean;
  /** The most tokens that each seat may write in one reply. */
  replyTokens?: Record<string, number>;
  /** The server's process, when the caller's editor lends its own models. */
  editorPid?: number;
}

/** The shell and user config that a command was started with. A job keeps its own copy. */
export interface Profile extends Omit<UserConfig, 'settings'> {
  env: Env;
  caller?: Caller;
  elsewhere?: Elsewhere;
}
