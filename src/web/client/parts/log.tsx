import type { VNode } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import type { Progress } from '../../../core/job.ts';
import { dollars } from '../../../core/text.ts';
import type { LiveJob } from '../use-job.ts';
import { duration, sentence } from '../words.ts';

const STAGES = ['draft', 'negotiate', 'execute', 'review', 'publish'];
const MOST_ROWS = 1000;
const MARKS = { started: ['●', 'busy'], ended: ['✓', 'good'], failed: ['✕', 'bad'], note: ['·', 'plain'] };

type Row = Progress & { began: number };

/** A step's end takes the place of its start. */
function rowsOf(progress: Progress[]): Row[] {
  const [rows, open] = [[] as Row[], new Map<string, number>()];
  for (const entry of progress) {
    const at = open.get(entry.key) ?? rows.length;
    rows[at] = { ...entry, began: rows[at]?.began ?? entry.at };
    if (entry.type === 'started') open.set(entry.key, at);
    else open.delete(entry.key);
  }
  return rows;
}

export function Stages({ job: { stage, state } }: { job: LiveJob }): VNode | null {
  if (!stage) return null;
  const reached = state === 'succeeded' ? STAGES.length : STAGES.indexOf(stage);
  const tone = { running: 'busy', paused: 'waits', failed: 'bad' }[state as string] ?? 'plain';
  return (
    <ol class="stages" aria-label="Stages">
      {STAGES.map((name, index) => (
        <li
          key={name}
          class={index < reached ? 'good' : index === reached ? tone : ''}
          aria-current={index === reached ? 'step' : undefined}
        >
          {sentence(name)}
        </li>
      ))}
    </ol>
  );
}

export function Log({ job: { progress, state } }: { job: LiveJob }): VNode {
  const [box, following] = [useRef<HTMLDivElement>(null), useRef(true)];
  useLayoutEffect(() => {
    if (following.current) box.current?.scrollTo({ top: box.current.scrollHeight });
  }, [progress.length]);
  const rows = rowsOf(progress);
  if (rows.length === 0)
    return <p class="quiet">{state === 'running' ? 'Waiting for the first step…' : 'No step was run.'}</p>;
  return (
    <div
      class="log"
      role="log"
      aria-label="Log"
      // biome-ignore lint/a11y/noNoninteractiveTabindex: only what has the focus can be scrolled with keys
      tabIndex={0}
      ref={box}
      onScroll={({ currentTarget: { scrollTop, scrollHeight, clientHeight } }) => {
        following.current = scrollHeight - scrollTop - clientHeight < 30;
      }}
    >
      {rows.length > MOST_ROWS && <p class="quiet">Only the last {MOST_ROWS} steps are shown.</p>}
      {rows.slice(-MOST_ROWS).map(({ key, began, at, type, heading, text, detail, usd }) => {
        const [mark, tone] = MARKS[type === 'started' && state !== 'running' ? 'note' : type];
        return (
          <div key={`${key} ${began}`}>
            <time class="quiet">{new Date(began).toLocaleTimeString('en-GB')}</time>
            <span class={tone} role="img" aria-label={type}>
              {mark}
            </span>
            <span class="quiet stage">{heading}</span>
            <span>
              {text}
              {detail && <span class="quiet"> · {detail}</span>}
            </span>
            <span class="quiet number">
              {[usd && dollars(usd), at > began && duration(at - began)].filter(Boolean).join(' · ')}
            </span>
          </div>
        );
      })}
    </div>
  );
}
