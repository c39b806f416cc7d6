import type { SearchReport } from '../../core/job.ts';
import { oneLine } from '../../core/text.ts';
import type { Turn } from './client.ts';
import type { SearchPolicy } from './search-policy.ts';

/** Google cites its own redirects, and gives the page's domain as the title. */
const REDIRECTOR = 'vertexaisearch.cloud.google.com';

function isPermitted(address: string, title: string, { allow, deny }: SearchPolicy): boolean {
  if (!/^https?:\/\//.test(address) || address.length > 2000 || !URL.canParse(address)) return false;
  const { hostname, username, password } = new URL(address);
  const domain = (hostname === REDIRECTOR ? title.toLowerCase() : hostname).replace(/\.$/, '');
  const covers = (listed: string): boolean => `.${domain}`.endsWith(`.${listed}`);
  return !username && !password && (allow?.some(covers) ?? true) && !deny?.some(covers);
}

/** A stranger wrote this, and it will be shown as Markdown. */
const inert = (text: string, limit: number): string => oneLine(text.replace(/[<>[\]`]/g, ' '), limit);

/** The pages behind an answer, those that the model quoted first. */
export function citationsOf(turns: Turn[], policy: SearchPolicy): Pick<SearchReport, 'citations' | 'dropped'> {
  const sources = turns
    .flatMap((turn) => turn.sources)
    .filter((source) => source.sourceType === 'url')
    .map(({ url, title = '', providerMetadata }) => ({
      url,
      title,
      excerpt: String(providerMetadata?.anthropic?.citedText ?? ''),
    }))
    .sort((one, other) => Number(!one.excerpt) - Number(!other.excerpt));
  const distinct = sources.filter(({ url }, index) => sources.findIndex((other) => other.url === url) === index);
  const citations = distinct
    .filter(({ url, title }) => isPermitted(url, title, policy))
    .slice(0, policy.maxCitations)
    .map(({ url, title, excerpt }) => ({
      url,
      title: inert(title, 200),
      excerpt: inert(excerpt, policy.excerptChars),
    }));
  return { citations, dropped: distinct.length - citations.length };
}
