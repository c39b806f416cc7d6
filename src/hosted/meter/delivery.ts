import type { Delivered, Delivery, Receipt } from '../../core/hosted/order.ts';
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

/** Fixes what is owed, once, and reports the tokens that it is for. A report that fails holds nothing up. */
export async function reportUsage(file: OrderFile): Promise<void> {
  const { home, id } = file.job;
  if (file.job.outcome()) return;
  if (!file.has('settlement')) {
    // Until a debate has started, its slot is in the order's name.
    if (!file.debate) for (const ticket of liveTickets(home)) if (ticket.job === id) dropTicket(home, ticket);
    await file.keep('settlement', { owed: owedFor(file) });
  }
  const usage = file.get('settlement').owed?.usage;
  if (!usage || file.has('reported')) return;
  if ('answer' in (await file.billing.send('usage/v1/report', usage))) file.put('reported', true);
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

/** Sends the settlement once, and ends the order if the service takes it. */
export async function deliver(file: OrderFile): Promise<Delivered> {
  const before = file.find('delivery');
  const { owed } = file.get('settlement');
  if (!owed || file.has('receipt')) {
    await closeOrder(file);
    return 'delivered';
  }
  if (before?.dead) return 'dead';
  if (before) await reportUsage(file);

  const { call, body } = owed;
  const reply = await file.billing.send(call, body);
  if ('answer' in reply) {
    const { charged = null, stored } = reply.answer as Partial<Receipt>;
    const quoted = file.find('quote')?.maxCredits ?? Infinity;
    if (charged !== null && charged > quoted) log(file, `alert: billing charged ${charged} on a quote of ${quoted}`);
    if (stored === false) log(file, 'alert: billing did not store the debate, and so did not charge for it');
    await closeOrder(
      file,
      call === 'release' ? { status: 'released', charged: 0 } : { status: 'charged', charged, stored },
    );
    return 'delivered';
  }
  const { since = Date.now(), attempts = 0 } = before ?? {};
  const delivery: Delivery = { call, since, attempts: attempts + 1, reason: reply.reason, dead: false };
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
