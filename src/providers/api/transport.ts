import type { LanguageModelMiddleware } from 'ai';
import type { Env } from '../../core/setting.ts';
import { fetchIn } from '../../system/http.ts';
import { refusalOf } from './errors.ts';
import { type Arrival, gather } from './gather.ts';

export interface Transport {
  fetch: typeof fetch;
  /** Asks for a stream unless told `whole`, and copes with a server that ignores or refuses that. */
  streaming(whole: boolean | undefined, arrival: Arrival): LanguageModelMiddleware;
}

/** The HTTP client for one call, which makes one request at a time. */
export async function openTransport(env: Env): Promise<Transport> {
  const fetch = await fetchIn(env);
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
    streaming: (whole, arrival) => ({
      specificationVersion: 'v3',
      async wrapGenerate({ doStream, doGenerate }) {
        try {
          wantsStream = !whole;
          if (wantsStream) return await gather(await doStream(), arrival);
        } catch (error) {
          if (!unstreamed && !/\bstream/i.test(refusalOf(error))) throw error;
        }
        wantsStream = false;
        return doGenerate();
      },
    }),
  };
}
