import { h, type VNode } from 'preact';
import { useLocation } from 'preact-iso/router';
import type { DebateView, SeatTurn } from '../../../app/debate-view.ts';
import type { Proposal } from '../../../app/propose.ts';
import type { Consensus } from '../../../core/debate/types.ts';
import { LIMITS } from '../../../core/limits.ts';
import { oneLine } from '../../../core/text.ts';
import { site, to } from '../api.ts';
import { Badge, Button, Fields, Form, Scroll } from '../parts/bits.tsx';
import { JobControls, JobFacts } from '../parts/jobs.tsx';
import { Log } from '../parts/log.tsx';
import { Markdown } from '../parts/markdown.tsx';
import { Empty, Loaded, Page, Problem, Section, Warnings } from '../parts/page.tsx';
import { useAction } from '../use-action.ts';
import { type LiveJob, useJob } from '../use-job.ts';
import type { Label } from '../words.ts';

type Summary = NonNullable<DebateView['summary']>;

const CONSENSUS: Record<Consensus, Label> = {
  full: ['Full consensus', 'good'],
  majority: ['Majority', 'waits'],
  split: ['Split', 'bad'],
  unknown: ['Consensus unknown', 'plain'],
};

function Propose({ summary: { debate_id, final_answer } }: { summary: Summary }): VNode {
  const [action, { route }] = [useAction(), useLocation()];
  function propose(fields: FormData): void {
    const [place, title] = [String(fields.get('place')), fields.get('title')];
    action.send<Proposal>(to`/debates/${debate_id}/propose`, { place, title }, ({ idea, created }) => {
      route(to`/ideas/${place}/${idea.idea_id}`);
      return created ? 'Proposed.' : 'This verdict had been proposed already.';
    });
  }
  return (
    <Form class="inline" onSubmit={propose}>
      <input
        name="title"
        aria-label="Title of the idea"
        required
        maxLength={LIMITS.titleChars}
        defaultValue={oneLine(final_answer.split(/\.(?:\s|$)/)[0] as string, 100)}
      />
      <select name="place" aria-label="Repository">
        {site.places.flatMap(({ name, repo }) => (repo ? <option key={name}>{name}</option> : []))}
      </select>
      <Button action={action}>Propose as an idea</Button>
      <Problem>{action.error}</Problem>
    </Form>
  );
}

function Verdict({ summary }: { summary: Summary }): VNode {
  const { final_answer, consensus, dissent, positions, synthesizer, web_search } = summary;
  const moved = positions.filter(({ changed }) => changed);
  return (
    <Section title="Verdict" aside={`written by ${synthesizer}`}>
      <div class="card verdict">
        <div>
          <Badge of={CONSENSUS[consensus]} />
          <Markdown text={final_answer} />
        </div>
        <div>
          <h3>Dissent</h3>
          <p class={dissent.present ? 'text' : 'quiet'}>{dissent.present === false ? 'None.' : dissent.summary}</p>
        </div>
        <div>
          <h3>Changed position</h3>
          {moved.length === 0 && <p class="quiet">Nobody.</p>}
          {moved.map(({ provider, first, text, why_changed }) => (
            <Fields key={provider} of={{ Seat: provider, From: first, To: text, Why: why_changed }} />
          ))}
          {web_search.citations.length > 0 && <h3>Sources</h3>}
          {web_search.citations.map(({ url, title }) => (
            <p key={url}>
              {title} <span class="quiet">{url}</span>
            </p>
          ))}
        </div>
        <Propose summary={summary} />
      </div>
    </Section>
  );
}

const LONG_CHARS = 3000;

/** A long answer scrolls by itself, so that the next round stays within reach. */
const Argument = ({ text, label }: { text: string; label: string }): VNode =>
  text.length > LONG_CHARS ? (
    <Scroll label={label} class="long">
      <Markdown text={text} />
    </Scroll>
  ) : (
    <Markdown text={text} />
  );

function Seat({
  seat,
  round,
  turn,
  summary,
}: {
  seat: string;
  round: number;
  turn: SeatTurn | null;
  summary?: Summary;
}): VNode {
  const lost = summary?.seats_unavailable.find(({ provider }) => provider === seat);
  const moved = summary?.positions.some(
    ({ provider, changed, last_round }) => provider === seat && changed && last_round === round,
  );
  return (
    <article class="card seat">
      <header>
        <h3>{seat}</h3>
        {moved && <Badge of={['Changed position', 'busy']} />}
        {turn && round > 1 && <Badge of={turn.agrees ? ['Agrees', 'good'] : ['Disagrees', 'waits']} />}
      </header>
      {turn ? (
        <>
          <p class="position">{turn.position}</p>
          <Argument
            text={turn.text.replace(/(?<!\n)(?:\n+(?:POSITION|CHANGED|status):.*){1,3}$/, '')}
            label={`${seat} in round ${round}`}
          />
        </>
      ) : (
        <p class="quiet">
          {lost ? `Lost in round ${lost.round}: ${lost.reason}` : summary ? 'No answer.' : 'No answer yet…'}
        </p>
      )}
    </article>
  );
}

function DebatePage({ job, debate }: { job: LiveJob; debate: DebateView }): VNode {
  const { question, attachments, seats, rounds, summary } = debate;
  const action = useAction();
  return (
    <Page title={job.label} facts={<JobFacts job={job} />} actions={<JobControls job={job} action={action} />}>
      <Problem>{action.error ?? (job.state === 'failed' && job.reason)}</Problem>
      {question !== job.label && <Markdown text={question} />}
      {attachments.length > 0 && <p class="quiet">Attached: {attachments.join(', ')}</p>}
      <Warnings of={summary?.warnings} />
      {summary?.final_answer && <Verdict summary={summary} />}
      {rounds.map((turns, index) =>
        h(
          Section,
          { title: `Round ${index + 1}`, aside: index === 0 && 'each alone' },
          <div class="seats">
            {seats.map((seat, at) => (
              <Seat key={seat} seat={seat} round={index + 1} turn={turns[at] ?? null} summary={summary} />
            ))}
          </div>,
        ),
      )}
      <Section title="Log">
        <Log job={job} />
      </Section>
    </Page>
  );
}

const OneDebate = ({ id }: { id: string }): VNode => (
  <Loaded data={useJob(id)} title="Debate">
    {(job) =>
      job.debate ? (
        <DebatePage job={job} debate={job.debate} />
      ) : (
        <Empty title="This job is no debate">
          <a href={to`/runs/${id}`}>Open it as a run.</a>
        </Empty>
      )
    }
  </Loaded>
);

export const Debate = ({ id }: { id: string }): VNode => <OneDebate key={id} id={id} />;
