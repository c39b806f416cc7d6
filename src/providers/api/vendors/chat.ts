import type { OpenAICompatibleProviderSettings } from '@ai-sdk/openai-compatible';
import type { Route, Target } from '../description.ts';
import { reasoningEffort } from '../thinking.ts';

/** OpenAI's newer models refuse `max_tokens`, and many other servers know no other name, so the server is left to say. */
function withEitherLimit(send: typeof fetch): typeof fetch {
  return async (url, init) => {
    const response = await send(url, init);
    if (response.status !== 400 || !(await response.clone().text()).includes('max_completion_tokens')) return response;
    const { max_tokens, ...body } = JSON.parse(String(init?.body));
    return send(url, { ...init, body: JSON.stringify({ ...body, max_completion_tokens: max_tokens }) });
  };
}

/** A model behind the chat completions protocol. */
export async function connectChat(
  { apiKey, baseURL, model, thinking, fetch }: Target,
  {
    effort = reasoningEffort(thinking),
    ...settings
  }: Partial<OpenAICompatibleProviderSettings> & { effort?: string } = {},
): Promise<Route> {
  const { createOpenAICompatible } = await import('@ai-sdk/openai-compatible');
  const provider = createOpenAICompatible({
    name: 'chat',
    apiKey,
    baseURL: baseURL.replace(/\/chat\/completions$/, ''),
    includeUsage: true,
    fetch: withEitherLimit(fetch),
    ...settings,
  });
  return { model: provider(model), options: { openaiCompatible: { reasoningEffort: effort } } };
}
