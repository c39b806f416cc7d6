import { UserError } from '../errors.ts';
import type { Status } from '../ideas/lifecycle.ts';
import type { Idea } from '../ideas/types.ts';
import { redactor, secretsIn } from '../redact.ts';
import type { Env } from '../setting.ts';
import { oneLine, paragraphs } from '../text.ts';
import { inert } from './inert.ts';
import { knownSite, type Site } from './sites.ts';

/** A GitHub project. */
export interface Project {
  site: Site;
  url: string;
  owner: string;
  number: number;
}

export function parseProject(address: string, env: Env): Project {
  const url = URL.canParse(address) ? new URL(address) : undefined;
  const [path, owner, number] =
    /^\/(?:users|orgs)\/([\w-]+)\/projects\/(\d{1,9})(?=\/|$)/.exec(url?.pathname ?? '') ?? [];
  if (!url?.protocol.startsWith('http') || !owner)
    throw new UserError("The project's URL is not like https://github.com/orgs/<org>/projects/<n>. Correct it.");
  // The URL may come from a repository's config, which must not choose where a token goes.
  const site = knownSite({ hostname: url.hostname, site: url.origin }, env);
  if (site?.backend !== 'github')
    throw new UserError(`${url.host} is not GitHub. Correct the project's URL, or name that host in GH_HOST.`);
  return { site, url: `${site.web}${path}`, owner, number: Number(number) };
}

/** What the board should show for an idea. */
export interface Card {
  ideaId: string;
  title: string;
  body: string;
  /** The pull request that takes the draft's place. */
  pullUrl: string | null;
  /** The item that the idea had last time. */
  itemId?: string;
  /** Names for its column, best first. */
  columns: string[];
  /** What the ledger keeps once the board shows all this. */
  record: Record<string, string | null>;
}

const [TODO, DOING, DONE] = [['todo', 'backlog'], ['in progress'], ['done']];
const COLUMNS: Record<Status, string[]> = {
  proposed: TODO,
  approved_for_implementation: ['approved', 'ready', ...TODO],
  implementing: DOING,
  implementation_failed: ['blocked', ...DOING],
  changes_requested: DOING,
  implemented: ['in review', ...DOING],
  approved_for_merge: ['in review', ...DOING],
  partially_merged: DOING,
  merge_failed: ['blocked', 'in review', ...DOING],
  merged: DONE,
  rejected: DONE,
  closed: DONE,
  reverted: DONE,
};

const BODY_CHARS = 20_000;

/** Undefined when the ledger says that the card is up to date. */
export function cardOf(idea: Idea, project: Project, env: Env): Card | undefined {
  const { idea_id, status, tracking } = idea;
  const targets = [...idea.forge.targets, ...idea.outcomes.flatMap(({ targets }) => targets ?? [])];
  const link = targets.map(({ pr_url }) => pr_url).findLast((url) => typeof url === 'string') ?? null;
  const record = { project_url: project.url, project_status: status, project_pr_url: link };
  if (Object.entries(record).every(([key, value]) => tracking[key] === value)) return undefined;
  const redact = redactor(secretsIn(env));
  return {
    ideaId: idea_id,
    title: oneLine(inert(redact(idea.title || idea_id)), 240),
    body: paragraphs(
      `\`${idea_id}\` is ${status.replaceAll('_', ' ')}.`,
      link !== null && inert(link),
      inert(redact(idea.summary ?? '')).slice(0, BODY_CHARS),
    ),
    pullUrl: link?.startsWith(`${project.site.web}/`) ? link : null,
    itemId: typeof tracking.project_item_id === 'string' ? tracking.project_item_id : undefined,
    columns: [status, ...COLUMNS[status]],
    record,
  };
}
