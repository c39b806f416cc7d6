import { Hono, type Context as Request } from 'hono';
import { streamSSE } from 'hono/streaming';
import * as z from 'zod';
import { startDebate } from '../app/debate.ts';
import { proposeVerdict } from '../app/debate-view.ts';
import { CONTROLS, controlJob, jobView, watchJob, workflowAddress } from '../app/job-view.ts';
import { findJob, type JobSummary, listJobs } from '../app/jobs.ts';
import { listProviders } from '../app/providers.ts';
import { oneOf } from '../app/repository.ts';
import { stats } from '../app/stats.ts';
import { usage } from '../app/usage.ts';
import { rootMessage } from '../core/errors.ts';
import { refuse } from './access.ts';
import { bodyOf, noticing, placeNamed, queryOf, type Site } from './site.ts';

const JOBS_SHOWN = 200;

export interface JobList {
  jobs: JobSummary[];
  total: number;
}

/** A page may not name files to attach or a folder to write to, as the command line can. */
const question = z.strictObject({
  question: z.string(),
  providers: z.array(z.string()).optional(),
  rounds: z.number(),
  webSearch: z.enum(['on', 'off']),
});

/** A schedule makes these every few minutes, and any work that they lead to is a job of its own. */
const isRoutine = ({ kind, state }: JobSummary): boolean =>
  state === 'succeeded' && (kind === 'batch' || kind === 'dedup');

export function jobRoutes(site: Site): Hono {
  const { context, places, actor } = site;
  const isShown = ({ repo, fleet }: JobSummary): boolean =>
    !(repo ?? fleet) || places.some((place) => (repo ? place.repo === repo : place.fleet === fleet));
  function idOf(c: Request): string {
    const job = findJob(context, c.req.param('id') as string);
    return isShown(job) ? job.id : refuse(404, 'That job is in a repository that this dashboard does not show.');
  }
  async function list(debates: boolean): Promise<JobList> {
    const jobs = (await listJobs(context)).filter(
      (job) => isShown(job) && !isRoutine(job) && (job.kind === 'debate') === debates,
    );
    const shown = jobs.filter(({ state }, index) => index < JOBS_SHOWN || state === 'running' || state === 'paused');
    return { jobs: shown, total: jobs.length };
  }

  return new Hono()
    .get('/api/runs', async (c) => c.json({ result: await list(false) }))
    .get('/api/debates', async (c) => c.json({ result: await list(true) }))
    .get('/api/jobs/:id', (c) => c.json({ result: jobView(context, idOf(c)) }))
    .get('/api/jobs/:id/events', (c) => {
      const id = idOf(c);
      return streamSSE(c, async (stream) => {
        const gone = new AbortController();
        stream.onAbort(() => gone.abort());
        try {
          for await (const news of watchJob(context, id, gone.signal))
            await stream.writeSSE({ data: JSON.stringify(news) });
        } catch (error) {
          await stream.writeSSE({ event: 'failure', data: rootMessage(error) });
        }
      });
    })
    .post('/api/jobs/:id/:control', async (c) => {
      const control = oneOf('action', c.req.param('control'), CONTROLS);
      return c.json(await noticing(site, (context) => controlJob(context, idOf(c), control)));
    })
    .get('/temporal/:id', async (c) => c.redirect(await workflowAddress(context, idOf(c))))
    .get('/api/providers', async (c) => c.json({ result: await listProviders(context) }))
    .post('/api/debates', async (c) => {
      const options = await bodyOf(c, question);
      return c.json(await noticing(site, (context) => startDebate(context, options)));
    })
    .post('/api/debates/:id/propose', async (c) => {
      const { place, title } = await bodyOf(c, z.strictObject({ place: z.string(), title: z.string() }));
      const { repo = refuse(404, 'A verdict is proposed in a repository. Choose one.') } = placeNamed(site, place);
      const options = { repo, debateId: idOf(c), title, actor };
      return c.json(await noticing(site, (context) => proposeVerdict(context, options)));
    })
    .get('/api/spend', (c) => c.json({ result: usage(context, queryOf(c, z.object({ days: z.coerce.number() }))) }))
    .get('/api/stats', async (c) => c.json(await noticing(site, (context) => stats(context, {}))));
}
