import { fieldOf, fieldText, lastField, linesOf, Unreadable, wordOf } from '../replies.ts';
import type { Consensus } from './types.ts';

export interface SeatReply {
  position: string;
  /** A missing or unknown status counts as disagreement. */
  agrees: boolean;
  /** The seat's own account of why it moved. */
  changed?: string;
}

export function parseSeatReply(reply: string): SeatReply {
  const lines = linesOf(reply);
  const start = lastField(lines, 'POSITION');
  const rest = lines.slice(start + 1);
  const statusAt = lastField(rest, 'status');
  // A position is one line, though some models put it on the line below its marker.
  const below = rest.slice(0, statusAt < 0 ? undefined : statusAt).find((line) => line.trim());
  const position = start < 0 ? '' : fieldOf(lines[start] ?? '', 'POSITION') || below?.trim();
  if (!position) throw new Unreadable('it does not end with a "POSITION:" line');
  const changed = fieldOf(lines[lastField(lines, 'CHANGED')] ?? '', 'CHANGED');
  return {
    position,
    agrees: /^approved\b(?!\s*(?:[|/]|or\b))/.test(wordOf(fieldOf(rest[statusAt] ?? '', 'status'))),
    changed,
  };
}

export interface Synthesis {
  finalAnswer: string;
  consensus: Consensus;
  /** Empty when the synthesizer reports none. */
  dissent: string;
}

/** Whether the synthesizer found the seat to agree with its answer. Undefined when it passed over that seat. */
export function isVouchedFor(label: string, reply: string): boolean | undefined {
  const lines = linesOf(reply);
  const line = lines[lastField(lines, label, lastField(lines, 'FINAL ANSWER'))];
  return line === undefined ? undefined : /^agrees?\b(?!\s*(?:[|/]|or\b))/.test(wordOf(fieldOf(line, label)));
}

/** "None", alone or with a remark that all agree. Anything else is kept: an idle line costs less than a lost objection. */
function saysNone(dissent: string): boolean {
  const rest = /^[-*_`(\s]*(?:none|n\/a|no dissent|$)[*_`\s]*(?:$|[.;,:()–—-](.*))/is.exec(dissent);
  const remark = rest?.[1]?.replace(/^[\W_]+/, '') ?? '';
  const agreeing =
    /\b(?:agree|unanim|converge|align|concur|same)/i.test(remark) &&
    !/\b(?:but|except|(?:al)?though|however|apart|only|while|not)\b|[.;] \w/i.test(remark);
  return rest !== null && (remark === '' || agreeing);
}

export function parseSynthesis(reply: string): Synthesis {
  const lines = linesOf(reply);
  const dissentAt = lastField(lines, 'DISSENT');
  const consensusAt = lastField(lines, 'CONSENSUS', dissentAt);
  const answerAt = lastField(lines, 'FINAL ANSWER', consensusAt);
  const finalAnswer = answerAt < 0 ? '' : fieldText(lines, 'FINAL ANSWER', answerAt, consensusAt);
  if (!finalAnswer) throw new Unreadable('it needs "FINAL ANSWER:", "CONSENSUS:" and "DISSENT:" lines, in that order');

  const level = wordOf(fieldText(lines, 'CONSENSUS', consensusAt, dissentAt));
  const dissent = fieldText(lines, 'DISSENT', dissentAt);
  return {
    finalAnswer,
    consensus: (/^(full|majority|split)\b(?!\s*[|/])/.exec(level)?.[1] as Consensus | undefined) ?? 'unknown',
    dissent: saysNone(dissent) ? '' : dissent,
  };
}
