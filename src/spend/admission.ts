import { existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import type { Caller } from '../core/profile.ts';
import { Job } from '../jobs/job.ts';
import { namesIn, readJsonIfPresent, writeWhole } from '../system/files.ts';
import { isRunning } from '../system/liveness.ts';
import { withLock } from '../system/lock.ts';
import { callerCaps, capMessage, exceeds, OverCap } from './caps.ts';
import { callerTally, jobTally } from './governor.ts';
import type { Amounts, Tally } from './tally.ts';

export type Hold = Omit<Amounts, 'usd'>;

/** A caller's place among the work that servers have let in. Tickets are files, so all of a home's servers share them. */
export interface Ticket {
  /** Orders the tickets, and names the file. */
  serial: number;
  principal: string;
  /** Absent for a debate. */
  repo?: string;
  /** What the work may still add to the caller's day. */
  hold: Hold;
  /** Until there is a job, the ticket lives as long as the process that took it. */
  pid: number;
  job?: string;
  /** What a job that is taken up again had used before this ticket. */
  usedBefore?: Hold;
}

const folderOf = (home: string): string => join(home, 'callers', 'tickets');
const fileOf = (home: string, { serial }: Ticket): string => join(folderOf(home), `${serial}.json`);

function isLive(home: string, { job: id, pid }: Ticket): boolean {
  if (!id) return isRunning(pid);
  const job = new Job(home, id);
  return existsSync(job.accessFile) && !job.has('outcome.json');
}

export const dropTicket = (home: string, ticket: Ticket): void => rmSync(fileOf(home, ticket), { force: true });

/** Oldest first. Those of work that has ended are dropped, so nothing has to give one back. */
export function liveTickets(home: string): Ticket[] {
  const live: Ticket[] = [];
  for (const name of namesIn(folderOf(home)).filter((name) => name.endsWith('.json'))) {
    const ticket = readJsonIfPresent<Ticket>(join(folderOf(home), name));
    if (ticket && isLive(home, ticket)) live.push(ticket);
    else if (ticket) dropTicket(home, ticket);
  }
  return live.sort((one, other) => one.serial - other.serial);
}

const taken = ({ settled, reserved }: Tally): Hold => ({
  calls: settled.calls + reserved.calls,
  tokens: settled.tokens + reserved.tokens,
});

export const usedBy = (job: Job): Hold => taken(jobTally(job));

/** What the caller has used today, and what its live work has reserved and not used yet. */
export function committedBy(home: string, principal: string, tickets = liveTickets(home)): Hold {
  const unused = { calls: 0, tokens: 0 };
  for (const { job, hold, usedBefore } of tickets.filter((ticket) => ticket.principal === principal)) {
    const used = job ? usedBy(new Job(home, job)) : undefined;
    for (const unit of ['calls', 'tokens'] as const)
      unused[unit] += Math.max(0, hold[unit] - (used ? used[unit] - (usedBefore?.[unit] ?? 0) : 0));
  }
  // Read last: a call that is recorded meanwhile is then counted twice, and never missed.
  const { calls, tokens } = taken(callerTally(home, principal));
  return { calls: calls + unused.calls, tokens: tokens + unused.tokens };
}

/**
 * Gives the work a ticket, unless it would break one of the caller's daily caps or `check` throws at the sight of the
 * tickets ahead of it. Requests that come at once are judged one after the other.
 */
export function takeTicket(
  home: string,
  caller: Caller,
  claim: Pick<Ticket, 'repo' | 'hold' | 'usedBefore'>,
  check: (ahead: Ticket[]) => void,
): Promise<Ticket> {
  return withLock(join(home, 'callers', 'lock'), () => {
    const ahead = liveTickets(home);
    check(ahead);
    const committed = committedBy(home, caller.principal, ahead);
    for (const cap of callerCaps(caller)) {
      const [used, needed] = [committed[cap.unit], claim.hold[cap.unit]];
      if (exceeds(used + needed, cap)) throw new OverCap(`Nothing was started: ${capMessage(cap, used, needed)}.`);
    }
    const serial = Math.max(Date.now(), (ahead.at(-1)?.serial ?? 0) + 1);
    const ticket = { ...claim, serial, principal: caller.principal, pid: process.pid };
    writeWhole(fileOf(home, ticket), JSON.stringify(ticket));
    return ticket;
  });
}

/** From here on the ticket lives as long as the job, whatever becomes of the server. */
export function assignTicket(home: string, ticket: Ticket, job: string): void {
  writeWhole(fileOf(home, ticket), JSON.stringify({ ...ticket, job }));
}
