import { type ApiDescription, type Route, type Target, vendorSettings } from '../description.ts';
import { domainFilter, type SearchPolicy } from '../search-policy.ts';
import { claudeThinking } from '../thinking.ts';

async function connect({ apiKey, baseURL, model, thinking, fetch }: Target, search?: SearchPolicy): Promise<Route> {
  const { createAnthropic } = await import('@ai-sdk/anthropic');
  const provider = createAnthropic({ apiKey, baseURL: baseURL.replace(/(?:\/v1)?$/, '/v1'), fetch });
  return {
    model: provider(model),
    options: { anthropic: claudeThinking(model, thinking) },
    cacheMark: { anthropic: { cacheControl: { type: 'ephemeral' } } },
    // Later versions of the tool bring code execution with them.
    tools: search && {
      web_search: provider.tools.webSearch_20250305({ maxUses: search.maxSearches, ...domainFilter(search) }),
    },
  };
}

export const anthropic: ApiDescription = {
  name: 'anthropic-api',
  family: 'anthropic',
  priceVendor: 'anthropic',
  ...vendorSettings('ANTHROPIC_API', { baseUrl: 'https://api.anthropic.com', model: 'claude-sonnet-5-5' }),
  replyTokens: 4096,
  connect,
  connectSearching: connect,
};
