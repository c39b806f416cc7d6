import type { LanguageModelMiddleware } from 'ai';
import type { Dispatcher } from 'undici';
import type { Env } from '../../core/setting.ts';
import { refusalOf } from './errors.ts';

const dispatchers = new Map<string, Dispatcher>();

export interface Transport {
  fetch: typeof fetch;
  /** Makes a streaming request work with a server that ignores or refuses streaming. */
  streaming(whole?: boolean): LanguageModelMiddleware;
}

/** The HTTP client for one call, which makes one request at a time. */
export async function openTransport(env: Env): Promise<Transport> {
  const [undici, { simulateStreamingMiddleware }] = await Promise.all([import('undici'), import('ai')]);
  const variable = (name: string): string => env[name] || env[name.toUpperCase()] || '';
  const proxies = {
    httpProxy: variable('http_proxy'),
    httpsProxy: variable('https_proxy'),
    noProxy: variable('no_proxy') === '*' ? '*' : `localhost,127.0.0.1,[::1],${variable('no_proxy')}`,
  };
  const key = JSON.stringify(proxies);
  // Even a stream can be silent for longer than undici's 300 s while a model thinks. Each request has our own deadline.
  const patient = { headersTimeout: 0, bodyTimeout: 0 };
  const dispatcher =
    dispatchers.get(key) ??
    (proxies.httpProxy || proxies.httpsProxy
      ? new undici.EnvHttpProxyAgent({ ...proxies, ...patient })
      : new undici.Agent(patient));
  dispatchers.set(key, dispatcher);

  let wantsStream = false;
  let unstreamed: Response | undefined;
  return {
    async fetch(url, init) {
      const kept = unstreamed;
      unstreamed = undefined;
      if (kept) return kept;
      // A redirect would carry the key to wherever it points.
      const options = { ...init, dispatcher, redirect: 'manual' } as Parameters<typeof undici.fetch>[1];
      const response = (await undici.fetch(String(url), options)) as Response;
      if (!wantsStream || !response.ok || !response.headers.get('content-type')?.includes('json')) return response;
      // The reply is paid for, so it is kept for the SDK's other reader and not asked for again.
      unstreamed = response;
      throw new Error('the server did not stream');
    },
    streaming: (whole) => ({
      specificationVersion: 'v3',
      async wrapStream(request) {
        try {
          wantsStream = !whole;
          if (wantsStream) return await request.doStream();
        } catch (error) {
          if (!unstreamed && !/\bstream/i.test(refusalOf(error))) throw error;
        }
        wantsStream = false;
        return (simulateStreamingMiddleware() as Required<LanguageModelMiddleware>).wrapStream(request);
      },
    }),
  };
}
