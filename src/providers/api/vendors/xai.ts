import { type ApiDescription, vendorSettings } from '../description.ts';
import { domainFilter } from '../search-policy.ts';
import { reasoningEffort } from '../thinking.ts';
import { connectChat } from './chat.ts';

export const xai: ApiDescription = {
  name: 'xai-api',
  family: 'xai',
  priceVendor: 'x-ai',
  ...vendorSettings('XAI_API', { baseUrl: 'https://api.x.ai/v1' }),
  connect: (target) => connectChat(target, { effort: reasoningEffort(target.thinking, 'low') }),
  async connectSearching({ apiKey, baseURL, model, thinking, fetch }, policy) {
    const { createXai } = await import('@ai-sdk/xai');
    const provider = createXai({ apiKey, baseURL, fetch });
    const { allowedDomains, blockedDomains } = domainFilter(policy, 5);
    return {
      model: provider.responses(model),
      options: { xai: { store: false, reasoningEffort: reasoningEffort(thinking, 'low') } },
      tools: { web_search: provider.tools.webSearch({ allowedDomains, excludedDomains: blockedDomains }) },
    };
  },
};
