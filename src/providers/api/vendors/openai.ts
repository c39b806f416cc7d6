import * as z from 'zod';
import { setting } from '../../../core/setting.ts';
import { type ApiDescription, type Route, type Target, vendorSettings } from '../description.ts';
import { domainFilter, type SearchPolicy } from '../search-policy.ts';
import { reasoningEffort } from '../thinking.ts';
import { connectChat } from './chat.ts';

const OPENAI = 'https://api.openai.com/v1';

const protocol = setting(
  'OPENAI_API_PROTOCOL',
  z.enum(['responses', 'chat']).optional(),
  "The API for calls that do not search. Default: `responses` at OpenAI's own endpoint, where some models have no other, and `chat` elsewhere.",
);

async function connectResponses(target: Target, search?: SearchPolicy): Promise<Route> {
  const { apiKey, baseURL, model, thinking, fetch } = target;
  const { createOpenAI } = await import('@ai-sdk/openai');
  const provider = createOpenAI({ apiKey, baseURL, fetch });
  const filters = search && (search.allow || search.deny) ? domainFilter(search, 100) : undefined;
  return {
    model: provider.responses(model),
    options: {
      openai: { store: false, reasoningEffort: reasoningEffort(thinking), maxToolCalls: search?.maxSearches },
    },
    strictTools: false,
    tools: search && { web_search: provider.tools.webSearch({ filters }) },
  };
}

export const openai: ApiDescription = {
  name: 'openai-api',
  family: 'openai',
  priceVendor: 'openai',
  ...vendorSettings('OPENAI_API', { baseUrl: OPENAI }, protocol),
  connect(target) {
    const chosen = protocol.read(target.env) ?? (target.baseURL === OPENAI ? 'responses' : 'chat');
    return chosen === 'responses' ? connectResponses(target) : connectChat(target);
  },
  connectSearching: connectResponses,
};
