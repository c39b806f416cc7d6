import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { tasksInFocus } from '../../../core/task-focus.ts';
import { placeAt, to } from '../api.ts';
import { Badge, Fields, Table } from '../parts/bits.tsx';
import { Files } from '../parts/files.tsx';
import { Graph } from '../parts/heavy.ts';
import { JobControls, JobFacts } from '../parts/jobs.tsx';
import { Log, Stages } from '../parts/log.tsx';
import { Markdown, Pre } from '../parts/markdown.tsx';
import { Loaded, Page, Problem, Section } from '../parts/page.tsx';
import { useAction } from '../use-action.ts';
import { type LiveJob, useJob } from '../use-job.ts';
import { WORK_STATES } from '../words.ts';

/** More would bury the tasks that are under way, and the log below them. */
const MOST_TASKS = 40;

function Tasks({ tasks: all }: Pick<LiveJob, 'tasks'>): VNode {
  const [showsAll, setShowsAll] = useState(false);
  const tasks = showsAll ? all : tasksInFocus(all, MOST_TASKS);
  const nodes = tasks.map(({ id, title, status, provider, retries }) => {
    const [state, tone] = WORK_STATES[status];
    return {
      id,
      title,
      tone,
      caption: [state, retries > 0 && `${retries} failed`, provider].filter(Boolean).join(' · '),
    };
  });
  const edges = tasks.flatMap(({ id, dependencies }) => dependencies.map((from) => ({ from, to: id })));
  const done = all.filter(({ status }) => status === 'verified').length;
  return (
    <Section title="Tasks" aside={`${done} of ${all.length} verified`}>
      {all.length > MOST_TASKS && (
        <label class="check">
          <input type="checkbox" checked={showsAll} onChange={() => setShowsAll(!showsAll)} /> Show all {all.length},
          and not only the {MOST_TASKS} that have failed, are under way or come next
        </label>
      )}
      <Graph label="The tasks, each after those it depends on" nodes={nodes} edges={edges} />
      <Table class="rows" head={['Task', 'State', 'Model', 'After']}>
        {tasks.map(({ id, title, description, files, verify, status, provider, dependencies, problem }) => (
          <tr key={id}>
            <td class="main">
              <details>
                <summary data-row>
                  {title} <span class="quiet">· {id}</span>
                </summary>
                <Markdown text={description} />
                <Fields of={{ Files: files.join(', ') }} />
                {verify.length > 0 && <Pre text={verify.map((command) => `$ ${command}`).join('\n')} />}
              </details>
              {problem && status !== 'verified' && <p class="bad">Last attempt: {problem}</p>}
            </td>
            <td>
              <Badge of={WORK_STATES[status]} />
            </td>
            <td>{provider}</td>
            <td data-label="after">{dependencies.length > 0 && dependencies.join(', ')}</td>
          </tr>
        ))}
      </Table>
    </Section>
  );
}

function Ending({ job: { state, reason, autopilot, repo, fleet, idea_id } }: { job: LiveJob }): VNode {
  const place = placeAt(repo ?? fleet);
  const resets = autopilot?.quota_resets_at;
  return (
    <>
      {state === 'failed' && <Problem>{reason}</Problem>}
      {autopilot?.failure_output && <Pre text={autopilot.failure_output} />}
      {resets && <p class="callout waits">Its models are out of quota until {new Date(resets).toLocaleString()}.</p>}
      {state === 'paused' && place && idea_id && (
        <p class="callout waits">
          <span>
            This run waits for you. <a href={to`/ideas/${place}/${idea_id}`}>Read its plan, and resume or cancel it.</a>
          </span>
        </p>
      )}
    </>
  );
}

function RunPage({ job }: { job: LiveJob }): VNode {
  const { label, autopilot, tasks, artifacts } = job;
  const action = useAction();
  return (
    <Page title={label} facts={<JobFacts job={job} />} actions={<JobControls job={job} action={action} />}>
      <Problem>{action.error}</Problem>
      <Ending job={job} />
      <Stages job={job} />
      {autopilot && autopilot.goal !== label && <Markdown text={autopilot.goal} />}
      {tasks.length > 0 && <Tasks tasks={tasks} />}
      <Section title="Log" aside={autopilot?.branch && `Its commits are on ${autopilot.branch}`}>
        <Log job={job} />
      </Section>
      {artifacts.names.length > 0 && (
        <Section title="Files">
          <Files key={job.state} runs={[artifacts]} />
        </Section>
      )}
    </Page>
  );
}

const OneRun = ({ id }: { id: string }): VNode => (
  <Loaded data={useJob(id)} title="Run">
    {(job) => <RunPage job={job} />}
  </Loaded>
);

export const Run = ({ id }: { id: string }): VNode => <OneRun key={id} id={id} />;
