import { h, type VNode } from 'preact';
import type { Dossier } from '../../../app/dossier.ts';
import type { PullDiff } from '../../../app/pull-diff.ts';
import type { Observation } from '../../../core/ideas/pull.ts';
import { count } from '../../../core/text.ts';
import { Badge, Sha } from '../parts/bits.tsx';
import { Diff } from '../parts/heavy.ts';
import { Markdown } from '../parts/markdown.tsx';
import { Loaded, Section, Warnings } from '../parts/page.tsx';
import type { Data } from '../use-data.ts';

type Judgement = NonNullable<Dossier['work']>['judgements'][number];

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

function warningsFor({ pull, idea, work }: Dossier): string[] {
  const checks = (idea.forge.targets as Observation[]).find(({ head_sha }) => head_sha === pull?.head_sha)?.checks;
  const published = idea.events.findLast(({ event }) => event === 'implementation_completed')?.outcome?.targets?.[0];
  return [
    pull &&
      pull.head_sha !== pull.publishedSha &&
      'No run has verified or reviewed this head: it has commits from elsewhere.',
    pull &&
      work?.judgements.length &&
      work.id !== published?.run_id &&
      'The checks below are of a later run, whose work is not in this diff.',
    checks?.failed && `${checks.failed} of the forge's ${count(checks.total, 'check')} had failed at the last sync.`,
    published?.skipped_reviewers?.length &&
      `Not installed, and so not asked: ${published.skipped_reviewers.join(', ')}.`,
  ].filter((warning) => typeof warning === 'string');
}

export function Changes({ dossier, diff }: { dossier: Dossier; diff: Data<PullDiff> }): VNode {
  const { judgements = [] } = dossier.work ?? {};
  const [last, earlier] = [judgements.at(-1), judgements.slice(0, -1)];
  return (
    <>
      <Warnings of={warningsFor(dossier)} />
      {last && (
        <Section title="Checks" aside={earlier.length > 0 && `after ${count(earlier.length, 'repair')}`}>
          <Checks judgement={last} />
          {earlier.length > 0 && (
            <details class="earlier">
              <summary>What needed repair</summary>
              {earlier.map((judgement) => h(Checks, { judgement }))}
            </details>
          )}
        </Section>
      )}
      {dossier.pull?.head_sha ? (
        <Loaded data={diff}>
          {({ patch, head_sha, fork_sha, audit_files }) => (
            <Section
              title="Diff"
              aside={
                <>
                  <Sha of={fork_sha} /> to <Sha of={head_sha} />
                </>
              }
            >
              <Diff key={head_sha} patch={patch} />
              {audit_files.length > 0 && (
                <details class="earlier">
                  <summary>Also {count(audit_files.length, 'file')} of run records, left out above</summary>
                  <pre>{audit_files.join('\n')}</pre>
                </details>
              )}
            </Section>
          )}
        </Loaded>
      ) : (
        <p class="quiet">Nothing has been published. The patch that was checked is review-diff.patch, under Files.</p>
      )}
    </>
  );
}
