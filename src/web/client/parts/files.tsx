import type { VNode } from 'preact';
import { useLocation } from 'preact-iso/router';
import type { Dossier } from '../../../app/dossier.ts';
import { placeAt, to, withQuery } from '../api.ts';
import { useData } from '../use-data.ts';
import { Diff } from './heavy.ts';
import { Markdown, Pre } from './markdown.tsx';
import { Loaded, Section } from './page.tsx';

/** What is written for people comes first. */
const rank = (name: string): number => (name.includes('/') ? 2 : name.endsWith('.md') ? 0 : 1);

function Content({ name, text }: { name: string; text: string }): VNode {
  if (!text.trim()) return <p class="quiet">This file is empty.</p>;
  if (name.endsWith('.md')) return <Markdown text={text} />;
  return name.endsWith('.patch') ? <Diff patch={text} /> : <Pre text={text} />;
}

/** The files of some runs, and the one of them that the address names. */
export function Files({ runs }: { runs: Dossier['artifacts'] }): VNode {
  const { path, query } = useLocation();
  const { run: first = '', names = [] } = runs[0] ?? {};
  const { run = first, file = names.find((name) => rank(name) === 0) ?? '' } = query;
  const place = placeAt((runs.find((each) => each.run === run) ?? runs[0])?.at) ?? '';
  const data = useData<string>(file ? withQuery(to`/files/${place}`, { run, name: file }) : undefined);
  return (
    <div class="files">
      <nav aria-label="Files">
        {runs.map((each) => (
          <div key={each.run}>
            <p class="quiet">{each.run}</p>
            {each.names
              .toSorted((one, other) => rank(one) - rank(other))
              .map((name) => (
                <a
                  key={name}
                  href={withQuery(path, { ...query, run: each.run, file: name })}
                  aria-current={each.run === run && name === file}
                >
                  {name}
                </a>
              ))}
          </div>
        ))}
      </nav>
      {file && (
        <Section title={file}>
          <Loaded data={data}>{(text) => <Content name={file} text={text} />}</Loaded>
        </Section>
      )}
    </div>
  );
}
