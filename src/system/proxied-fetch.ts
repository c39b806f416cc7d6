import * as undici from 'undici';
import { LIMITS } from '../core/limits.ts';
import type { Env } from '../core/setting.ts';

const dispatchers = new Map<string, undici.Dispatcher>();

export function dispatcherFor(env: Env): undici.Dispatcher {
  const variable = (name: string): string => env[name] || env[name.toUpperCase()] || '';
  const proxies = {
    httpProxy: variable('http_proxy'),
    httpsProxy: variable('https_proxy'),
    noProxy: variable('no_proxy') === '*' ? '*' : `localhost,127.0.0.1,[::1],${variable('no_proxy')}`,
  };
  const key = JSON.stringify(proxies);
  // Even a stream can be silent for longer than undici's 300 s while a model thinks.
  const options = { headersTimeout: 0, bodyTimeout: 0, maxResponseSize: LIMITS.outputBytes };
  const dispatcher =
    dispatchers.get(key) ??
    (proxies.httpProxy || proxies.httpsProxy
      ? new undici.EnvHttpProxyAgent({ ...proxies, ...options })
      : new undici.Agent(options));
  dispatchers.set(key, dispatcher);
  return dispatcher;
}

export function proxiedFetch(env: Env): typeof fetch {
  const dispatcher = dispatcherFor(env);
  return (url, init) =>
    undici.fetch(String(url), { ...init, dispatcher } as Parameters<
      typeof undici.fetch
    >[1]) as unknown as Promise<Response>;
}
