import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Need } from '../../../app/inbox.ts';
import { count } from '../../../core/text.ts';
import type { InboxPage } from '../../idea-routes.ts';
import { site, to } from '../api.ts';
import { Badge, Button, Form, Scores, When } from '../parts/bits.tsx';
import { Empty, Loaded, Page, Problem, Section, Unread } from '../parts/page.tsx';
import { useAction } from '../use-action.ts';
import { useData } from '../use-data.ts';
import { type Label, number } from '../words.ts';

type Group = InboxPage['groups'][number];
type Item = Group['items'][number];

const SECTIONS: [title: string, Partial<Record<Need, Label>>][] = [
  ['Merges', { 'approve-merge': ['Review', 'waits'], merge: ['Ready to merge', 'good'] }],
  [
    'Runs that wait for you',
    {
      deadlock: ['Deadlock', 'bad'],
      plan: ['Plan ready', 'waits'],
      'no-verdict': ['No verdict', 'waits'],
      budget: ['Daily cap', 'waits'],
      autopilot: ['Autopilot', 'waits'],
    },
  ],
  ['Ideas to approve', { approve: ['Proposed', 'waits'] }],
  ['Not under way', { failed: ['Failed', 'bad'], implement: ['To implement', 'plain'] }],
];

/** An idea is decided here only when all that an approval is bound to fits in its row. */
const MOST_CHARS = 900;
const MOST_NAMED = 8;

const addressOf = ({ place, idea_id, job_id = '' }: Item): string =>
  idea_id ? to`/ideas/${place.name}/${idea_id}` : to`/runs/${job_id}`;

const Title = ({ item }: { item: Item }): VNode => (
  <a class="title" data-row href={addressOf(item)}>
    {item.title}
  </a>
);

const Origin = ({ item }: { item: Item }): VNode => (
  <span class="facts">
    {site.places.length > 1 && <span>{item.place.name}</span>}
    {item.idea?.category && <span>{item.idea.category}</span>}
    <When at={item.since} />
  </span>
);

function Proposal({ item, idea }: { item: Item; idea: NonNullable<Item['idea']> }): VNode {
  const action = useAction();
  const [state, setState] = useState<'open' | 'rejecting' | 'Approved' | 'Rejected'>('open');
  const { summary, dedup_rationale, implementation, repos, validation, notes = [], approval_digest: digest } = idea;
  const fits =
    `${summary}${dedup_rationale}`.length <= MOST_CHARS && implementation.targets.length === 0 && repos.length < 2;
  const here = fits && validation.approvable && validation.warnings.length + notes.length === 0;
  const decide = (name: string, done: typeof state, note?: string) =>
    action.send(`${addressOf(item)}/${name}`, { digest, note }, () => {
      setState(done);
      return `${done}: ${item.title}`;
    });
  return (
    <li class="proposal">
      <div>
        <Title item={item} />
        {summary && <p class={fits ? 'text' : 'text clipped'}>{summary}</p>}
        {fits && dedup_rationale && <p class="text quiet">Why it is new: {dedup_rationale}</p>}
        {idea.closes_issue && <p class="text">Its merge closes issue #{idea.closes_issue}.</p>}
        <div class="under">
          <Origin item={item} />
          <Scores idea={idea} class="scores" />
        </div>
      </div>
      <div class="buttons">
        {!here && (
          <a class="button" href={addressOf(item)}>
            {notes.length > 0 ? `Read, with ${count(notes.length, 'note')}` : 'Read in full'}
          </a>
        )}
        {here && state === 'open' && (
          <>
            <Button action={action} onClick={() => setState('rejecting')}>
              Reject…
            </Button>
            <Button action={action} kind="primary" onClick={() => decide('approve', 'Approved')}>
              Approve
            </Button>
          </>
        )}
        {state === 'Approved' && <Badge of={[state, 'good']} />}
        {state === 'Rejected' && <Badge of={[state, 'plain']} />}
      </div>
      {state === 'rejecting' && (
        <Form class="inline" onSubmit={(fields) => decide('reject', 'Rejected', String(fields.get('reason')))}>
          <input name="reason" aria-label="Reason" placeholder="Why not?" required ref={(input) => input?.focus()} />
          <Button action={action} onClick={() => setState('open')}>
            Keep
          </Button>
          <Button action={action} kind="danger">
            Reject
          </Button>
        </Form>
      )}
      <Problem retry={() => location.reload()}>{action.error}</Problem>
    </li>
  );
}

function Rows({ groups, labels }: { groups: Group[]; labels: Partial<Record<Need, Label>> }): VNode {
  return (
    <ul class="list">
      {groups.flatMap(({ need, items, total }) => [
        ...items.map((item) =>
          item.idea ? (
            <Proposal key={`${addressOf(item)} ${item.idea.last_event_id}`} item={item} idea={item.idea} />
          ) : (
            <li key={addressOf(item)} class="waiting">
              <Badge of={labels[need] as Label} />
              <div>
                <Title item={item} />
                {item.reason && <p class="text quiet clipped">{item.reason}</p>}
              </div>
              <Origin item={item} />
            </li>
          ),
        ),
        total > items.length && (
          <li key={need}>
            <a href={need === 'approve' ? '/ideas?status=proposed' : '/ideas'}>{number(total - items.length)} more</a>
          </li>
        ),
      ])}
    </ul>
  );
}

export function Inbox(): VNode {
  const data = useData<InboxPage>('/inbox', { onChange: ({ groups }) => (groups.length > 0 ? 'tell' : 'follow') });
  const [named, more] = [site.places.slice(0, MOST_NAMED).map(({ name }) => name), site.places.length - MOST_NAMED];
  const facts = [...named, ...(more > 0 ? [`and ${number(more)} more`] : [])].map((name) => (
    <span key={name}>{name}</span>
  ));
  return (
    <Page title="Inbox" facts={facts}>
      <Loaded data={data}>
        {({ groups, unreadable }) => (
          <>
            <Unread places={unreadable} />
            {groups.length + unreadable.length === 0 && (
              <Empty title="Nothing waits for you">
                Have models look for ideas with <code>e3d-pilot run</code>, propose one with{' '}
                <code>e3d-pilot ideas propose</code>, or <a href="/debates">put a question to them</a>.
              </Empty>
            )}
            {SECTIONS.map(([title, labels]) => {
              const own = groups.filter(({ need }) => need in labels);
              return (
                own.length > 0 && (
                  <Section key={title} title={title} aside={number(own.reduce((sum, { total }) => sum + total, 0))}>
                    <Rows groups={own} labels={labels} />
                  </Section>
                )
              );
            })}
          </>
        )}
      </Loaded>
    </Page>
  );
}
