import { h, type VNode } from 'preact';
import type { Dossier, PartView } from '../../../app/dossier.ts';
import type { PullDiff } from '../../../app/pull-diff.ts';
import { count } from '../../../core/text.ts';
import { Badge, Sha } from '../parts/bits.tsx';
import { Diff } from '../parts/heavy.ts';
import { Markdown } from '../parts/markdown.tsx';
import { Loaded, Section, Warnings } from '../parts/page.tsx';
import type { Data } from '../use-data.ts';
import { within } from '../words.ts';

type Judgement = NonNullable<PartView['work']>['judgements'][number];

function Checks({ judgement: { commands, output, setback, reviews } }: { judgement: Judgement }): VNode {
  return (
    <>
      <details class="fold" open={Boolean(setback)}>
        <summary data-row>
          <strong>Verification</strong>
          <span class="quiet">{setback ?? commands.map(({ command }) => command).join(' · ')}</span>
          <Badge
            of={setback ? ['Failed', 'bad'] : commands.length > 0 ? ['Passed', 'good'] : ['No commands', 'waits']}
          />
        </summary>
        <Markdown text={output} />
      </details>
      {reviews.map(({ provider, approved, reason, text }) => (
        <details key={provider} class="fold" open={!approved}>
          <summary data-row>
            <strong>{provider}</strong>
            <span class="quiet">{reason}</span>
            <Badge of={approved ? ['Approved', 'good'] : ['Blocked', 'bad']} />
          </summary>
          <Markdown text={text} />
        </details>
      ))}
    </>
  );
}

function Part({ part: { name, work, cautions }, diff }: { part: PartView; diff?: PullDiff }): VNode {
  const { judgements = [] } = work ?? {};
  const [last, earlier] = [judgements.at(-1), judgements.slice(0, -1)];
  return (
    <>
      <Warnings of={cautions} />
      {last && (
        <Section
          title={within(name, 'Checks')}
          aside={earlier.length > 0 && `after ${count(earlier.length, 'repair')}`}
        >
          <Checks judgement={last} />
          {earlier.length > 0 && (
            <details class="earlier">
              <summary>What needed repair</summary>
              {earlier.map((judgement) => h(Checks, { judgement }))}
            </details>
          )}
        </Section>
      )}
      {diff && (
        <Section
          title={within(name, 'Diff')}
          aside={
            <>
              <Sha of={diff.fork_sha} /> to <Sha of={diff.head_sha} />
            </>
          }
        >
          <Diff key={diff.head_sha} patch={diff.patch} />
          {diff.audit_files.length > 0 && (
            <details class="earlier">
              <summary>Also {count(diff.audit_files.length, 'file')} of run records, left out above</summary>
              <pre>{diff.audit_files.join('\n')}</pre>
            </details>
          )}
        </Section>
      )}
    </>
  );
}

export function Changes({ dossier: { parts }, diffs }: { dossier: Dossier; diffs: Data<PullDiff[]> }): VNode {
  return (
    <>
      {parts.map((part, index) => (
        <Part key={part.name} part={part} diff={diffs.value?.[index]} />
      ))}
      {parts.every(({ pull }) => pull?.head_sha) ? (
        <Loaded data={diffs}>{() => null}</Loaded>
      ) : (
        <p class="quiet">
          It has not all been published. A patch that was checked is under Files, as review-diff.patch.
        </p>
      )}
    </>
  );
}
