import type { Usage } from '../core/job.ts';
import type { Profile } from '../core/profile.ts';
import type { Access } from '../core/provider-spec.ts';
import { spendSettings } from '../core/settings.ts';
import { tokensIn } from '../core/text.ts';
import type { Voice } from '../providers/registry.ts';
import { priceOf } from './prices.ts';
import type { UsageRow } from './tally.ts';

/** What a call is expected to use beyond its prompt. An agent rereads its context on every turn. */
const ALLOWANCE: Record<Access, Usage> = {
  text: { inputTokens: 0, outputTokens: 2000 },
  read: { inputTokens: 60_000, outputTokens: 6000 },
  edit: { inputTokens: 200_000, outputTokens: 16_000 },
};

export const allowanceOf = (access: Access): number => ALLOWANCE[access].inputTokens + ALLOWANCE[access].outputTokens;

export type Cost = Pick<
  UsageRow,
  'model' | 'calls' | 'input_tokens' | 'output_tokens' | 'estimated' | 'searches' | 'usd' | 'counted_usd'
>;

/** One call's usage in the terms of the usage files. `model` is the one that answered, when that is known. */
export async function costOf(
  voice: Voice,
  access: Access,
  usage: Usage,
  profile: Profile,
  { model, searches = 0 }: { model?: string; searches?: number } = {},
): Promise<Cost> {
  const usd = await priceOf(
    { usage, provider: voice.provider, models: [model, voice.model], searches, isAgent: access !== 'text' },
    profile,
  );
  return {
    model: model ?? voice.model ?? null,
    calls: 1,
    input_tokens: usage.inputTokens,
    output_tokens: usage.outputTokens,
    estimated: usage.estimated ?? false,
    searches,
    usd,
    counted_usd: usd ?? spendSettings.unknownUsd.read(profile.env),
  };
}

/** What is reserved before a call. */
export function estimateOf(voice: Voice, access: Access, prompt: string, profile: Profile): Promise<Cost> {
  const { inputTokens, outputTokens } = ALLOWANCE[access];
  return costOf(voice, access, { inputTokens: inputTokens + tokensIn(prompt), outputTokens, estimated: true }, profile);
}
