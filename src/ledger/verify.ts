import { type ChainedEvent, followed, hashOf } from './chain.ts';
import { eventsIn, type IdeaLines, type ParsedLedger, replay } from './replay.ts';

export interface LedgerProblem {
  kind: 'damaged' | 'torn' | 'edited' | 'removed' | 'inserted' | 'moved' | 'conflict' | 'derived';
  /** In events.jsonl, from 1. */
  line?: number;
  idea_id?: string;
  event_id?: string;
  message: string;
}

export interface LedgerCheck {
  ok: boolean;
  ideas: number;
  events: number;
  /** Events that carry a hash. The others were written by the original tool. */
  chained: number;
  problems: LedgerProblem[];
}

const NO_LINES: IdeaLines = { lines: [], numbers: [] };

function ideaProblems(
  idea_id: string,
  events: ChainedEvent[],
  numbers: number[],
  committed: ChainedEvent[],
): LedgerProblem[] {
  const rows = events.map((event, index) => ({ event, line: numbers[index] as number, hash: hashOf(event) }));
  const byId = new Map<string, typeof rows>();
  for (const row of rows) byId.set(row.event.event_id, [...(byId.get(row.event.event_id) ?? []), row]);
  const problems = new Map<string, LedgerProblem>();
  const add = (kind: LedgerProblem['kind'], line: number | undefined, event_id: string, message: string): unknown =>
    problems.set(`${kind} ${event_id}`, { kind, line, idea_id, event_id, message });
  const edited = ({ event, line }: (typeof rows)[number]): unknown =>
    add('edited', line, event.event_id, `${event.event} of ${idea_id} was edited after it was written`);

  for (const row of rows) {
    if (row.event.chain && row.event.chain.hash !== row.hash) {
      edited(row);
      continue;
    }
    for (const [id, hash] of followed(row.event)) {
      const [used, ...copies] = byId.get(id) ?? [];
      // Replay uses the first line with an id. Two branches may each have written that event, but then both are chained.
      const hasTwin = used?.event.chain && copies.some((copy) => copy.hash === hash);
      if (!used) add('removed', row.line, id, `the event before this one of ${idea_id}, ${id}, was removed`);
      else if (used.hash !== hash && !hasTwin) edited(used);
      else if (used.line > row.line)
        add('moved', used.line, id, `${used.event.event} of ${idea_id} was moved: it belongs before line ${row.line}`);
    }
  }
  // The chain cannot vouch for an idea's last events, or for lines that carry no hash. Git's copy can.
  for (const event of committed) {
    const { event_id: id } = event;
    const [copies, hash] = [byId.get(id) ?? [], hashOf(event)];
    if (copies[0] && !copies.some((copy) => copy.hash === hash)) edited(copies[0]);
    else if (!copies[0] && !problems.has(`removed ${id}`))
      add('removed', undefined, id, `${event.event} of ${idea_id}, ${id}, is in the last commit and was removed since`);
  }
  const vouched = new Set([
    ...committed.map(({ event_id }) => event_id),
    ...events.flatMap(followed).map(([id]) => id),
  ]);
  for (const { event, line } of events.some(({ chain }) => chain) ? rows : []) {
    if (event.chain || vouched.has(event.event_id)) continue;
    const message = `${event.event} of ${idea_id} was inserted: it is in no chain and no commit. Commit it if the original tool wrote it`;
    add('inserted', line, event.event_id, message);
  }
  for (const conflict of replay(events).conflicts) {
    const id = conflict.slice(0, conflict.indexOf(': '));
    add('conflict', byId.get(id)?.[0]?.line, id, `${idea_id} has an event that cannot be applied (${conflict})`);
  }
  return [...problems.values()];
}

/** Checks each idea's hash chain and lifecycle. `found` is what reading the file and its derived files turned up. */
export function checkLedger(
  { ideas, tornBytes }: ParsedLedger,
  committed: ParsedLedger,
  found: LedgerProblem[],
): LedgerCheck {
  const problems = [...found];
  const counts = { ideas: ideas.size, events: 0, chained: 0 };
  for (const id of new Set([...ideas.keys(), ...committed.ideas.keys()])) {
    const [lines = NO_LINES, before = NO_LINES] = [ideas.get(id), committed.ideas.get(id)];
    const events: ChainedEvent[] = eventsIn(lines);
    counts.events += events.length;
    counts.chained += events.filter(({ chain }) => chain).length;
    problems.push(...ideaProblems(id, events, lines.numbers, eventsIn(before)));
  }
  problems.sort((one, other) => (one.line ?? Number.MAX_VALUE) - (other.line ?? Number.MAX_VALUE));
  if (tornBytes > 0) problems.push({ kind: 'torn', message: `it ends with ${tornBytes} bytes of an unfinished write` });
  return { ok: problems.length === 0, ...counts, problems };
}
