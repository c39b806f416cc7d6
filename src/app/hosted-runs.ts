import * as z from 'zod';
import { deny } from '../core/hosted/errors.ts';
import { bySeat, DEBATE_ID, reservationId, STORED } from '../core/hosted/protocol.ts';
import { isPerToken } from '../core/hosted/settings.ts';
import { LIMITS } from '../core/limits.ts';
import { keptOrders, liveOrders, reservationTag } from '../hosted/meter/store.ts';
import { isAccepted } from '../jobs/registry.ts';
import { canonical, randomHex, sha256 } from '../system/digest.ts';
import { wishOf } from './hosted-debates.ts';
import { cancelOrder, type OrderFile, orderOfDebate, placeOrder, untilStarted } from './hosted-orders.ts';
import { type Report, reportOn } from './hosted-reports.ts';
import type { CustomerContext, Host } from './hosted-service.ts';

const NEEDED_FEATURES = ['finalize', 'fetch', 'authorize-run'];

export const runShape = z
  .object({
    reservation_id: reservationId,
    debate_id: z.string().regex(DEBATE_ID),
    question: z.string().trim().min(1).max(STORED.questionChars),
    providers: z.array(z.string().max(200)).min(2).max(LIMITS.seats).optional(),
    rounds: z.int().min(1).optional(),
    max_words: z.int().min(20).optional(),
    max_tokens: bySeat.optional(),
    answer_bytes: bySeat.optional(),
  })
  // A price by tokens depends on all four.
  .refine(
    ({ rounds, max_words, max_tokens, answer_bytes }) =>
      max_tokens || answer_bytes ? rounds && max_words && max_tokens && answer_bytes : true,
    'max_tokens and answer_bytes need each other, rounds and max_words',
  );
export type RunRequest = z.output<typeof runShape>;

const contextOf = (host: Host, account: string): CustomerContext =>
  host.contextOf({ account, features: NEEDED_FEATURES, secrets: [] });

/** The run that this request repeats. One that was refused does not count, since nothing was accepted. */
function repeatOf(host: Host, run: RunRequest, digest: string): OrderFile | undefined {
  const counts = (file: OrderFile): boolean =>
    isAccepted(file.job) && (!file.job.outcome() || file.debate !== undefined);
  const same = keptOrders(host.home, reservationTag(host.home, run.reservation_id)).find(counts);
  const isTaken = (): boolean =>
    orderOfDebate(host.home, run.debate_id) !== undefined ||
    liveOrders(host.home).some(({ order }) => order.debateId === run.debate_id);
  if (same ? same.order.digest !== digest : isTaken()) deny('conflict');
  return same;
}

export const takesRuns = ({ features }: Host): boolean => NEEDED_FEATURES.every((name) => features.includes(name));

/** Undefined when the service does not authorize it. The account comes from that answer alone. */
async function placeRun(host: Host, run: RunRequest, digest: string) {
  const { reservation_id, debate_id, question, providers, rounds, max_words: maxWords, max_tokens, answer_bytes } = run;
  const limits = max_tokens && answer_bytes && { max_tokens, answer_bytes };
  if (limits && !isPerToken(host.env)) deny('invalid_request');
  const reply = await host.billing.send('authorize-run', { reservation_id, debate_id });
  if (!('answer' in reply)) {
    const { status = 503, code } = reply.refusal ?? {};
    if (code === 'conflict') deny('conflict');
    if (status < 500 && status !== 429 && status !== 401) return undefined;
    deny('service_unavailable', { alert: reply.reason });
  }
  const context = contextOf(host, reply.answer.principal);
  const wish = wishOf(context, { question, mode: 'thorough', providers, rounds, maxWords }, { lowers: !limits });
  return placeOrder(context, {
    tag: reservationTag(host.home, reservation_id),
    order: { via: 'web', wish, digest, debateId: debate_id },
    papers: {
      'run-token': randomHex(64),
      hold: { reservationId: reservation_id },
      quote: { requestId: reservation_id, maxCredits: reply.answer.price_credits, limits, searches: limits && 0 },
    },
    repeatOf: () => repeatOf(host, run, digest),
  });
}

export type RunAnswer = { report: Report; token: string; isNew: boolean } | 'not_ready' | 'not_authorized';

/** Runs a debate that the service has reserved. Throws `Denied`, in which case nothing was accepted. */
export async function startRun(host: Host, run: RunRequest): Promise<RunAnswer> {
  const digest = sha256(canonical(run));
  const repeated = repeatOf(host, run, digest);
  if (!repeated && !takesRuns(host)) return 'not_ready';
  const placed = repeated ? { file: repeated, isNew: false } : await placeRun(host, run, digest);
  if (!placed) return 'not_authorized';
  const { file, isNew } = placed;
  const context = contextOf(host, file.order.account);
  await untilStarted(context, file);
  return { report: await reportOn(context, file), token: file.get('run-token'), isNew };
}

/** `isToken` is given the run's own token. A run that it does not know is as one that does not exist. */
export async function visitRun(
  host: Host,
  id: string,
  isToken: (token: string) => boolean,
  cancels: boolean,
): Promise<Report> {
  const file = orderOfDebate(host.home, id);
  const token = file?.find('run-token');
  if (!file || !token || !isToken(token)) deny('not_found');
  const context = contextOf(host, file.order.account);
  if (cancels) await cancelOrder(context, file);
  return reportOn(context, file);
}
