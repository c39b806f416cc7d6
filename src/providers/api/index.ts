import type { Profile } from '../../core/profile.ts';
import type { Provider } from '../provider.ts';
import { apiProvider } from './runner.ts';
import { anthropic } from './vendors/anthropic.ts';
import { azure } from './vendors/azure.ts';
import { bedrock } from './vendors/bedrock.ts';
import { namedEndpoint } from './vendors/endpoint.ts';
import { gemini } from './vendors/gemini.ts';
import { local } from './vendors/local.ts';
import { openai } from './vendors/openai.ts';
import { xai } from './vendors/xai.ts';

const builtIn = [anthropic, openai, gemini, xai, bedrock, azure, local].map(apiProvider);

/** Kept, because every call looks its provider up, and making one builds the schemas of its settings. */
const made = new Map<string, Provider>();

function endpointProvider([name, endpoint]: [string, Profile['endpoints'][string]]): Provider {
  const key = JSON.stringify([name, endpoint]);
  const provider = made.get(key) ?? apiProvider(namedEndpoint(name, endpoint));
  made.set(key, provider);
  return provider;
}

/** The user's endpoints come first, so that one which is named like a provider here takes its place. */
export function apiProviders(endpoints: Profile['endpoints']): Provider[] {
  return [...Object.entries(endpoints).map(endpointProvider), ...builtIn];
}
