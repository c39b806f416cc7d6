import type { Artifacts } from '../asks/ask.ts';
import type { CallSuccess, Usage } from '../job.ts';
import { restoreNames } from './labels.ts';
import { isVouchedFor, parseSeatReply, parseSynthesis, type Synthesis } from './replies.ts';
import type { Consensus, DebateRecord, DebateRequest, SeatBrief } from './types.ts';

export interface SeatPosition {
  provider: string;
  /** The seat's last position. */
  text: string;
  first: string;
  changed: boolean;
  why_changed: string | null;
  /** Whether it still disagreed in its last turn. Null when it never saw the others' answers. */
  disagrees: boolean | null;
  last_round: number;
}

export interface LostSeat {
  provider: string;
  round: number;
  reason: string;
}

export interface Verdict {
  final_answer: string;
  consensus: Consensus;
  dissent: { present: boolean | null; summary: string };
  positions: SeatPosition[];
  seats_unavailable: LostSeat[];
  consensus_note?: string;
}

export function answered<Brief>(calls: readonly ({ ok: false } | CallSuccess<Brief>)[] = []): CallSuccess<Brief>[] {
  return calls.filter((call) => call.ok);
}

/** Round 1 is answered blind, so agreement counts only from round 2, and only among two or more. */
export function hasConverged(rounds: DebateRecord['rounds']): boolean {
  const last = answered(rounds.at(-1));
  return rounds.length >= 2 && last.length >= 2 && last.every(({ brief }) => brief.agrees);
}

export function tokensSent(calls: CallSuccess<SeatBrief>[]): Usage['inputTokens'] {
  return calls.reduce((sum, { usage }) => sum + usage.inputTokens, 0);
}

const words = (text: string): string =>
  text
    .toLowerCase()
    .replace(/[^\p{L}\p{N}]+/gu, ' ')
    .trim();

function positionsOf(request: DebateRequest, record: DebateRecord, read: (ref: string) => string): SeatPosition[] {
  return request.seats.flatMap((provider) => {
    const turns = answered(record.rounds.flat())
      .filter((call) => call.provider === provider)
      .map(({ reply }) => parseSeatReply(read(reply)));
    const [first, last] = [turns[0], turns.at(-1)];
    if (!first || !last) return [];
    const changed = words(first.position) !== words(last.position);
    const why = turns.findLast(
      (turn) => turn.changed && !/^(no|none|n a|unchanged)$/.test(words(turn.changed)),
    )?.changed;
    return {
      provider,
      text: last.position,
      first: first.position,
      changed,
      why_changed: (changed && why) || null,
      disagrees: turns.length > 1 ? !last.agrees : null,
      last_round: turns.length,
    };
  });
}

/** A seat says only that it is not at one with all the others, which is true of the majority too. So each camp is listed. */
function camps(holdouts: SeatPosition[]): string {
  const seatsAt = (position: string): string[] =>
    holdouts.filter(({ text }) => text === position).map(({ provider }) => provider);
  return [...new Set(holdouts.map(({ text }) => text))]
    .map((text) => `${seatsAt(text).join(', ')} ("${text}")`)
    .join('; ');
}

/**
 * In a debate of one round, the seats that nothing shows to be behind the answer. The synthesizer's silence about a seat
 * is no agreement: that seat must then have the very words that the answer opens with, or else those of most seats.
 */
function notShownToAgree(positions: SeatPosition[], labels: DebateRequest['labels'], reply: string): SeatPosition[] {
  const said = positions.map(({ text }) => words(text));
  const answer = `${words(restoreNames(parseSynthesis(reply).finalAnswer, labels))} `;
  const backed =
    said.toSorted((one, other) => other.length - one.length).find((text) => answer.startsWith(`${text} `)) ??
    said.find((text) => said.filter((other) => other === text).length * 2 > said.length);
  return positions.filter(
    ({ provider, text }) => !(isVouchedFor(labels[provider] as string, reply) ?? words(text) === backed),
  );
}

/** Code has the last word: whatever the synthesizer wrote, a seat that still disagrees is named. */
function reconcile(
  synthesis: Synthesis | undefined,
  positions: SeatPosition[],
  doubtful: SeatPosition[],
  lost: LostSeat[],
  remaining: number,
): Omit<Verdict, 'positions' | 'seats_unavailable'> {
  const holdouts = positions.filter(({ disagrees }) => disagrees);
  // A seat that was lost before it saw the others never agreed with them.
  const unheard = positions.filter(
    ({ provider, disagrees }) => disagrees === null && lost.some((seat) => seat.provider === provider),
  );
  const named = new Set(synthesis?.dissent.split(/[\s,;()*]+/).map((word) => word.replace(/(?:'s|[.:])$/, '')));
  const leftOut = doubtful.filter(({ provider }) => !named.has(provider));
  const summary = [
    synthesis?.dissent,
    holdouts.length > 0 && `Still not in full agreement: ${camps(holdouts)}`,
    leftOut.length > 0 && `Not shown to agree with the answer: ${camps(leftOut)}`,
    unheard.length > 0 && `Lost before answering the others: ${camps(unheard)}`,
  ]
    .filter(Boolean)
    .join('\n');
  let consensus = synthesis && remaining >= 2 ? synthesis.consensus : 'unknown';
  if (consensus === 'full' && summary)
    consensus =
      Math.max(1, holdouts.length + unheard.length + doubtful.length) * 2 < positions.length ? 'majority' : 'split';
  const present = summary !== '' || (consensus === 'unknown' ? null : consensus !== 'full');
  return {
    final_answer: synthesis?.finalAnswer ?? '',
    consensus,
    dissent: { present, summary: summary || (present === false ? 'none' : 'not reported') },
  };
}

export function verdictOf(request: DebateRequest, record: DebateRecord, artifacts: Artifacts): Verdict {
  const read = (ref: string): string => restoreNames(artifacts.read(ref), request.labels);
  const positions = positionsOf(request, record, read);
  const lost = record.rounds.flatMap((calls, index) =>
    calls.flatMap((call) => (call.ok ? [] : [{ provider: call.provider, round: index + 1, reason: call.reason }])),
  );
  const remaining = request.seats.length - lost.length;
  const [synthesis] = answered(record.syntheses);
  const doubtful =
    synthesis && record.rounds.length === 1
      ? notShownToAgree(positions, request.labels, artifacts.read(synthesis.reply))
      : [];
  const verdict = reconcile(synthesis && parseSynthesis(read(synthesis.reply)), positions, doubtful, lost, remaining);
  const loss = `Only ${remaining} of ${request.seats.length} seats answered to the end${remaining < 2 ? ', which is not a debate' : ''}.`;
  const causes = lost.map(({ provider, round, reason }) => `${provider} was lost in round ${round} (${reason}).`);
  return {
    ...(lost.length > 0 && { consensus_note: [loss, ...causes].join(' ') }),
    seats_unavailable: lost,
    ...verdict,
    positions,
  };
}

/** The three closing lines of a debate. */
export function verdictText({
  final_answer,
  consensus,
  dissent,
}: Pick<Verdict, 'final_answer' | 'consensus' | 'dissent'>): string {
  return `FINAL ANSWER: ${final_answer}\nCONSENSUS: ${consensus}\nDISSENT: ${dissent.summary}`;
}
