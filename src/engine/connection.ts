import { readFileSync } from 'node:fs';
import type { TLSConfig } from '@temporalio/client';
import type { Setting } from '../core/setting.ts';
import { engineSettings } from '../core/settings.ts';
import type { Engine } from './engine.ts';

/** How the client and the worker reach the server. */
export function connectionOptions(
  { external, env }: Engine,
  address: string,
): { address: string; tls?: TLSConfig | false; apiKey?: string } {
  if (!external) return { address };
  const file = (setting: Setting<string | undefined>): Buffer | undefined => {
    const path = setting.read(env);
    return path ? readFileSync(path) : undefined;
  };
  const apiKey = engineSettings.apiKey.read(env);
  const [ca, crt, key] = [file(engineSettings.tlsCa), file(engineSettings.tlsCert), file(engineSettings.tlsKey)];
  const useTls = engineSettings.tls.read(env) ?? Boolean(apiKey || ca || crt);
  const tls = {
    serverRootCACertificate: ca,
    clientCertPair: crt && key && { crt, key },
    serverNameOverride: engineSettings.tlsServerName.read(env),
  };
  return { address, apiKey, tls: useTls && tls };
}
