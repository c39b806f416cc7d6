import { STATUSES, type Status } from '../core/ideas/lifecycle.ts';
import { order } from '../core/provenance/order.ts';
import type { IdeaSummary } from '../ledger/summary.ts';
import type { Context } from './context.ts';
import { summarizeIdeas } from './ideas.ts';
import { acrossPlaces, type Unreadable } from './places.ts';
import { oneOf, type RepoOption } from './repository.ts';

export interface Search {
  /** Each word must occur in the title, the id or the category. */
  words?: string;
  status?: string;
  category?: string;
  page?: number;
}

export interface Page<Place extends RepoOption> {
  ideas: (IdeaSummary & { place: Place })[];
  page: number;
  pages: number;
  matches: number;
  /** How many would match with each status. */
  statuses: Partial<Record<Status, number>>;
  categories: string[];
  unreadable: Unreadable<Place>[];
}

const PAGE_SIZE = 50;

/** One page of the ideas of all the places, the last to have changed first. */
export async function browseIdeas<Place extends RepoOption>(
  context: Context,
  places: Place[],
  { words = '', status, category, page: wanted = 1 }: Search,
): Promise<Page<Place>> {
  if (status) oneOf('status', status, STATUSES);
  const { found: all, unreadable } = await acrossPlaces(places, (place) => summarizeIdeas(context, place));
  const terms = words.toLowerCase().split(/\s+/).filter(Boolean);
  const fitting = all.filter((idea) => {
    if (category && idea.category !== category) return false;
    const text = terms.length > 0 ? `${idea.title ?? ''} ${idea.idea_id} ${idea.category ?? ''}`.toLowerCase() : '';
    return terms.every((term) => text.includes(term));
  });
  const statuses: Page<Place>['statuses'] = {};
  for (const idea of fitting) statuses[idea.status] = (statuses[idea.status] ?? 0) + 1;
  const matching = fitting.filter((idea) => !status || idea.status === status);
  matching.sort((one, other) => order(other.updated_at, one.updated_at));
  const pages = Math.max(1, Math.ceil(matching.length / PAGE_SIZE));
  const page = Math.min(wanted, pages);
  return {
    ideas: matching.slice((page - 1) * PAGE_SIZE, page * PAGE_SIZE),
    page,
    pages,
    matches: matching.length,
    statuses,
    categories: [...new Set(all.flatMap((idea) => idea.category || []))].sort(order),
    unreadable,
  };
}
