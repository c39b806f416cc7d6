import type { Ending } from '../core/job.ts';
import { plain } from '../core/text.ts';

export { cost } from '../core/text.ts';

/** Everything shown may hold a model's or a stranger's text, so nothing reaches the terminal with control codes in it. */
export function print(text: string): void {
  process.stdout.write(`${plain(text)}\n`);
}

export function say(text: string): void {
  process.stderr.write(`${plain(text)}\n`);
}

/** JSON leaves these as they are, and a terminal acts on them. */
const UNESCAPED = /[\u007f-\u009f\u202a-\u202e\u2066-\u2069]/g;
const escaped = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;

/** Prints the result as JSON when `--json` was given, else as `render` puts it. */
export function report<Result>({ json }: { json?: boolean }, result: Result, render: (result: Result) => string): void {
  if (json) process.stdout.write(`${JSON.stringify(result, null, 2).replace(UNESCAPED, escaped)}\n`);
  else print(render(result));
}

export function table(rows: string[][]): string {
  const widths = (rows[0] ?? []).map((_, column) =>
    rows.reduce((widest, row) => Math.max(widest, row[column]?.length ?? 0), 0),
  );
  return rows
    .map((row) =>
      row
        .map((cell, column) => cell.padEnd(widths[column] ?? 0))
        .join('  ')
        .trimEnd(),
    )
    .join('\n');
}

/** Labelled lines. Those without a value are left out. */
export function fields(entries: Record<string, string | number | false | null | undefined>): string {
  return table(Object.entries(entries).flatMap(([label, value]) => (value ? [[label, String(value)]] : [])));
}

/** Says why a job did not succeed, and sets the exit status. */
export function showEnding(id: string, { state, reason }: Ending): void {
  if (state === 'succeeded') return;
  say(state === 'cancelled' ? `Job ${id} was cancelled.` : `error: ${reason}`);
  process.exitCode = 1;
}
