import type { Usage } from '../core/job.ts';
import type { Profile } from '../core/profile.ts';
import type { Provider } from '../providers/provider.ts';

/** Dollars for the usage: by the user's own price, else the provider's report, else the price table. Null when unknown. */
export async function priceOf(
  usage: Usage,
  provider: Provider,
  models: (string | undefined)[],
  { prices }: Profile,
): Promise<number | null> {
  const known = models.filter((model) => model !== undefined);
  const names = [...known.map((model) => `${provider.name}:${model}`), ...known, provider.name];
  const own = prices[names.find((name) => Object.hasOwn(prices, name)) ?? ''];
  const { inputTokens, outputTokens, cachedTokens = 0, cacheWriteTokens = 0 } = usage;
  if (own) {
    return (
      ((inputTokens - cachedTokens) * own.input +
        cachedTokens * (own.cached_input ?? own.input) +
        outputTokens * own.output) /
      1e6
    );
  }
  if (typeof usage.usd === 'number') return usage.usd;
  if (!provider.priceVendor || known.length === 0) return null;

  const { calcPrice } = await import('@pydantic/genai-prices');
  const tokens = {
    input_tokens: Math.max(inputTokens, cachedTokens + cacheWriteTokens),
    output_tokens: outputTokens,
    cache_read_tokens: cachedTokens,
    cache_write_tokens: cacheWriteTokens,
  };
  const price = known.map((model) => calcPrice(tokens, model, { providerId: provider.priceVendor })).find(Boolean);
  return price?.total_price ?? null;
}
