import type { VNode } from 'preact';
import { useRef } from 'preact/hooks';
import type { Dossier } from '../../../app/dossier.ts';
import { Button, Form, Scores, Sha, When } from '../parts/bits.tsx';
import { Markdown, Pre } from '../parts/markdown.tsx';
import { Problem, Section, Warnings } from '../parts/page.tsx';
import { useAction } from '../use-action.ts';
import { sentence } from '../words.ts';

type Props = { address: string; dossier: Dossier; reload(): Promise<void> };

/** What a run notes for other programs. It belongs in the timeline. */
const isSignal = ({ text }: { text?: string }): boolean => text?.startsWith('pipeline_signal:') === true;

function Notes({ address, dossier: { idea }, reload }: Props): VNode {
  const [action, input] = [useAction(), useRef<HTMLInputElement>(null)];
  const add = (fields: FormData) =>
    action.send(`${address}/note`, { digest: idea.approval_digest, text: fields.get('text') }, async () => {
      input.current?.form?.reset();
      await reload();
    });
  return (
    <Section title="Notes">
      {idea.notes
        ?.filter((note) => !isSignal(note))
        .map(({ event_id, kind, actor, timestamp, text, evidence_ref: evidence }) => (
          <article key={event_id} class="note">
            <p class="facts">
              <strong>{actor}</strong>
              <span>{kind}</span>
              <When at={timestamp} />
            </p>
            <p class="text">{text}</p>
            {Boolean(evidence) && (
              <p class="quiet">Evidence: {typeof evidence === 'string' ? evidence : JSON.stringify(evidence)}</p>
            )}
          </article>
        ))}
      <Form class="inline" onSubmit={add}>
        <input ref={input} name="text" required aria-label="New note" placeholder="Something worth keeping" />
        <Button action={action}>Add note</Button>
        <Problem>{action.error}</Problem>
      </Form>
    </Section>
  );
}

export function Overview(props: Props): VNode {
  const { summary, dedup_rationale, analogy, validation, implementation, repos, events, outcomes_latest } =
    props.dossier.idea;
  const blocked =
    !validation.approvable && `It cannot be approved: ${validation.eligibility_reason ?? 'no reason is recorded'}.`;
  const metrics = Object.entries(outcomes_latest);
  return (
    <>
      <Problem>{blocked}</Problem>
      <Warnings of={validation.warnings} />
      {summary ? <Markdown text={summary} /> : <p class="quiet">It has no summary.</p>}
      <Scores idea={props.dossier.idea} class="figures small" />
      {dedup_rationale && (
        <Section title="Why it is new">
          <Markdown text={dedup_rationale} />
        </Section>
      )}
      {analogy && (
        <Section title="Analogy">
          <Markdown text={analogy} />
        </Section>
      )}
      {repos.length + implementation.targets.length > 0 && (
        <Section title="Where">
          <p class="text">{repos.join('\n')}</p>
          {implementation.targets.length > 0 && (
            <details class="earlier" open={props.dossier.steps.includes('approve')}>
              <summary>The targets, as an approval covers them</summary>
              <Pre text={JSON.stringify(implementation.targets, null, 2)} />
            </details>
          )}
        </Section>
      )}
      {metrics.length > 0 && (
        <Section title="Outcome">
          <Pre text={metrics.map(([key, metric]) => `${key}: ${JSON.stringify(metric)}`).join('\n')} />
        </Section>
      )}
      <Notes {...props} />
      <Section title="Timeline">
        <ol class="timeline">
          {events.map(({ event_id, event, actor, timestamp, note, text, head_sha }) => (
            <li key={event_id}>
              <p class="facts">
                <strong>{sentence(event).replace(/^Pr /, 'Pull request ')}</strong>
                <span>{actor}</span>
                {head_sha && <Sha of={head_sha} />}
                <When at={timestamp} />
              </p>
              {isSignal({ text }) && <p class="quiet">{text}</p>}
              {note && note !== event.replaceAll('_', ' ') && <p class="text">{note}</p>}
            </li>
          ))}
        </ol>
      </Section>
    </>
  );
}
