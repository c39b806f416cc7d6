import type { LanguageModel } from 'ai';
import * as z from 'zod';
import { CallError, rootMessage } from '../../core/errors.ts';
import { optionalText, positiveWhole, seconds, setting } from '../../core/setting.ts';
import { classifyFailure } from '../failures.ts';
import { keySettings, missingKey, readKey } from '../keys.ts';
import type { Answer, Provider, ProviderCall } from '../provider.ts';

/** What is particular to one vendor's HTTP API. */
export interface ApiDescription extends Pick<Provider, 'name' | 'family' | 'priceVendor'> {
  /** Its settings' names begin with this. */
  prefix: string;
  baseUrl: string;
  model?: string;
  /** Imports its SDK only now, so that commands which call no model never load it. */
  connect(options: { apiKey?: string; baseURL: string; model: string }): Promise<LanguageModel>;
}

async function generate(model: LanguageModel, call: ProviderCall, maxOutputTokens?: number): Promise<Answer> {
  const { APICallError, generateText } = await import('ai');
  const deadline = AbortSignal.timeout(call.timeoutMs);
  try {
    const abortSignal = AbortSignal.any([call.signal, deadline]);
    const { text, usage, response } = await generateText({
      model,
      prompt: call.prompt,
      maxOutputTokens,
      maxRetries: 0,
      abortSignal,
    });
    const counts = { inputTokens: usage.inputTokens ?? 0, outputTokens: usage.outputTokens ?? 0 };
    return { text, model: response.modelId, usage: counts.inputTokens > 0 ? counts : undefined };
  } catch (error) {
    call.signal.throwIfAborted();
    if (deadline.aborted) throw new CallError('timeout', `timed out after ${call.timeoutMs / 1000} s`);
    if (!APICallError.isInstance(error)) throw classifyFailure(rootMessage(error));
    throw classifyFailure(error.message, { status: error.statusCode });
  }
}

export function apiProvider(api: ApiDescription): Provider {
  const key = `${api.prefix}_KEY`;
  const model = setting(
    `${api.prefix}_MODEL`,
    api.model ? optionalText.default(api.model) : optionalText,
    'The model, unless given as `name:model`.',
  );
  const baseUrl = setting(`${api.prefix}_BASE_URL`, z.url().default(api.baseUrl), 'The endpoint.');
  const maxTokens = setting(`${api.prefix}_MAX_TOKENS`, positiveWhole.optional(), 'Most tokens in a reply.');
  const timeout = setting(`${api.prefix}_TIMEOUT`, seconds.positive().optional(), 'Seconds that a call may take.');
  return {
    ...api,
    kind: 'api',
    access: ['text'],
    keys: [key],
    settings: [...keySettings(key), model, baseUrl, maxTokens, timeout],
    defaultModel: model.read,
    timeout: timeout.read,
    missing: (env, chosen) =>
      missingKey(key, env) ?? (chosen ? undefined : `it has no model. Set ${model.name}, or write ${api.name}:<model>`),
    volunteers: (env) => Boolean(env[model.name]),
    async call(call) {
      const options = { apiKey: readKey(key, call.env), baseURL: baseUrl.read(call.env), model: call.model ?? '' };
      return generate(await api.connect(options), call, maxTokens.read(call.env));
    },
  };
}
