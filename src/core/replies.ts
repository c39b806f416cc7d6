import { unixLines } from './text.ts';

/** A reply that does not follow its format. The message tells the model what to correct. */
export class Unreadable extends Error {}

export const FENCE = /^\s*(`{3,}|~{3,}(?!~))(?=[^`]*$)\s*(\S*)/;

export function linesOf(reply: string): string[] {
  return unixLines(reply).split('\n');
}

const fieldPatterns = new Map<string, RegExp>();

function fieldPattern(name: string): RegExp {
  const pattern =
    fieldPatterns.get(name) ?? new RegExp(`^[\\s#*_\`-]{0,16}${name}[*_\`\\s]{0,8}:(?:[*_\`]+(?=\\s|$))?(.*)$`, 'is');
  fieldPatterns.set(name, pattern);
  return pattern;
}

/** The text after `name:` when the line is that field, in any case and with any bold, heading or list marks. */
export function fieldOf(line: string, name: string): string | undefined {
  const value = fieldPattern(name).exec(line)?.[1]?.trim();
  // A line that is bold as a whole leaves its closing marks on the value.
  return value?.split('**').length === 2 ? value.replace(/\*\*$/, '') : value?.replace(/^\*\*([^*]+)\*\*$/, '$1');
}

/** The last such line counts: earlier ones quote the instructions or another model. */
export function lastField(lines: string[], name: string, before = lines.length): number {
  return lines.findLastIndex((line, index) => index < before && fieldOf(line, name) !== undefined);
}

/** A field's value together with the lines that continue it, up to `end`. */
export function fieldText(lines: string[], name: string, start: number, end = lines.length): string {
  const text = [fieldOf(lines[start] ?? '', name), ...lines.slice(start + 1, end)];
  const last = text.findLastIndex((line) => line?.trim());
  const unpairedFence = text.filter((line) => FENCE.test(line ?? '')).length % 2 === 1 && FENCE.test(text[last] ?? '');
  return text
    .slice(0, unpairedFence ? last : undefined)
    .join('\n')
    .trim();
}

/** A one-word value without its decoration. */
export function wordOf(value = ''): string {
  return value
    .slice(0, 200)
    .replace(/[*_`"'.!]/g, '')
    .trim()
    .toLowerCase();
}

/** Tells whether a line is `---MARKER---`, in any case and with any bold or heading marks. */
export function isMarkerLine(marker: string): (line: string) => boolean {
  const pattern = new RegExp(`^[\\s#*_\`]{0,16}-{3,}\\s*${marker}\\s*-{3,}[\\s*_\`]*$`, 'i');
  return (line) => pattern.test(line);
}

export interface StatusBlock<Status> {
  status: Status;
  reason: string;
  /** Everything above the marker. */
  before: string[];
}

/** Reads the closing `---MARKER---` block. Anything short of one clear, allowed status is unreadable. The one that passes is listed first. */
export function statusBlock<Status extends string>(
  reply: string,
  marker: string,
  allowed: readonly Status[],
): StatusBlock<Status> {
  const lines = linesOf(reply);
  const isMarker = isMarkerLine(marker);
  const start = lines.findLastIndex(isMarker);
  const block = lines.slice(start + 1);
  const insideFence = lines.slice(0, start).filter((line) => FENCE.test(line)).length % 2 === 1;
  const fenceEnd = insideFence ? block.findIndex((line) => FENCE.test(line)) : -1;
  const quoted = fenceEnd >= 0 && block.slice(fenceEnd + 1).some((line) => line.trim());
  if (start < 0 || quoted) throw new Unreadable(`it does not end with a ---${marker}--- block`);

  const stated = new Set(block.flatMap((line) => fieldOf(line, 'status') ?? []).map(wordOf));
  const status = allowed.find((word) => stated.has(word));
  if (!status || stated.size > 1) {
    throw new Unreadable(`the ---${marker}--- block needs one line "status: ${allowed.join('" or "status: ')}"`);
  }
  // A block that is set off like a quotation must not overrule the model's own refusal above it.
  const isSetOff = insideFence || /^\s{2,}|^\t/.test(lines[start] ?? '');
  const earlier = lines.slice(0, start);
  const refusals = (earlier.some(isMarker) ? earlier : []).map((line) => wordOf(fieldOf(line, 'status')));
  if (isSetOff && status === allowed[0] && allowed.slice(1).some((word) => refusals.includes(word))) {
    throw new Unreadable(`it has two ---${marker}--- blocks that disagree`);
  }
  const reasonAt = block.findIndex((line) => fieldOf(line, 'reason') !== undefined);
  const reason = reasonAt < 0 ? '' : fieldText(block, 'reason', reasonAt);
  return {
    status,
    reason: reason || '(no reason provided by reviewer)',
    before: lines.slice(
      0,
      fenceEnd >= 0 ? lines.findLastIndex((line, index) => index < start && FENCE.test(line)) : start,
    ),
  };
}

/** The content of the reply's `spec` fence, which may hold fences of its own. */
export function specFence(lines: string[]): string {
  const openers = lines.flatMap((line, index) => (FENCE.exec(line)?.[2]?.toLowerCase() === 'spec' ? [index] : []));
  const opensDocument = (index: number): boolean => /^\s*# /.test(lines.slice(index + 1, index + 4).join('\n'));
  const start = openers.findLast(opensDocument) ?? openers[0];
  const end = lines.findLastIndex((line) => FENCE.exec(line)?.[2] === '');
  if (start === undefined || end <= start) throw new Unreadable('it has no closed code fence tagged "spec"');
  return `${lines
    .slice(start + 1, end)
    .join('\n')
    .trim()}\n`;
}
