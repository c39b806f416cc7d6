import type { ComponentChildren, VNode } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import type { Place, Unreadable } from '../../../app/places.ts';
import type { Data } from '../use-data.ts';

type Children = { children?: ComponentChildren };

interface PageProps extends Children {
  title: string;
  /** A line under the title. */
  facts?: ComponentChildren;
  actions?: ComponentChildren;
}

export function Page({ title, facts, actions, children }: PageProps): VNode {
  const heading = useRef<HTMLHeadingElement>(null);
  useEffect(() => {
    document.title = `${title} · e3d-pilot`;
  }, [title]);
  // The link that led here has gone, and the keyboard's place with it.
  useEffect(() => {
    if (!document.activeElement?.matches('input')) heading.current?.focus({ preventScroll: true });
  }, []);
  return (
    <>
      <div class="heading">
        <div>
          <h1 ref={heading} tabIndex={-1}>
            {title}
          </h1>
          {facts && <p class="facts">{facts}</p>}
        </div>
        {actions && <div class="buttons">{actions}</div>}
      </div>
      {children}
    </>
  );
}

export function Section({ title, aside, children }: Children & { title: string; aside?: ComponentChildren }): VNode {
  return (
    <section>
      <div class="section-head">
        <h2>{title}</h2>
        {aside && <span class="quiet">{aside}</span>}
      </div>
      {children}
    </section>
  );
}

export const Empty = ({ title, children }: Children & { title: string }): VNode => (
  <div class="empty">
    <strong>{title}</strong>
    <p>{children}</p>
  </div>
);

export function Problem({ retry, children }: Children & { retry?(): void }): VNode | null {
  if (!children) return null;
  return (
    <div class="callout bad" role="alert">
      <p>{children}</p>
      {retry && (
        <button type="button" onClick={retry}>
          Reload
        </button>
      )}
    </div>
  );
}

export const Warnings = ({ of = [] }: { of?: string[] }): VNode[] =>
  [...new Set(of)].map((warning) => (
    <p key={warning} class="callout waits">
      {warning}
    </p>
  ));

export const Unread = ({ places }: { places: Unreadable<Place>[] }): VNode[] =>
  places.map(({ place, reason }) => <Problem key={place.name}>{`${place.name} cannot be read. ${reason}`}</Problem>);

interface LoadedProps<Value> {
  data: Data<Value>;
  /** The page's title, for when the data would have given it. */
  title?: string;
  children(value: Value): ComponentChildren;
}

/** The one way in which pages wait, fail and go out of date. */
export function Loaded<Value>({ data, title, children }: LoadedProps<Value>): VNode {
  const { value, error, notices, outdated, reload } = data;
  const problem = <Problem retry={reload}>{error}</Problem>;
  if (value === undefined && !error) return <p class="loading">Loading…</p>;
  if (value === undefined) return title ? <Page title={title}>{problem}</Page> : problem;
  return (
    <>
      {problem}
      <Warnings of={notices} />
      {children(value)}
      {outdated && (
        <div class="toast outdated" role="status">
          <p>This has changed since you opened it.</p>
          <button type="button" onClick={reload}>
            Show the latest
          </button>
        </div>
      )}
    </>
  );
}
