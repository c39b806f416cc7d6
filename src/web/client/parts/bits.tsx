import type { ComponentChildren, VNode } from 'preact';
import type { Idea } from '../../../core/ideas/types.ts';
import type { Action } from '../use-action.ts';
import { ago, type Label, sentence } from '../words.ts';

export const Badge = ({ of: [text, tone] }: { of: Label }): VNode => <span class={`badge ${tone}`}>{text}</span>;

export const When = ({ at }: { at: string }): VNode => (
  <time dateTime={at} title={new Date(at).toLocaleString()}>
    {ago(at)}
  </time>
);

export const Sha = ({ of }: { of: string }): VNode => <code title={of}>{of.slice(0, 12)}</code>;

/** Those without a value are left out. */
export const Fields = ({
  of,
  class: name = 'fields',
}: {
  of: Record<string, ComponentChildren>;
  class?: string;
}): VNode => (
  <dl class={name}>
    {Object.entries(of)
      .filter(([, value]) => value || value === 0)
      .map(([label, value]) => (
        <div key={label}>
          <dt>{label}</dt>
          <dd>{value}</dd>
        </div>
      ))}
  </dl>
);

const SCORES = ['attraction', 'retention', 'revenue', 'effort', 'ensemble'] as const;

export function Scores({ idea: { scores }, class: name }: { idea: Pick<Idea, 'scores'>; class: string }): VNode | null {
  const given = SCORES.flatMap((name) => (`${scores?.[name] ?? ''}` ? [[sentence(name), `${scores[name]}`]] : []));
  return given.length > 0 ? <Fields class={name} of={Object.fromEntries(given)} /> : null;
}

interface ButtonProps {
  action: Action;
  /** Without it, the button submits its form. */
  onClick?(): void;
  kind?: 'primary' | 'danger';
  children: ComponentChildren;
}

/** While a request is under way it is marked, not disabled: a disabled button would lose the keyboard's focus. */
export const Button = ({ action, onClick, kind, children }: ButtonProps): VNode => (
  <button
    type={onClick ? 'button' : 'submit'}
    class={kind}
    aria-disabled={Boolean(action.busy)}
    // The second half of a double click may land on a button that has only just appeared.
    onClick={(event) => (event.detail > 1 ? event.preventDefault() : onClick?.())}
  >
    {children}
  </button>
);

export function Form({
  onSubmit,
  class: name,
  children,
}: {
  onSubmit(fields: FormData): void;
  class: string;
  children: ComponentChildren;
}): VNode {
  return (
    <form
      class={name}
      onSubmit={(event) => {
        event.preventDefault();
        onSubmit(new FormData(event.currentTarget));
      }}
    >
      {children}
    </form>
  );
}

/** Content that may be wider than the page, and that the keyboard can then scroll. */
export const Scroll = ({
  label,
  class: name = '',
  children,
}: {
  label: string;
  class?: string;
  children: ComponentChildren;
}): VNode => (
  // biome-ignore lint/a11y/noNoninteractiveTabindex: only what has the focus can be scrolled with keys
  <figure class={`scroll ${name}`} tabIndex={0} aria-label={label}>
    {children}
  </figure>
);

/** A heading that starts with ">" is over numbers. */
export const Table = ({
  head,
  class: name = '',
  children,
}: {
  head: string[];
  class?: string;
  children: ComponentChildren;
}): VNode => (
  <table class={`table ${name}`}>
    <thead>
      <tr>
        {head.map((text) => (
          <th key={text} scope="col" class={text.startsWith('>') ? 'number' : undefined}>
            {text.replace('>', '')}
          </th>
        ))}
      </tr>
    </thead>
    <tbody>{children}</tbody>
  </table>
);
