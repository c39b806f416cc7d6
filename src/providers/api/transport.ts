import type { LanguageModelMiddleware } from 'ai';
import type { Env } from '../../core/setting.ts';
import { fetchIn } from '../../system/http.ts';
import { refusalOf } from './errors.ts';

export interface Transport {
  fetch: typeof fetch;
  /** Makes a streaming request work with a server that ignores or refuses streaming. */
  streaming(whole?: boolean): LanguageModelMiddleware;
}

/** The HTTP client for one call, which makes one request at a time. */
export async function openTransport(env: Env): Promise<Transport> {
  const [fetch, { simulateStreamingMiddleware }] = await Promise.all([fetchIn(env), import('ai')]);
  let wantsStream = false;
  let unstreamed: Response | undefined;
  return {
    async fetch(url, init) {
      const kept = unstreamed;
      unstreamed = undefined;
      if (kept) return kept;
      // A redirect would carry the key to wherever it points.
      const response = await fetch(url, { ...init, redirect: 'manual' });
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
