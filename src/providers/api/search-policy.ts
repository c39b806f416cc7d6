import * as z from 'zod';
import { CallError } from '../../core/errors.ts';
import { providerList } from '../../core/provider-spec.ts';
import { type Env, positiveWhole, seconds, setting, wholeNumber } from '../../core/setting.ts';

/** A bad value reads as null and stops no debate. It turns search off, since a mistyped deny list must not be ignored. */
const searchSetting = <Value>(name: string, schema: z.ZodType<Value>, description: string) =>
  setting(`E3D_DEBATE_${name}`, schema.nullable().catch(null), `${description} A bad value turns search off.`);

const list = z.string().toLowerCase().transform(providerList);
const domains = list.pipe(z.array(z.string().regex(/^[a-z\d-]+(?:\.[a-z\d-]+)+$/))).optional();

export const searchSettings = {
  on: searchSetting('WEB_SEARCH', z.stringbool().default(true), 'Set to `off` to forbid web search in every debate.'),
  providers: searchSetting(
    'WEB_SEARCH_PROVIDERS',
    list.optional(),
    'The only providers that may search, separated by commas. Default: all that can.',
  ),
  maxSearches: searchSetting(
    'SEARCH_MAX_PER_CALL',
    positiveWhole.max(10).default(3),
    'Most searches in a call, up to 10.',
  ),
  maxCitations: searchSetting(
    'SEARCH_MAX_CITATIONS',
    positiveWhole.max(20).default(8),
    'Most citations kept from a call, up to 20.',
  ),
  excerptChars: searchSetting(
    'SEARCH_EXCERPT_CHARS',
    wholeNumber.max(300).default(150),
    "Most characters kept of a citation's excerpt, from 0 to 300.",
  ),
  allow: searchSetting(
    'SEARCH_ALLOW_DOMAINS',
    domains,
    'The only domains to search and cite, with their subdomains, as in `example.com,example.org`.',
  ),
  deny: searchSetting('SEARCH_DENY_DOMAINS', domains, 'Domains not to search or cite, in the same form.'),
  timeout: searchSetting(
    'SEARCH_TIMEOUT_SEC',
    seconds.positive().default(120),
    'Seconds after which a searching model is asked again without search.',
  ),
};

export type SearchPolicy = {
  [Name in keyof typeof searchSettings]: Exclude<ReturnType<(typeof searchSettings)[Name]['read']>, null>;
};

/** Throws when the settings do not let the provider search. */
export function searchPolicy(provider: string, env: Env): SearchPolicy {
  const entries = Object.entries(searchSettings).map(([field, { name, read }]) => {
    const value = read(env);
    if (value === null) throw new CallError('unavailable', `${name} has a bad value`);
    return [field, Array.isArray(value) && value.length === 0 ? undefined : value];
  });
  const policy: SearchPolicy = Object.fromEntries(entries);
  if (!policy.on) throw new CallError('unavailable', `${searchSettings.on.name} is off`);
  if (policy.providers?.includes(provider) === false) {
    throw new CallError('unavailable', `${searchSettings.providers.name} leaves it out`);
  }
  return policy;
}

/** Vendors take one list, of at most `longest` domains. Citations are checked against both lists afterwards. */
export function domainFilter({ allow, deny }: SearchPolicy, longest = Infinity) {
  if (allow && allow.length <= longest) return { allowedDomains: allow };
  return deny ? { blockedDomains: deny.slice(0, longest) } : {};
}
