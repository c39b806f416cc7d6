import type { Spent } from '../core/provenance/history.ts';
import { count, oneLine } from '../core/text.ts';
import { cost } from './output.ts';

/** A line, or a line with the branches below it. What is absent is left out, and so is a heading with nothing below. */
export type Branch = string | { heading: string; below: Branch[]; alone: boolean } | false | null | undefined;

export const node = (heading: string, ...below: Branch[]): Branch => ({ heading, below, alone: true });
export const section = (heading: string, below: Branch[]): Branch => ({ heading, below, alone: false });

/** Each branch is one line, so that no text from a ledger or a model can pass for another branch. */
function linesOf(branch: Branch): string[] {
  if (!branch) return [];
  if (typeof branch === 'string') return [oneLine(branch, 400)];
  const parts = branch.below.map(linesOf).filter((lines) => lines.length > 0);
  if (parts.length === 0 && !branch.alone) return [];
  const drawn = parts.flatMap((lines, index) => {
    const [first, rest] = index < parts.length - 1 ? ['├─ ', '│  '] : ['└─ ', '   '];
    return lines.map((line, at) => (at === 0 ? first : rest) + line);
  });
  return [oneLine(branch.heading, 400), ...drawn];
}

export const tree = (root: Branch): string => linesOf(root).join('\n');

/** The parts that are present, with commas between. */
export const listed = (...parts: (string | false | null | undefined | 0)[]): string => parts.filter(Boolean).join(', ');

export const voice = ({ provider, model }: { provider: string | null; model: string | null }): string =>
  `${provider ?? 'an unrecorded model'}${model ? ` (${model})` : ''}`;

export function spentText(spent: Spent): string {
  const tokens = (spent.input_tokens + spent.output_tokens).toLocaleString('en');
  const price = cost(spent);
  return `${count(spent.calls, 'call')}, ${tokens} tokens, ${price === 'unknown' ? 'price unknown' : price}`;
}
