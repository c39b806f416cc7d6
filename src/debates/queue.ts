import { setTimeout as sleep } from 'node:timers/promises';
import type { Place } from '../core/debate/types.ts';
import { UserError } from '../core/errors.ts';
import type { Job } from '../jobs/job.ts';
import { liveTickets } from '../spend/admission.ts';

const HAS_TURN = 'has-turn';
const POLL_MS = 100;

export const ALL_SLOTS_BUSY =
  'every debate slot is busy. Try again later, queue it with e3d_debate_start, or raise E3D_MCP_MAX_CONCURRENT';

/** Whether the debate joined the queue and has not left it by the front. */
export const isQueued = (job: Job, place: Place | undefined): boolean => place !== undefined && !job.has(HAS_TURN);

let seen = { home: '', at: 0, serials: [] as number[] };

/** All who wait share one reading of the tickets. One that holds a debate's own ticket holds all that are ahead of it. */
function debatesAhead(home: string, serial: number): number {
  if (seen.home !== home || performance.now() - seen.at >= POLL_MS || !seen.serials.includes(serial)) {
    const serials = liveTickets(home).flatMap((ticket) => (ticket.repo ? [] : [ticket.serial]));
    seen = { home, at: performance.now(), serials };
  }
  return seen.serials.filter((other) => other < serial).length;
}

/** Waits until fewer earlier debates are live than there are slots, which makes the queue first in, first out. */
export async function awaitTurn(job: Job, { serial, slots, giveUpAt }: Place, signal: AbortSignal): Promise<void> {
  job.report({ type: 'note', key: 'queue', heading: 'Queue', text: 'waits for a free debate slot' });
  while (debatesAhead(job.home, serial) >= slots) {
    if (giveUpAt !== undefined && Date.now() > giveUpAt) throw new UserError(ALL_SLOTS_BUSY);
    await sleep(POLL_MS, undefined, { signal });
  }
  job.write(HAS_TURN, '');
}
