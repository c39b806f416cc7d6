import { createLogUpdate } from 'log-update';
import type { Progress } from '../core/job.ts';
import { plain } from '../core/text.ts';
import { dollars, say } from './output.ts';

const SPINNER = '⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏';
const seconds = (from: number, to: number): string => `${((to - from) / 1000).toFixed(1)}s`;

/** Shows a job's progress on standard error: a line as each step ends and, on a terminal, the running ones live below. */
export function progressView(): { onProgress(progress: Progress): void; close(): void } {
  const running = new Map<string, Progress>();
  const headings = new Set<string>();
  const live =
    process.stderr.isTTY && process.env.TERM !== 'dumb'
      ? createLogUpdate(process.stderr, { showCursor: true })
      : undefined;
  let spent = 0;

  function draw(): void {
    const now = Date.now();
    const mark = SPINNER[Math.floor(now / 100) % SPINNER.length];
    const lines = [...running.values()].map(({ text, at }) => `  ${mark} ${plain(text)}  ${seconds(at, now)}`);
    if (lines.length > 0) live?.([...lines, ...(spent > 0 ? [`    ${dollars(spent)} so far`] : [])].join('\n'));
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
