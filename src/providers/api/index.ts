import type { Profile } from '../../core/profile.ts';
import type { Provider } from '../provider.ts';
import { apiProvider } from './runner.ts';

const anthropic = apiProvider({
  name: 'anthropic-api',
  prefix: 'ANTHROPIC_API',
  family: 'anthropic',
  priceVendor: 'anthropic',
  baseUrl: 'https://api.anthropic.com',
  model: 'claude-sonnet-5-5',
  async connect({ apiKey, baseURL, model }) {
    const { createAnthropic } = await import('@ai-sdk/anthropic');
    return createAnthropic({ apiKey, baseURL: baseURL.replace(/(\/v1)?\/*$/, '/v1') })(model);
  },
});

const openai = apiProvider({
  name: 'openai-api',
  prefix: 'OPENAI_API',
  family: 'openai',
  priceVendor: 'openai',
  baseUrl: 'https://api.openai.com/v1',
  async connect({ model, ...options }) {
    const { createOpenAI } = await import('@ai-sdk/openai');
    return createOpenAI(options).chat(model);
  },
});

export function apiProviders(_endpoints: Profile['endpoints']): Provider[] {
  return [anthropic, openai];
}
