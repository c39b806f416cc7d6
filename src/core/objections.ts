import { structuredPatch } from 'diff';
import { fieldOf, isMarkerLine, linesOf, statusBlock, wordOf } from './replies.ts';
import { oneLine } from './text.ts';

const SEVERITIES = ['blocker', 'should-fix', 'nit'] as const;
const DETAILS = ['what_goes_wrong', 'where', 'fix'] as const;
const MOST_OBJECTIONS = 5;

export type Objection = { severity: (typeof SEVERITIES)[number] | 'unrated' } & Record<
  (typeof DETAILS)[number],
  string
>;

export const parseNegotiation = (reply: string) => statusBlock(reply, 'STATUS', ['approved', 'revise']);

/** The items of the reply's last `---OBJECTIONS---` block. It is optional, so reading it never fails. */
export function parseObjections(reply: string): Objection[] {
  const lines = linesOf(reply);
  const start = lines.findLastIndex(isMarkerLine('OBJECTIONS'));
  const endsBlock = isMarkerLine('[A-Z-]{2,30}');
  const items: Record<string, string>[] = [];
  let open: string | undefined;
  for (const raw of start < 0 ? [] : lines.slice(start + 1)) {
    if (endsBlock(raw)) break;
    const line = raw.replace(/^\s*\d{1,2}[.)]/, '');
    const name = ['severity', ...DETAILS].find((field) => fieldOf(line, field.replaceAll('_', '[_ ]')) !== undefined);
    if (name && (items.length === 0 || name in (items.at(-1) as object))) items.push({});
    const item = items.at(-1);
    if (item && name) item[name] = line.slice(line.indexOf(':') + 1).replace(/^[*_`]+\s/, '');
    else if (item && open && line.trim()) item[open] += ` ${line}`;
    open = name ?? (line.trim() ? open : undefined);
  }
  return items
    .filter(({ what_goes_wrong }) => what_goes_wrong?.trim())
    .slice(0, MOST_OBJECTIONS)
    .map(({ severity, what_goes_wrong = '', where = '', fix = '' }) => ({
      severity: SEVERITIES.find((word) => word === wordOf(severity).replace(/[ _]/, '-')) ?? 'unrated',
      what_goes_wrong: oneLine(what_goes_wrong, 1000),
      where: oneLine(where),
      fix: oneLine(fix, 1000),
    }));
}

/** What a negotiator wants changed. One that asks for a revision and lists nothing has its reason as its objection. */
export function objectionsIn(reply: string): Objection[] {
  const listed = parseObjections(reply);
  const { status, reason } = parseNegotiation(reply);
  return listed.length > 0 || status === 'approved'
    ? listed
    : [{ severity: 'unrated', what_goes_wrong: oneLine(reason, 1000), where: '', fix: '' }];
}

export function describeObjection({ severity, what_goes_wrong, where, fix }: Objection): string {
  return `[${severity}] ${what_goes_wrong}${where && ` (${where})`}${fix && ` Fix: ${fix}`}`;
}

/** Past this many differing lines two specs count as wholly different, which bounds the time that comparing takes. */
const MOST_EDITS = 2000;

/** The difference between two specs, as the lines of a unified diff. */
export function specDiff(before: string, after: string): string[] {
  const patch = structuredPatch('', '', before, after, '', '', { context: 2, maxEditLength: MOST_EDITS });
  return patch
    ? patch.hunks.flatMap(({ newStart, lines }) => [`@@ line ${newStart} @@`, ...lines])
    : [...linesOf(before).map((line) => `-${line}`), ...linesOf(after).map((line) => `+${line}`)];
}

/** One reviewer's turn in a negotiation. */
export interface Turn {
  runId: string;
  invocation: number;
  round: number;
  reviewerIndex: number;
  provider: string;
  reply: string;
  /** The spec that it judged, and the one that answered it. */
  before: string;
  after: string;
  recordedAt: string;
}

/** A line of `negotiation-objections.jsonl`. Throws `Unreadable` when the reply has no status. */
export function objectionRecord(turn: Turn, sha256: (text: string) => string) {
  const { status, reason } = parseNegotiation(turn.reply);
  // An approval changes nothing, whatever the others in its round asked for.
  const after = status === 'approved' ? turn.before : turn.after;
  const lines = specDiff(turn.before, after);
  return {
    schema_version: '1',
    run_id: turn.runId,
    invocation: turn.invocation,
    round: turn.round,
    reviewer_index: turn.reviewerIndex,
    provider: turn.provider,
    status,
    reason: oneLine(reason, 1000),
    spec_before_sha: sha256(turn.before),
    spec_after_sha: sha256(after),
    changed: after !== turn.before,
    lines_added: lines.filter((line) => line.startsWith('+')).length,
    lines_removed: lines.filter((line) => line.startsWith('-')).length,
    recorded_at: turn.recordedAt,
    objections: objectionsIn(turn.reply),
  };
}
