import { retry } from '@octokit/plugin-retry';
import { type ThrottlingOptions, throttling } from '@octokit/plugin-throttling';
import { Octokit } from '@octokit/rest';
import { rootMessage, UserError } from '../core/errors.ts';
import type { Site } from '../core/forge/sites.ts';
import { redactor } from '../core/redact.ts';
import type { Env } from '../core/setting.ts';
import { count, oneLine, tail } from '../core/text.ts';
import { fetchIn } from '../system/http.ts';

type Parameters = Record<string, unknown>;

export class ApiError extends UserError {
  constructor(
    message: string,
    /** 0 when there was no answer, and 429 for every kind of rate limit. */
    readonly status: number,
    /** The forge's own words. */
    readonly said: string,
  ) {
    super(message);
  }
}

/** For `catch`: these statuses mean that there is no such thing. */
export const absentOn =
  (...statuses: number[]) =>
  (error: unknown): undefined => {
    if (error instanceof ApiError && statuses.includes(error.status)) return undefined;
    throw error;
  };

/** Gitea's API follows GitHub's, so one client serves both. */
export interface Api {
  call<Data>(route: string, parameters?: Parameters): Promise<Data>;
  /** The items of every page, which are under `field` if the answer is not itself a list. */
  list<Item>(route: string, parameters?: Parameters, options?: ListOptions<Item>): Promise<Item[]>;
  /** The end of a text of any size. */
  endOf(route: string, parameters: Parameters, chars: number): Promise<string>;
  /** What is not found is null. */
  graphql<Data>(query: string, variables: Parameters): Promise<Data>;
}

interface ListOptions<Item> {
  field?: string;
  limit?: number;
  keep?: (item: Item) => boolean;
}

interface Failure extends Error {
  status?: number;
  response?: { headers?: Record<string, string>; data?: { message?: string; errors?: unknown } };
  errors?: { type?: string; message: string }[];
  data?: unknown;
}

const PAGE = 100;
const MOST_PAGES = 50;

function wordsOf(failure: Failure): string {
  const { message, errors = failure.errors } = failure.response?.data ?? {};
  const details = (Array.isArray(errors) ? errors : []).map(
    (error) => error.message ?? (error.field ? `${error.field} is ${error.code}` : error),
  );
  return [message, ...details].filter(Boolean).join(': ') || rootMessage(failure);
}

function explain(failure: Failure, { web, fix }: Site, what: string, token: string): ApiError {
  const said = oneLine(redactor([token])(wordsOf(failure))).replace(/\.$/, '');
  const { response } = failure;
  if (!response) return new ApiError(`Cannot reach ${web}: ${said}. Check the network, and try again.`, 0, said);
  const status = failure.status ?? 200;
  if (status === 429 || (status !== 401 && /rate limit/i.test(said))) {
    const headers = response.headers ?? {};
    const seconds = Number(headers['retry-after'] ?? Number(headers['x-ratelimit-reset']) - Date.now() / 1000);
    const when = seconds > 0 ? `in ${count(Math.ceil(seconds / 60), 'minute')}` : 'later';
    return new ApiError(`The rate limit of ${web} has been reached. Try again ${when}.`, 429, said);
  }
  if (status === 401) return new ApiError(`${web} does not accept the token (${said}). ${fix}`, status, said);
  const advice =
    (status >= 500 && ' Try again later.') ||
    ([200, 403, 404].includes(status) && ' Check that it exists, and that the token has the scopes in docs/forges.md.');
  return new ApiError(`${web} refused ${what}: ${said}.${advice || ''}`, status, said);
}

async function boundedFetch(env: Env, timeoutMs: number): Promise<typeof fetch> {
  const fetch = await fetchIn(env);
  return async (url, init) => {
    try {
      const response = await fetch(url, { ...init, signal: AbortSignal.timeout(timeoutMs) });
      if (!response.body || !response.headers.get('content-type')?.includes('json')) return response;
      // Octokit takes a body that breaks off for an empty one.
      return new Response(await response.arrayBuffer(), response);
    } catch (error) {
      if ((error as Error).name !== 'TimeoutError') throw error;
      // Under this name it is not tried again.
      throw Object.assign(new Error(`no answer in ${timeoutMs / 1000} s`), { name: 'AbortError' });
    }
  };
}

/** The plugin would put seconds between writes, which is meant for bulk work. We make a handful. */
const UNSPACED = { key: () => ({ schedule: async () => {} }) } as unknown as ThrottlingOptions['write'];
const silent = (): void => {};

/** `defaults` fill the placeholders of every route. */
export async function openApi(
  site: Site,
  token: string,
  env: Env,
  timeoutMs: number,
  defaults: Parameters = {},
): Promise<Api> {
  const isGithub = site.backend === 'github';
  const waitsOut = (seconds: number, _options: unknown, _client: unknown, retries: number): boolean =>
    retries < 2 && seconds * 1000 <= timeoutMs;
  const octokit = new (Octokit.plugin(throttling, retry))({
    auth: token,
    baseUrl: site.api,
    userAgent: 'e3d-pilot',
    log: { debug: silent, info: silent, warn: silent, error: silent },
    request: { fetch: await boundedFetch(env, timeoutMs), log: { warn: silent } },
    retry: {
      retries: 2,
      doNotRetry: [400, 401, 403, 404, 405, 409, 410, 412, 422, 423, 451, ...(isGithub ? [429] : [])],
    },
    throttle: { write: UNSPACED, notifications: UNSPACED, onRateLimit: waitsOut, onSecondaryRateLimit: waitsOut },
  });
  const headers = isGithub ? { 'x-github-api-version': '2022-11-28' } : { accept: 'application/json' };

  function request(route: string, parameters: Parameters = {}, options: object = {}) {
    // A write whose answer was lost may have happened, so its caller looks before it is made again.
    const once = route.startsWith('GET ') ? {} : { retries: 0 };
    const all = { ...defaults, ...parameters, headers, request: { ...once, ...options } };
    return octokit.request(route, all).catch((failure) => {
      const { method, url } = octokit.request.endpoint(route, all);
      throw explain(failure, site, `${method} ${url.slice(site.api.length).split('?')[0]}`, token);
    });
  }

  async function json(route: string, parameters?: Parameters) {
    const response = await request(route, parameters);
    if (typeof response.data === 'object' || (!response.data && !route.startsWith('GET '))) return response;
    throw new UserError(
      `${site.api} does not answer like the API of ${site.backend}. Check the remote and pr.backend.`,
    );
  }

  return {
    call: async (route, parameters) => (await json(route, parameters)).data,

    // Pages are counted, not followed: a link can name another host, which must not get the token.
    async list<Item>(route: string, parameters = {}, { field, limit = Infinity, keep }: ListOptions<Item> = {}) {
      const size = { [isGithub ? 'per_page' : 'limit']: keep ? PAGE : Math.max(1, Math.min(PAGE, limit)) };
      const kept: Item[] = [];
      for (let page = 1, seen = 0; page <= MOST_PAGES && kept.length < limit; page++) {
        const { data, headers } = await json(route, { ...parameters, ...size, page });
        const items: Item[] = (field ? data?.[field] : data) ?? [];
        kept.push(...(keep ? items.filter(keep) : items));
        seen += items.length;
        const more = headers.link?.includes('rel="next"') || seen < Number(headers['x-total-count']);
        if (!more || items.length === 0) break;
      }
      return kept.slice(0, limit);
    },

    async endOf(route, parameters, chars) {
      const { data } = await request(route, parameters, { parseSuccessResponseBody: false });
      let end = '';
      for await (const text of data?.pipeThrough(new TextDecoderStream()) ?? []) end = tail(end + text, chars);
      return end;
    },

    graphql: <Data>(query: string, variables: Parameters) =>
      octokit
        .graphql<Data>(query, { ...variables, request: query.startsWith('mutation') ? { retries: 0 } : {} })
        .catch((failure: Failure) => {
          if (failure.data && failure.errors?.every(({ type }) => type === 'NOT_FOUND')) return failure.data as Data;
          throw explain(failure, site, 'the request', token);
        }),
  };
}
