import { CallError, isTurnedAway } from '../../core/errors.ts';
import type { Usage } from '../../core/job.ts';
import { type Env, positiveWhole, seconds, setting } from '../../core/setting.ts';
import { brokenKeyFile, keySettings, missingKey, readKey } from '../keys.ts';
import type { Answer, Provider, ProviderCall } from '../provider.ts';
import { promptMessage } from './cache.ts';
import { Client, type RequestLimits, tokenLimit } from './client.ts';
import type { ApiDescription, Target } from './description.ts';
import { runToolLoop } from './loop/loop.ts';
import { answerSearching } from './search.ts';
import { searchSettings } from './search-policy.ts';
import { openTransport } from './transport.ts';

async function converse(client: Client, target: Target): Promise<Pick<Answer, 'text' | 'search'>> {
  const { api, call } = client;
  if (call.sandbox && call.access !== 'text') {
    return { text: await runToolLoop(client, await api.connect(target), call.sandbox) };
  }
  const answerPlainly = async (prompt: string): Promise<string> => {
    const route = await api.connect(target);
    return client.answerOf(await client.send({ route, messages: [promptMessage(prompt, route.cacheMark)] }));
  };
  return call.search ? answerSearching(client, target, answerPlainly) : { text: await answerPlainly(call.prompt) };
}

/** The client counts every request that a vendor may bill, so a failure that it has no count for was free. */
function usageBefore({ kind }: CallError, usage?: Usage): Usage | undefined {
  return usage ?? (isTurnedAway(kind) ? undefined : { inputTokens: 0, outputTokens: 0, usd: 0 });
}

async function callApi(api: ApiDescription, call: ProviderCall, limits: RequestLimits): Promise<Answer> {
  const { env, model = '', thinking } = call;
  const transport = await openTransport(env);
  const client = new Client(api, call, transport, limits);
  const apiKey = (api.key && readKey(api.key, env)) ?? '';
  const baseURL = (api.baseUrl.read(env) ?? '').replace(/\/+$/, '');

  try {
    const answer = await converse(client, { env, apiKey, baseURL, model, thinking, fetch: transport.fetch });
    return { ...answer, model: client.model, usage: client.used };
  } catch (error) {
    if (error instanceof CallError) error.usage = usageBefore(error, client.used);
    throw error;
  }
}

function whatIsMissing(api: ApiDescription, env: Env, model?: string): string | undefined {
  const keyProblem = api.key && (api.keyIsOptional ? brokenKeyFile : missingKey)(api.key, env);
  if (keyProblem) return keyProblem;
  if (!api.baseUrl.read(env)) return `it has no endpoint. Set ${api.baseUrl.name}`;
  if (!model) return `it has no model. Set ${api.model.name}, or write ${api.name}:<model>`;
  return api.otherKeys?.map((name) => brokenKeyFile(name, env)).find(Boolean);
}

export function apiProvider(api: ApiDescription): Provider {
  const { name, family, priceVendor, concurrency, prefix, key, replyTokens } = api;
  const maxTokens = setting(
    `${prefix}_MAX_TOKENS`,
    positiveWhole.optional(),
    `Most tokens in a reply. Default: ${replyTokens ? `${replyTokens}, or with tools or a thinking level ` : ''}the model's own limit.`,
  );
  const timeout = setting(
    `${prefix}_TIMEOUT`,
    api.timeout ? seconds.positive().default(api.timeout) : seconds.positive().optional(),
    'Seconds that one request may take. A call with tools makes many, and keeps its general deadline too.',
  );
  const searches = Boolean(api.connectSearching);
  return {
    name,
    family,
    priceVendor,
    concurrency,
    kind: 'api',
    access: ['text', 'read', 'edit'],
    thinks: true,
    searches,
    keys: [key ?? [], api.otherKeys ?? []].flat(),
    settings: [
      ...(key ? keySettings(key, api.keyIsOptional ? 'The API key, if one is used.' : undefined) : []),
      ...api.settings,
      maxTokens,
      timeout,
      tokenLimit,
      ...(searches ? Object.values(searchSettings) : []),
    ],
    defaultModel: api.model.read,
    missing: (env, model) => whatIsMissing(api, env, model),
    volunteers: (env) => api.configured ?? Boolean(env[api.model.name]?.trim()),
    call(call) {
      // Files and thoughts count against the limit, and would not fit in what is enough for an answer.
      const plain = call.access === 'text' && !call.thinking;
      const chosen = maxTokens.read(call.env);
      return callApi(api, call, {
        maxTokens: call.maxTokens
          ? Math.min(call.maxTokens, chosen ?? Infinity)
          : (chosen ?? (plain ? replyTokens : undefined)),
        timeoutMs: (timeout.read(call.env) ?? 0) * 1000 || call.timeoutMs,
      });
    },
  };
}
