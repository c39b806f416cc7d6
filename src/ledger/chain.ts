import type { LedgerEvent } from '../core/ideas/types.ts';
import { canonical, sha256 } from '../system/digest.ts';

export interface ChainedEvent extends LedgerEvent {
  /** `after` gives the hashes of the events that this one follows, by id. `hash` covers all of the event but itself. */
  chain?: { after: Record<string, string>; hash?: string };
}

export function hashOf(event: ChainedEvent): string {
  return sha256(canonical(event.chain ? { ...event, chain: { ...event.chain, hash: undefined } } : event));
}

export const followed = ({ chain }: ChainedEvent): [string, string][] => Object.entries(chain?.after ?? {});

/**
 * Ties an event to each earlier event of its idea that nothing follows yet. That is usually the last one, but also both
 * ends after a merge of branches, and every event that the original tool wrote.
 */
export function chained(event: LedgerEvent, earlier: ChainedEvent[]): ChainedEvent {
  const covered = new Set(earlier.flatMap((one) => followed(one).map(([id]) => id)));
  const ends = earlier.filter(({ event_id }) => !covered.has(event_id));
  const after = Object.fromEntries(ends.map((end) => [end.event_id, end.chain?.hash ?? hashOf(end)]));
  return { ...event, chain: { after, hash: hashOf({ ...event, chain: { after } }) } };
}
