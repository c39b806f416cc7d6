import type { Profile } from '../../../core/profile.ts';
import type { ApiDescription } from '../description.ts';
import { connectChat } from './chat.ts';

/** Hosts whose prices are in the price table, with their ids there. */
const PRICE_VENDORS: Record<string, string> = {
  'openrouter.ai': 'openrouter',
  'api.cerebras.ai': 'cerebras',
  'api.deepseek.com': 'deepseek',
  'api.fireworks.ai': 'fireworks',
  'api.groq.com': 'groq',
  'api.mistral.ai': 'mistral',
  'api.together.xyz': 'together',
};

/** An OpenAI-compatible endpoint from the user's config. */
export function namedEndpoint(name: string, endpoint: Profile['endpoints'][string]): ApiDescription {
  const field = (key: 'model' | 'base_url') => ({
    name: `endpoints.${name}.${key} in the user config`,
    read: () => endpoint[key],
  });
  return {
    name,
    family: endpoint.family ?? null,
    priceVendor: PRICE_VENDORS[new URL(endpoint.base_url).hostname],
    prefix: name.toUpperCase().replaceAll('-', '_'),
    key: endpoint.api_key_env,
    model: field('model'),
    baseUrl: field('base_url'),
    settings: [],
    configured: true,
    connect: connectChat,
  };
}
