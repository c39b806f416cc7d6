import type { JSONValue, LanguageModel } from 'ai';
import * as z from 'zod';
import type { Thinking } from '../../core/provider-spec.ts';
import { type Env, optionalText, type Setting, setting } from '../../core/setting.ts';
import type { Provider, ProviderCall } from '../provider.ts';
import type { SearchPolicy } from './search-policy.ts';

export type Model = Extract<LanguageModel, { specificationVersion: 'v3' }>;
export type VendorOptions = Record<string, Record<string, JSONValue | undefined>>;

/** Everything that an SDK is built from. SDKs fall back on the worker's own environment, so nothing is left to them. */
export interface Target {
  env: Env;
  /** Empty when there is none. */
  apiKey: string;
  /** With no slash at the end. */
  baseURL: string;
  model: string;
  thinking?: Thinking;
  fetch: typeof fetch;
}

/** A model, and how its vendor wants to be asked. */
export interface Route {
  model: Model;
  options?: VendorOptions;
  /** Marks the end of a prefix that is worth caching, for vendors that cache only when told to. */
  cacheMark?: VendorOptions;
  /** Tools that the vendor runs itself. Each SDK package has its own copy of their type, and the copies do not match. */
  tools?: Record<string, object>;
  /** False for an API that would otherwise make every argument of our tools a required one. */
  strictTools?: false;
  /** True to ask for each reply whole, not as a stream. */
  whole?: boolean;
}

/** What is particular to one HTTP API. */
export interface ApiDescription extends Pick<Provider, 'name' | 'family' | 'priceVendor' | 'concurrency'> {
  /** Begins the names of its `_MAX_TOKENS` and `_TIMEOUT` settings. */
  prefix: string;
  /** The variable that holds its key. */
  key?: string;
  keyIsOptional?: boolean;
  /** More variables that hold its secrets. */
  otherKeys?: string[];
  model: Pick<Setting<string | undefined>, 'name' | 'read'>;
  baseUrl: Pick<Setting<string | undefined>, 'name' | 'read'>;
  /** Those above that are variables, and any more of its own. */
  settings: Setting[];
  /** The most tokens in a plain reply, for an API that wants a number. */
  replyTokens?: number;
  timeout?: number;
  /** Whether the user set it up for us. Default: when the variable for its model is set. */
  configured?: boolean;
  /** Whether its calls cost nothing. */
  free?(env: Env): boolean;
  /** Wraps each request. */
  inTurn?<Result>(call: ProviderCall, request: () => Promise<Result>): Promise<Result>;
  /** Imports its SDK only now, so that commands which call no model never load it. */
  connect(target: Target): Promise<Route>;
  /** The same with the vendor's web search as the only tool. */
  connectSearching?(target: Target, policy: SearchPolicy): Promise<Route>;
}

export const httpUrl = z.url({ protocol: /^https?$/ });

export function modelSetting(name: string, what = 'The model', fallback?: string): Setting<string | undefined> {
  const description = `${what}, unless given as \`name:model\`. Setting it lets the provider be picked unasked.`;
  return setting(name, fallback ? optionalText.default(fallback) : optionalText, description);
}

/** The settings that the four vendors' own APIs have in common. */
export function vendorSettings(prefix: string, defaults: { baseUrl: string; model?: string }, ...more: Setting[]) {
  const model = modelSetting(`${prefix}_MODEL`, undefined, defaults.model);
  const baseUrl = setting(
    `${prefix}_BASE_URL`,
    httpUrl.default(defaults.baseUrl),
    "The vendor's endpoint, or any compatible one.",
  );
  return { prefix, key: `${prefix}_KEY`, model, baseUrl, settings: [model, baseUrl, ...more] };
}
