import type { SystemOneRequest } from '@typesafe-ai/sdk';
import { discoverySettings } from '../core/discovery/settings.ts';
import { CallError } from '../core/errors.ts';
import { fetchIn } from '../system/http.ts';
import { jsonLines } from '../system/line-reader.ts';
import { failureOf } from './api/errors.ts';
import { missingKey, readKey } from './keys.ts';
import type { Answer, Provider, ProviderCall } from './provider.ts';

const { jevKey, jevBaseUrl, jevModel } = discoverySettings;

async function callJev({ prompt, model, env, signal, timeoutMs }: ProviderCall): Promise<Answer> {
  const [request] = jsonLines<Partial<SystemOneRequest> | null>(prompt.split('\n', 1));
  if (!request?.questions)
    throw new CallError('unavailable', 'Jev writes no text, so it can only check for repeated ideas');
  const [{ APIError, TypeSafeClient }, fetch] = await Promise.all([import('@typesafe-ai/sdk'), fetchIn(env)]);
  const client = new TypeSafeClient({
    apiKey: readKey(jevKey.name, env),
    baseURL: jevBaseUrl.read(env),
    defaultModel: model,
    // A redirect would carry the key to wherever it points.
    fetch: (url, init) => fetch(url, { ...init, redirect: 'manual' }),
    timeout: timeoutMs,
    // Our own retries pass through the governor.
    retry: { maxRetries: 0 },
    logLevel: 'off',
  });
  try {
    const { answers, usage, model } = await client.systemOne(request as SystemOneRequest, { signal });
    return {
      text: JSON.stringify(answers ?? {}),
      model,
      usage: usage && { inputTokens: usage.input_tokens, outputTokens: usage.output_tokens },
    };
  } catch (error) {
    if (!(error instanceof APIError)) throw failureOf(error);
    throw failureOf({
      statusCode: error.status,
      responseHeaders: Object.fromEntries(error.headers),
      responseBody: JSON.stringify(error.body),
    });
  }
}

/** TypeSafe's decision model. Its prompt is a System One request on one line, and its reply is the answers as JSON. */
export const jev: Provider = {
  name: 'jev',
  kind: 'api',
  family: 'typesafe',
  priceVendor: 'typesafe',
  access: ['text'],
  settings: [jevBaseUrl, jevModel],
  keys: [jevKey.name],
  defaultModel: jevModel.read,
  timeout: () => 30,
  missing: (env) => missingKey(jevKey.name, env),
  volunteers: () => false,
  call: callJev,
};
