import { Hono, type Context as Request } from 'hono';
import * as z from 'zod';
import { readArtifact } from '../app/artifacts.ts';
import { browseIdeas } from '../app/browse.ts';
import { dossierOf } from '../app/dossier.ts';
import { type IdeaDetail, showIdea } from '../app/ideas.ts';
import { type Inbox, type InboxItem, inboxOf, NEEDS, type Need } from '../app/inbox.ts';
import type { Place } from '../app/places.ts';
import { ideaGraph } from '../app/provenance.ts';
import { pullDiffs } from '../app/pull-diff.ts';
import { oneOf } from '../app/repository.ts';
import { IDEA_ACTIONS } from './idea-actions.ts';
import { bodyOf, noticing, placeNamed, queryOf, type Site } from './site.ts';

export interface InboxPage extends Pick<Inbox<Place>, 'unreadable'> {
  groups: { need: Need; total: number; items: (InboxItem<Place> & { idea?: Omit<IdeaDetail, 'events'> })[] }[];
}

/** Ideas to approve can be thousands, and each one shown is read whole. The list has the rest. */
const SHOWN = { approve: 8, other: 100 };

async function inboxPage({ context, places }: Site): Promise<InboxPage> {
  const { items, unreadable } = await inboxOf(context, places);
  const withIdea = async (item: InboxItem<Place>) => {
    const { events, ...idea } = await showIdea(context, { ...item.place, id: item.idea_id as string });
    // The title that its digest covers, should the idea have changed between the two reads.
    return { ...item, title: idea.title ?? item.title, idea };
  };
  const groups = NEEDS.map(async (need) => {
    const all = items.filter((item) => item.need === need);
    const shown =
      need === 'approve' ? Promise.all(all.slice(0, SHOWN.approve).map(withIdea)) : all.slice(0, SHOWN.other);
    return { need, total: all.length, items: await shown };
  });
  return { groups: (await Promise.all(groups)).filter(({ total }) => total > 0), unreadable };
}

const text = z.string().optional();
const search = z.object({
  repo: text,
  q: text,
  status: text,
  category: text,
  page: z.coerce.number().int().min(1).optional(),
});

export function ideaRoutes(site: Site): Hono {
  const { context, places, actor } = site;
  const subject = (c: Request) => ({ ...placeNamed(site, c.req.param('place')), id: c.req.param('id') as string });
  const reading = { context: site.reader };
  const IDEA = '/api/ideas/:place/:id';
  return new Hono()
    .get('/api/inbox', async (c) => c.json(await noticing(reading, (context) => inboxPage({ ...site, context }))))
    .get('/api/ideas', async (c) => {
      const { repo, q: words, ...filter } = queryOf(c, search);
      const chosen = repo ? [placeNamed(site, repo)] : places;
      return c.json(await noticing(reading, (context) => browseIdeas(context, chosen, { ...filter, words })));
    })
    .get(IDEA, async (c) => c.json(await noticing(site, (context) => dossierOf(context, subject(c)))))
    .get(`${IDEA}/diff/:heads`, async (c) =>
      c.json({ result: await pullDiffs(context, { ...subject(c), heads: c.req.param('heads').split(',') }) }),
    )
    .get(`${IDEA}/graph`, async (c) => c.json({ result: await ideaGraph(context, subject(c)) }))
    .post(`${IDEA}/:action`, async (c) => {
      const name = oneOf('action', c.req.param('action'), Object.keys(IDEA_ACTIONS) as (keyof typeof IDEA_ACTIONS)[]);
      const body = await bodyOf(c, z.looseObject({}));
      return c.json(await noticing(site, (context) => IDEA_ACTIONS[name](context, { ...subject(c), actor }, body)));
    })
    .get('/api/files/:place', async (c) => {
      const { run: runId, name } = queryOf(c, z.object({ run: z.string(), name: z.string() }));
      return c.json({
        result: await readArtifact(context, { ...placeNamed(site, c.req.param('place')), runId, name }),
      });
    });
}
