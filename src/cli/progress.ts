import { createLogUpdate } from 'log-update';
import type { Progress } from '../core/job.ts';
import { dollars, plain } from '../core/text.ts';
import { say } from './output.ts';

const SPINNER = '⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏';
const PANEL_MS = 400;
const seconds = (from: number, to: number): string => `${((to - from) / 1000).toFixed(1)}s`;

/**
 * Shows a job's progress on standard error: a line as each step ends and, on a terminal, the running ones live
 * below. `panel` adds a live picture of at most so many rows.
 */
export function progressView(panel?: (rows: number) => string): {
  onProgress(progress: Progress): void;
  close(): void;
} {
  const running = new Map<string, Progress>();
  const headings = new Set<string>();
  const live =
    process.stderr.isTTY && process.env.TERM !== 'dumb'
      ? createLogUpdate(process.stderr, { showCursor: true })
      : undefined;
  let spent = 0;
  let picture = { at: 0, text: '' };

  function draw(): void {
    const now = Date.now();
    const mark = SPINNER[Math.floor(now / 100) % SPINNER.length];
    const lines = [...running.values()].map(({ text, at }) => `  ${mark} ${plain(text)}  ${seconds(at, now)}`);
    if (live && panel && now - picture.at > PANEL_MS) {
      const rows = panel(Math.max(5, (process.stderr.rows ?? 24) - lines.length - 8)).split('\n');
      picture = {
        at: now,
        text: rows.map((row) => plain(row).slice(0, (process.stderr.columns ?? 80) - 1)).join('\n'),
      };
    }
    const frame = [...lines, spent > 0 && `    ${dollars(spent)} so far`, picture.text && `\n${picture.text}`].filter(
      Boolean,
    );
    if (frame.length > 0) live?.(frame.join('\n'));
  }
  const timer = live && setInterval(draw, 100);

  function onProgress(progress: Progress): void {
    const { type, key, heading, text, detail, usd, at } = progress;
    live?.clear();
    if (heading && !headings.has(heading)) say(`=== ${heading} ===`);
    if (heading) headings.add(heading);
    const began = running.get(key);
    if (type === 'started') running.set(key, began ?? progress);
    else {
      running.delete(key);
      spent += usd ?? 0;
      const facts = [began && seconds(began.at, at), typeof usd === 'number' && dollars(usd), detail].filter(Boolean);
      say(`  ${{ ended: '✓', failed: '✗', note: '·' }[type]} ${[text, ...facts].join('  ')}`);
    }
    draw();
  }

  return {
    onProgress,
    close() {
      clearInterval(timer);
      live?.clear();
    },
  };
}
