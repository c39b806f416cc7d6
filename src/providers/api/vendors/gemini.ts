import { CallError } from '../../../core/errors.ts';
import { setting } from '../../../core/setting.ts';
import { type ApiDescription, httpUrl, vendorSettings } from '../description.ts';
import { reasoningEffort, THINKING_BUDGETS, within } from '../thinking.ts';
import { connectChat } from './chat.ts';

const nativeUrl = setting(
  'GEMINI_API_NATIVE_BASE_URL',
  httpUrl.optional(),
  "Gemini's own API, which web search needs. Default: `GEMINI_API_BASE_URL` without its final `/openai`.",
);

export const gemini: ApiDescription = {
  name: 'gemini-api',
  family: 'google',
  priceVendor: 'google',
  ...vendorSettings('GEMINI_API', { baseUrl: 'https://generativelanguage.googleapis.com/v1beta/openai' }, nativeUrl),
  // Only under this name does the SDK hand back the thought signatures that Gemini demands with tool results.
  connect: (target) =>
    connectChat(target, { name: 'google', effort: reasoningEffort(target.thinking, 'minimal', 'high') }),
  async connectSearching({ env, apiKey, baseURL, model, thinking, fetch }) {
    const native = nativeUrl.read(env) ?? /^(.*)\/openai$/.exec(baseURL)?.[1];
    if (!native) throw new CallError('unavailable', `its endpoint is not Google's, and ${nativeUrl.name} is unset`);
    const { createGoogleGenerativeAI } = await import('@ai-sdk/google');
    const provider = createGoogleGenerativeAI({ apiKey, baseURL: native, fetch });
    const thinkingConfig =
      thinking &&
      (model.includes('gemini-2')
        ? { thinkingBudget: THINKING_BUDGETS[thinking] }
        : { thinkingLevel: within(thinking, 'minimal', 'high') });
    return {
      model: provider(model),
      options: { google: { thinkingConfig } },
      tools: { google_search: provider.tools.googleSearch({}) },
    };
  },
};
