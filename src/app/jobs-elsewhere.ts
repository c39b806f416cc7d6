import { setTimeout as sleep } from 'node:timers/promises';
import { UserError } from '../core/errors.ts';
import type { Presence } from '../core/hosts/types.ts';
import type { JobOutcome } from '../core/job.ts';
import { timestamp } from '../core/text.ts';
import { type JobList, listKey, resultKey, type SharedResult } from '../hosts/jobs.ts';
import { hostWaitMs, openStore } from '../hosts/open.ts';
import { BEAT_MS, isUp, presenceKey } from '../hosts/presence.ts';
import { type Store, StoreError } from '../hosts/store.ts';
import { catalogOf, type JobSummary } from '../jobs/catalog.ts';
import { homePath } from '../system/home.ts';
import type { Context } from './context.ts';
import { ownQueue } from './hosts.ts';
import type { Served } from './sent-commands.ts';

const POLL_MS = 500;

async function listsOf(context: Context, store: Store): Promise<JobList[]> {
  const own = listKey(ownQueue(context));
  return (await store.all<JobList>('jobs', (key) => key !== own)).values;
}

/** This host's jobs and other hosts' latest, newest first. */
export async function withJobsElsewhere(
  context: Context,
  own: JobSummary[],
): Promise<(JobSummary & { host?: string })[]> {
  const store = openStore(context.env);
  if (!store) return own;
  const lists = await listsOf(context, store).catch((error) => {
    if (!(error instanceof StoreError)) throw error;
    context.say(`warning: Other hosts' jobs are left out. ${error.message}`);
    return [];
  });
  const others = lists.flatMap(({ host, jobs }) => jobs.map((job) => ({ ...job, host })));
  return [...own, ...others].sort((one, other) => other.created_at.localeCompare(one.created_at));
}

export interface JobElsewhere extends Omit<SharedResult, 'outcome'> {
  /** Set when its worker is up and serves its repository, and so takes commands for it. */
  served?: Served;
}

async function lookUp(context: Context, store: Store, given: string): Promise<JobElsewhere | undefined> {
  const listed = (await listsOf(context, store)).flatMap(({ host, queue, jobs }) =>
    jobs.filter(({ id }) => id.startsWith(given)).map((summary) => ({ host, queue, summary })),
  );
  const exact = listed.find(({ summary }) => summary.id === given);
  if (!exact && listed.length > 1)
    throw new UserError(`"${given}" matches ${listed.length} jobs. Give more of the id.`);
  return exact ?? listed[0] ?? store.get<SharedResult>(resultKey(given));
}

/** The job of another host with this id, or with a prefix that only it has. This host's own jobs come first. */
export async function findJobElsewhere(context: Context, given: string): Promise<JobElsewhere | undefined> {
  const store = openStore(context.env);
  if (!store || !/^[\w-]+$/.test(given)) return undefined;
  if (catalogOf(homePath(context.env)).some(({ id }) => id.startsWith(given))) return undefined;
  // A job that has only just started is listed a moment later.
  const job = (await lookUp(context, store, given)) ?? (await sleep(1500).then(() => lookUp(context, store, given)));
  if (!job) return undefined;
  const host = await store.get<Presence>(presenceKey(job.queue));
  const path = job.summary.repo ?? '';
  return { ...job, served: host && isUp(host) && host.repos.includes(path) ? { host, path } : undefined };
}

/** The job's outcome, once its host has shared it. */
export async function outcomeElsewhere(context: Context, { host, queue, summary }: JobElsewhere): Promise<JobOutcome> {
  const store = openStore(context.env) as Store;
  for (let isFirst = true; ; isFirst = false) {
    const list = await store.get<JobList>(listKey(queue));
    // A job that was taken up again has an earlier result in the store.
    if (list?.jobs.find(({ id }) => id === summary.id)?.state !== 'running') {
      const result = await store.get<SharedResult>(resultKey(summary.id));
      if (result) return result.outcome;
      throw new UserError(`The store no longer has the result of job ${summary.id}. Attach to it on host ${host}.`);
    }
    if (Date.now() - list.at > hostWaitMs(context.env) + 2 * BEAT_MS) {
      throw new UserError(
        `Job ${summary.id} waits for host ${host}, last seen ${timestamp(new Date(list.at))}. It goes on when a worker starts there.`,
      );
    }
    if (isFirst) context.say(`Job ${summary.id} runs on host ${host}. Waiting for its result.`);
    await sleep(POLL_MS);
  }
}
