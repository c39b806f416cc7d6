import type { VNode } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import { useLocation } from 'preact-iso/router';
import type { Page as Found } from '../../../app/browse.ts';
import type { Place } from '../../../app/places.ts';
import type { Status } from '../../../core/ideas/lifecycle.ts';
import { site, to, withQuery } from '../api.ts';
import { Badge, Table, When } from '../parts/bits.tsx';
import { Empty, Loaded, Page, Unread } from '../parts/page.tsx';
import { useData } from '../use-data.ts';
import { IDEA_STATES, number } from '../words.ts';

const TYPING_MS = 120;

function Filters({ found }: { found?: Found<Place> }): VNode {
  const { query, route } = useLocation();
  const [search, timer] = [useRef<HTMLInputElement>(null), useRef<ReturnType<typeof setTimeout>>(undefined)];
  const filter = (change = {}): void => {
    clearTimeout(timer.current);
    route(withQuery('/ideas', { ...query, q: search.current?.value, page: '', ...change }), true);
  };
  useEffect(() => {
    if (location.hash === '#search') search.current?.focus();
    return () => clearTimeout(timer.current);
  }, []);
  useEffect(() => {
    if (search.current && search.current !== document.activeElement) search.current.value = query.q ?? '';
  }, [query.q]);
  const choice = (name: string, label: string, any: string, options: [value: string, text: string][]): VNode => (
    <select
      aria-label={label}
      value={query[name] ?? ''}
      onChange={({ currentTarget }) => filter({ [name]: currentTarget.value })}
    >
      {[['', any], ...options].map(([value, text]) => (
        <option key={value} value={value}>
          {text}
        </option>
      ))}
    </select>
  );
  const statuses = Object.entries(IDEA_STATES).map(([status, [text]]): [string, string] => [
    status,
    `${text} (${number(found?.statuses[status as Status] ?? 0)})`,
  ]);
  return (
    <search class="filters">
      <input
        type="search"
        ref={search}
        aria-label="Search"
        placeholder="Search titles, ids and categories"
        onInput={() => {
          clearTimeout(timer.current);
          timer.current = setTimeout(filter, TYPING_MS);
        }}
      />
      {choice('status', 'Status', 'Any status', statuses)}
      {choice(
        'category',
        'Category',
        'Any category',
        (found?.categories ?? []).map((name) => [name, name]),
      )}
      {site.places.length > 1 &&
        choice(
          'repo',
          'Repository',
          'Any repository',
          site.places.map(({ name }) => [name, name]),
        )}
    </search>
  );
}

function List({ found: { ideas, page, pages, unreadable } }: { found: Found<Place> }): VNode {
  const { query } = useLocation();
  const turn = (page: number): string => withQuery('/ideas', { ...query, page });
  if (ideas.length === 0 && unreadable.length === 0) {
    return Object.keys(query).length > 0 ? (
      <Empty title="No idea matches">
        Try fewer words, or <a href="/ideas">clear the filters</a>.
      </Empty>
    ) : (
      <Empty title="There are no ideas yet">
        Have models look for some with <code>e3d-pilot run</code>, or write your own with{' '}
        <code>e3d-pilot ideas propose</code>.
      </Empty>
    );
  }
  return (
    <>
      <Unread places={unreadable} />
      <Table class="rows" head={['Idea', 'Status', 'Category', 'Repository', '>Changed']}>
        {ideas.map(({ idea_id, title, status, category, place, updated_at }) => (
          <tr key={`${place.name} ${idea_id}`}>
            <td class="main">
              <a data-row href={to`/ideas/${place.name}/${idea_id}`}>
                {title || idea_id}
              </a>
            </td>
            <td>
              <Badge of={IDEA_STATES[status]} />
            </td>
            <td>{category}</td>
            <td>{place.name}</td>
            <td class="number">
              <When at={updated_at} />
            </td>
          </tr>
        ))}
      </Table>
      {pages > 1 && (
        <nav class="pager" aria-label="Pages">
          <span class="quiet">
            Page {number(page)} of {number(pages)}
          </span>
          {page > 1 && (
            <a class="button" href={turn(page - 1)} onClick={() => scrollTo(0, 0)}>
              Newer
            </a>
          )}
          {page < pages && (
            <a class="button" href={turn(page + 1)} onClick={() => scrollTo(0, 0)}>
              Older
            </a>
          )}
        </nav>
      )}
    </>
  );
}

export function Ideas(): VNode {
  const data = useData<Found<Place>>(withQuery('/ideas', useLocation().query), { keep: true });
  const matches = data.value?.matches;
  return (
    <Page
      title="Ideas"
      facts={
        <span role="status">
          {matches === undefined ? '…' : `${number(matches)} ${matches === 1 ? 'idea' : 'ideas'}`}
        </span>
      }
    >
      <Filters found={data.value} />
      <Loaded data={data}>{(found) => <List found={found} />}</Loaded>
    </Page>
  );
}
