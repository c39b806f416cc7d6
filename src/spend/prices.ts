import type { Usage } from '../core/job.ts';
import type { Profile } from '../core/profile.ts';
import type { Provider } from '../providers/provider.ts';

interface Purchase {
  usage: Usage;
  provider: Provider;
  /** Names under which the model may be priced, the best first. */
  models: (string | undefined)[];
  searches: number;
  /** Whether the usage is the sum of many requests. */
  isAgent: boolean;
}

/** Some models cost more once a single request passes a size. An agent's total says nothing about that, so it is split. */
const ORDINARY_REQUEST = 100_000;

/** Dollars: by the user's own price, else the provider's report, else the price table. Null when unknown. */
export async function priceOf(
  { usage, provider, models, searches, isAgent }: Purchase,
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
  const parts = isAgent ? Math.ceil((inputTokens + 1) / ORDINARY_REQUEST) : 1;
  const [cache_read_tokens, cache_write_tokens] = [
    Math.floor(cachedTokens / parts),
    Math.floor(cacheWriteTokens / parts),
  ];
  const part = {
    input_tokens: Math.max(inputTokens / parts, cache_read_tokens + cache_write_tokens),
    output_tokens: outputTokens / parts,
    cache_read_tokens,
    cache_write_tokens,
    ...(searches > 0 && { web_searches: searches / parts }),
  };
  const price = known.map((model) => calcPrice(part, model, { providerId: provider.priceVendor })).find(Boolean);
  return price ? price.total_price * parts : null;
}
