import type { VNode } from 'preact';
import type { JobControl } from '../../../app/job-view.ts';
import { cost } from '../../../core/text.ts';
import type { JobList } from '../../job-routes.ts';
import { placeAt, to } from '../api.ts';
import type { Action } from '../use-action.ts';
import type { LiveJob } from '../use-job.ts';
import { duration, kindName, number, WORK_STATES } from '../words.ts';
import { Badge, Button, Table, When } from './bits.tsx';

export function JobTable({ list: { jobs, total }, under }: { list: JobList; under: 'runs' | 'debates' }): VNode {
  const runs = under === 'runs';
  return (
    <>
      <Table
        class="rows"
        head={[...(runs ? ['Run', 'State', 'Kind', 'Repository'] : ['Question', 'State']), '>Took', '>Started']}
      >
        {jobs.map(({ id, label, kind, state, repo, fleet, created_at, finished_at }) => (
          <tr key={id}>
            <td class="main">
              <a data-row href={to`/${under}/${id}`}>
                {label}
              </a>
            </td>
            <td>
              <Badge of={WORK_STATES[state]} />
            </td>
            {runs && <td>{kindName(kind)}</td>}
            {runs && <td>{placeAt(repo ?? fleet)}</td>}
            <td class="number wide-only">
              {finished_at &&
                duration(Math.max(1000, Date.parse(finished_at) - Date.parse(created_at))).replace(/\.\d/, '')}
            </td>
            <td class="number">
              <When at={created_at} />
            </td>
          </tr>
        ))}
      </Table>
      {total > jobs.length && (
        <p class="quiet">
          The latest of {number(total)}. <code>e3d-pilot jobs list --all</code> has the rest.
        </p>
      )}
    </>
  );
}

export function JobFacts({ job }: { job: LiveJob }): VNode {
  const { autopilot, state, kind, repo, fleet, idea_id, created_at, usage, id } = job;
  const place = placeAt(repo ?? fleet);
  return (
    <>
      <Badge of={autopilot?.pause_requested ? ['Pausing', 'busy'] : WORK_STATES[autopilot?.status ?? state]} />
      <span>{kindName(kind)}</span>
      {place && <span>{place}</span>}
      {place && idea_id && <a href={to`/ideas/${place}/${idea_id}`}>{idea_id}</a>}
      <When at={created_at} />
      {usage.calls > 0 && <span>{usage.usd > 0 ? cost(usage) : 'cost unknown'}</span>}
      <a href={to`/temporal/${id}`} target="_blank" rel="noreferrer">
        Open in Temporal
      </a>
    </>
  );
}

export function JobControls({ job: { id, state, autopilot }, action }: { job: LiveJob; action: Action }): VNode {
  const send = (control: JobControl) => () => action.send(to`/jobs/${id}/${control}`, {});
  const going = state === 'running' && !autopilot?.pause_requested;
  return (
    <>
      {autopilot && going && (
        <Button action={action} onClick={send('pause')}>
          Pause
        </Button>
      )}
      {autopilot && !going && state !== 'succeeded' && (
        <Button action={action} kind="primary" onClick={send('resume')}>
          Resume
        </Button>
      )}
      {(state === 'running' || (autopilot && state === 'paused')) && (
        <Button action={action} kind="danger" onClick={send('stop')}>
          Stop
        </Button>
      )}
    </>
  );
}
