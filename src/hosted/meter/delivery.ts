import type { Delivered, Delivery, Receipt, Settlement } from '../../core/hosted/order.ts';
import { closeDebate } from '../../debates/close.ts';
import { closeJob } from '../../jobs/close.ts';
import { dropTicket, liveTickets } from '../../spend/admission.ts';
import type { Failure } from './billing.ts';
import type { OrderFile } from './order-file.ts';
import { owedFor } from './settlement.ts';

const FINAL = ['invalid', 'not_found', 'conflict', 'too_large'];

/** Only the service's own word is final. A bare 404 or a 401 may be a proxy's, or pass when a token is renewed. */
const isFinal = ({ refusal }: Failure): boolean =>
  refusal !== undefined && refusal.status < 500 && FINAL.includes(refusal.code);

const log = ({ job }: OrderFile, news: string): void => console.error(`${new Date().toISOString()} ${job.id}: ${news}`);

/** What is owed is fixed once, so that every repeat is the same. */
async function settlementOf(file: OrderFile): Promise<Settlement | null> {
  const known = file.find('settlement');
  if (known) return known.owed;
  const { debate, job } = file;
  // One that is still open was withdrawn or lost before the workflow could run it.
  if (debate && !debate.outcome()) await closeDebate(debate, { state: 'cancelled' });
  // Until a debate has started, its slot is in the order's name.
  if (!debate) for (const ticket of liveTickets(job.home)) if (ticket.job === job.id) dropTicket(job.home, ticket);
  const owed = owedFor(file);
  await file.keep('settlement', { owed });
  return owed;
}

/** The only way in which an order ends. Until then its folder and its workflow stay. */
export async function closeOrder(file: OrderFile, receipt?: Receipt): Promise<void> {
  if (receipt && !file.job.outcome()) file.put('receipt', receipt);
  const ending = { state: 'succeeded' } as const;
  await closeJob(file.job, ending, async () => {
    // Nothing needs the question of a debate that never ran.
    if (!file.debate) file.put('order', { ...file.order, wish: { ...file.order.wish, question: '' } });
    return {
      ...ending,
      result: { debate_id: file.debate?.id, refused: file.find('denial')?.code, ...file.find('receipt') },
    };
  });
}

function receiptFor(
  file: OrderFile,
  call: Settlement['call'],
  answer: { charged?: number | null; stored?: boolean; ok: true },
): Receipt {
  const { charged = null, stored } = answer;
  const quoted = file.find('quote')?.maxCredits ?? Infinity;
  if (charged !== null && charged > quoted) log(file, `alert: billing charged ${charged} on a quote of ${quoted}`);
  if (stored === false && !charged && file.debate?.outcome()?.state === 'succeeded') {
    log(file, 'alert: billing did not store the verdict, so it is neither charged nor shown');
    return { status: 'released', charged: 0, unstored: true };
  }
  return call === 'release' ? { status: 'released', charged: 0 } : { status: 'charged', charged };
}

/** Sends the settlement once, and ends the order if the service takes it. */
export async function deliver(file: OrderFile): Promise<Delivered> {
  const before = file.find('delivery');
  const owed = await settlementOf(file);
  if (!owed || file.has('receipt')) {
    await closeOrder(file);
    return 'delivered';
  }
  if (before?.dead) return 'dead';

  const { call, body, usage } = owed;
  // A report that fails holds nothing up.
  const reported = !usage || before?.reported || 'answer' in (await file.billing.send('usage/v1/report', usage));
  const reply = await file.billing.send(call, body);
  if ('answer' in reply) {
    await closeOrder(file, receiptFor(file, call, reply.answer));
    return 'delivered';
  }
  const { since = Date.now(), attempts = 0 } = before ?? {};
  const delivery: Delivery = { call, since, reported, attempts: attempts + 1, reason: reply.reason, dead: false };
  if (isFinal(reply)) markDead(file, delivery);
  else file.put('delivery', delivery);
  file.note(`Its ${call} waits in the outbox`);
  return isFinal(reply) ? 'dead' : 'pending';
}

export function markDead(file: OrderFile, delivery = file.get('delivery')): void {
  file.put('delivery', { ...delivery, dead: true });
  log(file, `alert: its settlement is dead (${delivery.reason}). See e3d-mcp --outbox-status`);
}

export const revive = (file: OrderFile): void => file.put('delivery', { ...file.get('delivery'), dead: false });
