import * as z from 'zod';
import type { Portfolio } from '../core/discovery/types.ts';
import { rootMessage, UserError } from '../core/errors.ts';
import { engagementSignal, instanceSignal, renderOperations, type Signal } from '../core/fleet/operations.ts';
import { fleetSettings } from '../core/fleet/settings.ts';
import type { Ref } from '../core/job.ts';
import type { Env } from '../core/setting.ts';
import { oneLine } from '../core/text.ts';
import { requestOf } from '../discovery/findings.ts';
import type { Job } from '../jobs/job.ts';
import { readKey } from '../providers/keys.ts';
import { fetchIn } from '../system/http.ts';

const MOST_SECONDS = 10;
const REDIRECTS = [301, 302, 303, 307, 308];

type Get = (url: string, headers?: Record<string, string>) => Promise<Response>;

function redirectIn({ status, headers }: Response): string | null {
  return REDIRECTS.includes(status) ? headers.get('location') : null;
}

async function probe(get: Get, { name, url }: Portfolio['live_instances'][number]): Promise<Signal> {
  const began = performance.now();
  let response = await get(url);
  const location = redirectIn(response);
  if (location) {
    await response.body?.cancel();
    const next = new URL(location, url);
    if (!/^https?:$/.test(next.protocol) || next.username || next.password)
      throw new UserError('it redirects to an address that is not plain HTTP or HTTPS');
    response = await get(next.href);
    if (redirectIn(response)) throw new UserError('it redirects more than once');
  }
  await response.body?.pipeTo(new WritableStream());
  return instanceSignal(name, response.status, Math.round(performance.now() - began));
}

const messagesSchema = z.array(
  z.object({
    author: z.object({ id: z.string() }),
    reactions: z.array(z.object({ count: z.int().min(0) })).optional(),
  }),
);

async function listen(
  get: Get,
  env: Env,
  name: string,
  account: Portfolio['social_accounts'][number],
): Promise<Signal> {
  const { discordToken, discordApi } = fleetSettings;
  const token = readKey(discordToken.name, env);
  if (!token) throw new UserError(`${discordToken.name} is not set`);
  const url = `${discordApi.read(env).replace(/\/$/, '')}/channels/${account.channel_id}/messages?limit=50`;
  const response = await get(url, { authorization: `Bot ${token}`, 'user-agent': 'DiscordBot (e3d-pilot, 1)' });
  if (response.status !== 200) throw new UserError(`HTTP ${response.status}`);
  const messages = messagesSchema.safeParse(await response.json().catch(() => undefined));
  if (!messages.success) throw new UserError('the answer is no list of messages');
  return engagementSignal(name, messages.data, account.bot_user_id);
}

/** Asks each instance and channel once, all at the same time. Returns their section of the findings, if there are any. */
export async function watchOperations(job: Job, cancelled: AbortSignal): Promise<Ref | null> {
  const { live_instances, social_accounts } = requestOf(job).fleet as Portfolio;
  if (live_instances.length + social_accounts.length === 0) return null;
  const fetch = await fetchIn(job.env);
  const observe = (step: string, name: string, failure: string, look: (get: Get) => Promise<Signal>): Promise<Signal> =>
    job.once(step, async () => {
      const over = new AbortController();
      const timer = setTimeout(
        () => over.abort(new Error(`no answer in ${MOST_SECONDS} seconds`)),
        MOST_SECONDS * 1000,
      );
      const signal = AbortSignal.any([cancelled, over.signal]);
      try {
        return await look((url, headers) => fetch(url, { headers, signal, redirect: 'manual' }));
      } catch (error) {
        cancelled.throwIfAborted();
        const cause = oneLine(job.redact(rootMessage(error)), 200) || 'the request failed';
        return { name, state: `${failure} (${cause})`, needsAttention: true };
      } finally {
        clearTimeout(timer);
        // Lets go of a body that was not read.
        over.abort();
      }
    });
  const instances = live_instances.map((instance, index) =>
    observe(`instance-${index}`, instance.name, 'down', (get) => probe(get, instance)),
  );
  const accounts = social_accounts.map((account, index) => {
    const name = `${account.name} (Discord)`;
    return observe(`account-${index}`, name, 'collection failed', (get) => listen(get, job.env, name, account));
  });
  const [seen, heard] = await Promise.all([Promise.all(instances), Promise.all(accounts)]);
  return job.write('operations.md', renderOperations(seen, heard));
}
