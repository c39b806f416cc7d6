import { join } from 'node:path';
import { UserError } from '../core/errors.ts';
import type { LedgerEvent } from '../core/ideas/types.ts';
import { sha256 } from '../system/digest.ts';
import { readJsonIfPresent, writeWhole } from '../system/files.ts';
import type { Gate } from './gates/ruling.ts';

type Place = Pick<Gate, 'home' | 'repo'>;
type Remembered = Pick<LedgerEvent, 'event' | 'event_id' | 'timestamp'>;

/** Named for the proposal too, since a ledger that is begun afresh may give the same id to another idea. */
function fileFor({ home, repo }: Place, events: LedgerEvent[]): string {
  const { idea_id, event_id, timestamp } = events[0] as LedgerEvent;
  return join(home, 'decided', `${idea_id}-${sha256(`${repo} ${event_id} ${timestamp}`).slice(0, 8)}.json`);
}

/** Notes the idea's last event, which a decision has just written. */
export function rememberDecision(place: Place, events: LedgerEvent[]): void {
  const { event, event_id, timestamp } = events.at(-1) as LedgerEvent;
  writeWhole(fileFor(place, events), JSON.stringify({ event, event_id, timestamp } satisfies Remembered));
}

/** The ledger is a tracked file, so a stash or another branch can bring back an approval that was withdrawn or used. */
export function requireCurrent(place: Place, events: LedgerEvent[]): void {
  const file = fileFor(place, events);
  const last = readJsonIfPresent<Remembered>(file);
  // Of two first approvals from merged branches, only one is applied.
  const isIt = ({ event, event_id }: LedgerEvent): boolean =>
    event_id === last?.event_id || (event === 'implementation_approved' && event === last?.event);
  if (!last || events.some(isIt)) return;
  throw new UserError(
    `This checkout's ledger lacks the last decision on ${events[0]?.idea_id} (${last.event} at ${last.timestamp}). Switch back to the branch that has it, or pop your stash. If you dropped it on purpose, delete ${file}.`,
  );
}
