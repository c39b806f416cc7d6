import type { Env } from '../core/setting.ts';

/** A `fetch` that uses the proxies named in `env`. It has no deadline of its own, so give each request a signal. */
export async function fetchIn(env: Env): Promise<typeof fetch> {
  return (await import('./proxied-fetch.ts')).proxiedFetch(env);
}
