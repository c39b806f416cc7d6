import { randomUUID } from 'node:crypto';
import { Denied, deny } from '../core/hosted/errors.ts';
import type { Order, OrderInput, Papers } from '../core/hosted/order.ts';
import { DEBATE_ID } from '../core/hosted/protocol.ts';
import { hostedSettings, isPerToken } from '../core/hosted/settings.ts';
import { JOB_INPUT, type JobRecord, type Progress } from '../core/job.ts';
import { OrderFile } from '../hosted/meter/order-file.ts';
import { accountPrefix, indexOrder, keptOrders, liveOrders, withOrdersLock } from '../hosted/meter/store.ts';
import { Job } from '../jobs/job.ts';
import { acceptJob, createJob, isAccepted } from '../jobs/registry.ts';
import { randomHex } from '../system/digest.ts';
import { writeWhole } from '../system/files.ts';
import type { CustomerContext } from './hosted-service.ts';
import { attachJob } from './jobs.ts';
import { accessOf } from './new-job.ts';

export type { OrderFile };

/** Less than the time for which a server keeps trying to reach the engine, and so to start the order. */
const START_MS = 80_000;

export interface Draft {
  /** What makes it the same as an earlier order. It becomes the workflow's id, after the account's part. */
  tag?: string;
  order: Pick<Order, 'via' | 'wish' | 'digest'> & Partial<Order>;
  /** What is settled beforehand. */
  papers?: Partial<Papers>;
  /** Given the earlier orders with that tag, returns the one that serves, or throws. */
  repeatOf?(earlier: OrderFile[]): OrderFile | undefined;
}

export const newDebateId = (): string => `dbt_${randomHex(24)}`;

export const storesResults = ({ customer }: CustomerContext): boolean => customer.features.includes('finalize');

function requireRoom({ env, host, customer }: CustomerContext, prefix: string, kept: OrderFile[]): void {
  if (host.outbox.isFull) deny('service_unavailable', { alert: 'the outbox has stopped new debates' });
  const { runsBytes, runsPerAccount } = hostedSettings;
  if (host.shelf.bytes >= runsBytes.read(env))
    deny('busy', { message: 'The server has no room for more debates.', alert: `kept debates fill ${runsBytes.name}` });
  const atOnce = customer.limits?.max_inflight ?? Infinity;
  if (liveOrders(host.home, prefix).filter(({ isAnswered }) => !isAnswered).length >= atOnce)
    deny('rate_limited', { message: `The account may have ${atOnce} under way at once.` });
  const most = runsPerAccount.read(env);
  const counts = (file: OrderFile): boolean => isAccepted(file.job) && (!file.isAnswered || file.isBought);
  if (kept.length >= most && kept.filter(counts).length >= most)
    deny('rate_limited', { message: `The account has ${most} recent debates, which is the most.`, retryAfter: 600 });
}

function open(
  context: CustomerContext,
  id: string,
  { tag, order: given, papers }: Draft,
  earlier: OrderFile[],
): OrderFile {
  const { env, host, customer } = context;
  const order: Order = {
    account: customer.account,
    debateId: newDebateId(),
    requestId: randomUUID(),
    finalizes: storesResults(context),
    startBy: Date.now() + START_MS,
    spentQuotes: earlier.flatMap((file) => (file.has('reserving') ? [file.get('quote').requestId] : [])),
    releases: earlier.flatMap((file) => file.owedRelease ?? []),
    ...given,
  };
  const access = accessOf(context);
  const profile = { ...access.profile, env: { ...access.profile.env, ...host.billing.variables } };
  const summary = `The charge for ${order.debateId}`;
  const job = createJob(host.home, { id, kind: 'hosted', label: summary, summary }, { ...access, profile });
  const quoted = isPerToken(env) && order.via !== 'web';
  const all = { order, ...(!quoted && { quote: { requestId: order.requestId } }), ...papers };
  for (const [name, paper] of Object.entries(all))
    writeWhole(job.path(`${name}.json`), JSON.stringify(paper), { mode: 0o600 });
  const outbox = {
    retrySeconds: hostedSettings.outboxRetry.read(env),
    mostSeconds: hostedSettings.outboxAge.read(env),
  };
  job.writeJson(JOB_INPUT, { job: job.id, outbox } satisfies OrderInput);
  indexOrder(job, accountPrefix(host.home, order.account));
  // A web run is looked for before its account is known.
  if (tag && order.via === 'web') indexOrder(job, tag);
  acceptJob(job);
  return new OrderFile(job);
}

/** Starts an order's workflow, unless it repeats an earlier order or breaks a limit. */
export async function placeOrder(context: CustomerContext, draft: Draft, onPlaced?: (file: OrderFile) => void) {
  const { host, customer } = context;
  const session = await context.session();
  const prefix = accountPrefix(host.home, customer.account);
  const id = prefix + (draft.tag ?? randomHex(24));
  const placed = await withOrdersLock(host.home, () => {
    const kept = keptOrders(host.home, prefix);
    const earlier = kept.filter(({ job }) => job.id.startsWith(id) && isAccepted(job));
    const repeated = draft.repeatOf?.(earlier);
    if (repeated) return { file: repeated, isNew: false };
    requireRoom(context, prefix, kept);
    return { file: open(context, id, draft, earlier), isNew: true };
  });
  onPlaced?.(placed.file);
  // Temporal may remember this id from an order whose folder has gone.
  if (placed.isNew) await session.startJob(placed.file.job, { replace: true });
  return placed;
}

async function until(
  context: CustomerContext,
  { job }: OrderFile,
  isSo: () => boolean,
  given?: AbortSignal,
  onQueued?: (progress: Progress) => void,
): Promise<void> {
  if (isSo()) return;
  const done = new AbortController();
  const signal = AbortSignal.any([done.signal, given ?? []].flat());
  const onProgress = (progress: Progress): void => {
    if (isSo()) done.abort();
    else if (progress.key === 'queue') onQueued?.(progress);
  };
  await attachJob(context, job.id, { signal, onProgress }).catch((error) => {
    if (!done.signal.aborted) throw error;
  });
}

export const untilAnswered = (context: CustomerContext, file: OrderFile, signal?: AbortSignal): Promise<void> =>
  until(context, file, () => file.isAnswered, signal);

/** Waits until the debate has started, or the service has replayed it. Throws the refusal if neither comes about. */
export async function untilStarted(
  context: CustomerContext,
  file: OrderFile,
  signal?: AbortSignal,
  onQueued?: (progress: Progress) => void,
): Promise<void> {
  await until(context, file, () => file.debate !== undefined || file.isAnswered, signal, onQueued);
  if (!file.debate && !file.has('replay')) throw new Denied(file.find('denial') ?? { code: 'service_unavailable' });
}

/** Stops the debate, and waits until what it used has been sent. */
export async function cancelOrder(context: CustomerContext, file: OrderFile): Promise<void> {
  if (!file.isAnswered) await (await context.session()).cancelJob(file.job);
  await untilAnswered(context, file);
}

/** Whoever's it is. Undefined when it is not kept here. */
export function orderOfDebate(home: string, id: string): OrderFile | undefined {
  const order = DEBATE_ID.test(id) ? new Job(home, id).find<JobRecord>('job.json')?.runs_in : undefined;
  const file = order === undefined ? undefined : new OrderFile(new Job(home, order));
  return file?.has('order') && file.debate ? file : undefined;
}
