import { rootMessage } from '../core/errors.ts';
import { applyEvent } from '../core/ideas/apply.ts';
import type { Status } from '../core/ideas/lifecycle.ts';
import type { Idea, LedgerEvent } from '../core/ideas/types.ts';

export const IDEA_ID = /^idea-[0-9a-f]{12}$/;

export interface IdeaHistory {
  idea: Idea;
  events: LedgerEvent[];
  /** Events that the lifecycle refused, as after merging two branches that each decided the idea. They stop its gates. */
  conflicts: string[];
}

/** One idea's lines and their numbers, in file order. They stay bytes, since as events they take several times the memory. */
export interface IdeaLines {
  lines: Buffer[];
  numbers: number[];
}

/** Trimming also takes off a byte order mark. */
export const textOf = (line: Buffer): string => line.toString().trim();

export const eventsIn = ({ lines }: IdeaLines): LedgerEvent[] => lines.map((line) => JSON.parse(textOf(line)));

export interface ParsedLedger {
  ideas: Map<string, IdeaLines>;
  /** Bytes at the end that are not a whole event, left by a write that was cut short. */
  tornBytes: number;
}

function envelopeProblem(event: Partial<LedgerEvent> | null): string | undefined {
  if (event?.schema_version !== 1) return 'its schema_version is not 1';
  if (!IDEA_ID.test(String(event.idea_id))) return 'its idea_id is malformed';
  const missing = (['event_id', 'event', 'timestamp', 'actor'] as const).find(
    (field) => typeof event[field] !== 'string',
  );
  return missing && `it has no ${missing}`;
}

function parseLine(line: string): LedgerEvent | undefined {
  try {
    return JSON.parse(line);
  } catch {
    return undefined;
  }
}

/** `damaged` is told of each line that is not an event, which is then passed over. */
export function parseLedger(bytes: Buffer, damaged: (line: number, problem: string) => void): ParsedLedger {
  const ledger: ParsedLedger = { ideas: new Map(), tornBytes: 0 };
  for (let [start, number] = [0, 1]; start < bytes.length; number++) {
    const end = bytes.indexOf(0x0a, start);
    const raw = bytes.subarray(start, end < 0 ? undefined : end);
    start += raw.length + 1;
    const line = textOf(raw);
    if (line === '') continue;
    const event = parseLine(line);
    if (event === undefined) {
      if (end >= 0) damaged(number, 'it is not JSON');
      else if (line.includes('\r')) damaged(number, 'it holds several lines that end with CR and no LF');
      else ledger.tornBytes = raw.length;
      continue;
    }
    const problem =
      envelopeProblem(event) ??
      (!ledger.ideas.has(event.idea_id) && event.event !== 'idea_proposed' && `${event.idea_id} has not been proposed`);
    if (problem) {
      damaged(number, problem);
      continue;
    }
    const idea = ledger.ideas.get(event.idea_id) ?? { lines: [], numbers: [] };
    ledger.ideas.set(event.idea_id, idea);
    idea.lines.push(raw);
    idea.numbers.push(number);
  }
  return ledger;
}

/** The statuses in which the ledger already knows what such an event saw on the forge. */
const SIGHTINGS: Partial<Record<LedgerEvent['event'], Status[]>> = {
  merge_observed_external: ['merged', 'reverted'],
  idea_closed: ['closed'],
  merge_approval_invalidated: ['implemented', 'changes_requested', 'merged', 'closed', 'reverted'],
  forge_sync: ['implementing', 'implementation_failed', 'closed', 'reverted'],
};

/** Each clone that runs `sync` records what it sees, and a union merge keeps them all. They contradict nobody. */
function isOldNews(idea: Idea, event: LedgerEvent, all: LedgerEvent[]): boolean {
  if (!Object.hasOwn(SIGHTINGS, event.event)) return false;
  // The clone that merged knows more than one that saw the merge, whichever line comes first.
  if (event.event === 'merge_observed_external' && all.some((one) => one.event === 'merge_completed')) return true;
  return SIGHTINGS[event.event]?.includes(idea.status) === true;
}

/** Adds up one idea's events. The first is its proposal. */
export function replay(all: LedgerEvent[]): IdeaHistory {
  const events: LedgerEvent[] = [];
  const conflicts: string[] = [];
  const seen = new Set<string>();
  let idea: Idea | undefined;
  for (const event of all) {
    // A union merge can repeat a line, or bring in the same approval given on another branch.
    const repeatsApproval =
      event.event === 'implementation_approved' &&
      event.approval_digest !== undefined &&
      event.approval_digest === idea?.implementation_approval?.digest;
    if (seen.has(event.event_id) || repeatsApproval || (idea && isOldNews(idea, event, all))) continue;
    seen.add(event.event_id);
    try {
      idea = applyEvent(idea, event);
      events.push(event);
    } catch (error) {
      conflicts.push(`${event.event_id}: ${rootMessage(error)}`);
    }
  }
  return { idea: idea as Idea, events, conflicts };
}
