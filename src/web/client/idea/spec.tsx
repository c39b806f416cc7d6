import { h, type VNode } from 'preact';
import type { Dossier, PartView } from '../../../app/dossier.ts';
import type { Objection } from '../../../core/objections.ts';
import { count } from '../../../core/text.ts';
import { Badge, Sha } from '../parts/bits.tsx';
import { Markdown } from '../parts/markdown.tsx';
import { Section } from '../parts/page.tsx';
import { sentence, type Tone, within } from '../words.ts';

type Work = NonNullable<PartView['work']>;

const TONES: Record<Objection['severity'], Tone> = {
  blocker: 'bad',
  'should-fix': 'waits',
  nit: 'plain',
  unrated: 'plain',
};

const objection = ({ severity, what_goes_wrong, where, fix }: Objection): VNode => (
  <div class="objection">
    <span class={TONES[severity]}>{sentence(severity)}</span>
    <div>
      <p>
        {what_goes_wrong} {where && <span class="quiet">{where}</span>}
      </p>
      {fix && <p class="quiet">Fix: {fix}</p>}
    </div>
  </div>
);

function Round({ round, number, open }: { round: Work['rounds'][number]; number: number; open: boolean }): VNode {
  const { opinions, changes, edited_by } = round;
  const raised = opinions.flatMap(({ objections }) => objections).length;
  const agreed = opinions.length > 0 && opinions.every(({ approved }) => approved);
  return (
    <details class="fold" open={open}>
      <summary data-row>
        <strong>Round {number}</strong>
        <span class="quiet">
          {[edited_by && `edited by ${edited_by}`, raised > 0 && count(raised, 'objection')]
            .filter(Boolean)
            .join(' · ')}
        </span>
        <Badge
          of={agreed ? ['Agreed', 'good'] : opinions.length > 0 ? ['Not agreed', 'waits'] : ['Not judged yet', 'plain']}
        />
      </summary>
      {opinions.map(({ provider, approved, reason, objections }) => (
        <div key={provider} class="opinion">
          <p>
            <strong>{provider}</strong> {approved ? 'approved' : 'asked for a revision'}
            {objections[0]?.what_goes_wrong !== reason && <span class="quiet"> · {reason}</span>}
          </p>
          {objections.map(objection)}
        </div>
      ))}
      {changes.length > 0 && (
        <details class="opinion">
          <summary>What the drafter changed after round {number - 1}</summary>
          <pre>
            {changes.map((line) =>
              h('div', { class: { '+': 'added', '-': 'removed', '@': 'quiet' }[line[0] as string] }, line),
            )}
          </pre>
        </details>
      )}
    </details>
  );
}

export function Spec({ part: { name, work }, waiting }: { part: PartView; waiting: Dossier['waiting'] }): VNode | null {
  if (!work) return null;
  const { spec, rounds, state } = work;
  const contested = rounds.findLastIndex(({ opinions }) => opinions.some(({ objections }) => objections.length > 0));
  const standing = spec?.edited ? 'edited by a person, and to be judged again' : spec?.agreed ? 'agreed' : 'not agreed';
  return (
    <>
      <Section title={within(name, 'Negotiation')} aside={count(rounds.length, 'round')}>
        {rounds.map((round, index) => h(Round, { round, number: index + 1, open: index === contested }))}
      </Section>
      {spec && (
        <Section
          title={within(name, 'Spec')}
          aside={
            <>
              <Sha of={spec.sha256} /> {standing}
            </>
          }
        >
          <div class="card">
            <Markdown text={spec.text} />
          </div>
          {state === 'paused' && waiting?.spec_file && (
            <p class="quiet">
              To change it, edit <code>{waiting.spec_file}</code>
            </p>
          )}
        </Section>
      )}
    </>
  );
}
