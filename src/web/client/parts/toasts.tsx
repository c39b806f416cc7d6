import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';

let show: (lines: string[]) => void = () => {};

export const announce = (lines: string[]): void => show(lines);

const BRIEF_MS = 4000;

/** What came of the last action. A lone confirmation goes by itself; anything more waits to be read. */
export function Toasts(): VNode {
  const [lines, setLines] = useState<string[]>([]);
  show = setLines;
  useEffect(() => {
    const timer = lines.length === 1 ? setTimeout(() => setLines([]), BRIEF_MS) : undefined;
    return () => clearTimeout(timer);
  }, [lines]);
  return (
    <div role="status">
      {lines.length > 0 && (
        <div class="toast">
          <div>
            {lines.map((line) => (
              <p key={line}>{line}</p>
            ))}
          </div>
          {lines.length > 1 && (
            <button type="button" onClick={() => setLines([])}>
              Dismiss
            </button>
          )}
        </div>
      )}
    </div>
  );
}
