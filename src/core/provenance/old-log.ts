import { objectionRecord, parseObjections, specDiff } from '../objections.ts';
import { unixLines } from '../text.ts';

// The original tool fences specs and replies that hold fences and headings of their own, so fences cannot be paired.
// A section is known by the fixed lines that open it, and a turn also by the closing fence before it.
const SECTION =
  /^(?:## Round (\d+)\n+### Draft Before Round\n+```text\n|(?<=```\n{1,3})### Reviewer (\d+): (\S+)\n+Status: (.*)\n|(?<=```\n{1,3})## Final Outcome\n)/gm;

const unfenced = (text: string): string =>
  `${text
    .trimEnd()
    .replace(/\n?```$/, '')
    .trimEnd()}\n`;

function turnParts(body: string): { reason: string; replacement?: string; raw: string } {
  const rawAt = body.search(/^Raw Response:\n+```text\n/m);
  const [head, raw] = rawAt < 0 ? [body, ''] : [body.slice(0, rawAt), body.slice(rawAt)];
  const spec = /^Replacement Spec:\n+```spec\n/m.exec(head);
  return {
    reason: /^Reason: (.*)$/m.exec(head.slice(0, spec?.index))?.[1] ?? '',
    replacement: spec ? unfenced(head.slice(spec.index + spec[0].length)) : undefined,
    raw: unfenced(raw),
  };
}

/** The share of the lines that a turn added which the final spec still has. */
function survival(before: string, after: string, final?: string): number | null {
  const added = specDiff(before, after).flatMap((line) => (line.startsWith('+') && line.slice(1).trim()) || []);
  if (final === undefined || added.length === 0) return null;
  const kept = new Set(final.split('\n').map((line) => line.trim()));
  return Number((added.filter((line) => kept.has(line)).length / added.length).toFixed(3));
}

export interface OldRun {
  runId: string;
  log: string;
  finalSpec?: string;
  recordedAt: string;
}

/** Objection records from the original tool's `negotiation-log.md`, in which each revision is seen by the next reviewer. */
export function recordsFromLog({ runId, log, finalSpec, recordedAt }: OldRun, sha256: (text: string) => string) {
  const text = unixLines(log);
  const sections = [...text.matchAll(SECTION)];
  let [invocation, round, spec] = [0, Number.POSITIVE_INFINITY, ''];
  return sections.flatMap((match, index) => {
    const [opening, number, seat, provider, status] = match;
    const body = text.slice(match.index + opening.length, sections[index + 1]?.index);
    if (number) {
      // A negotiation that was run again starts again at round 1, in the same log.
      if (Number(number) <= round) invocation++;
      [round, spec] = [Number(number), unfenced(body)];
    }
    if (!provider || invocation === 0 || (status !== 'approved' && status !== 'revise')) return [];
    const { reason, replacement, raw } = turnParts(body);
    const before = spec;
    if (status === 'revise') spec = replacement ?? spec;
    const reply = `---STATUS---\nstatus: ${status}\nreason: ${reason}`;
    const turn = { runId, invocation, round, reviewerIndex: Number(seat), provider, reply, before, after: spec };
    const record = objectionRecord({ ...turn, recordedAt }, sha256);
    const listed = parseObjections(raw);
    return {
      ...record,
      objections: listed.length > 0 ? listed : record.objections,
      backfilled: true,
      survives_in_final: survival(before, spec, finalSpec),
    };
  });
}
