import { useEffect, useState } from 'preact/hooks';
import type { JobNews, JobView } from '../../app/job-view.ts';
import type { Progress } from '../../core/job.ts';
import { fetchText, parse, to } from './api.ts';
import type { Data } from './use-data.ts';

export type LiveJob = JobView & { progress: Progress[] };

/** A job, kept current by server-sent events. */
export function useJob(id: string): Data<LiveJob> {
  const [state, setState] = useState<Pick<Data<LiveJob>, 'value' | 'error'>>({});
  const [attempt, setAttempt] = useState(0);
  useEffect(() => {
    let source: EventSource | undefined;
    const fail = (error: string): void => setState((shown) => ({ ...shown, error }));
    // A browser allows a host six connections, so a hidden tab gives its own up.
    function connect(): void {
      source?.close();
      if (document.hidden) return;
      let job: LiveJob | undefined;
      source = new EventSource(location.origin + to`/api/jobs/${id}/events`);
      source.onopen = () => {
        job = undefined;
      };
      source.onmessage = ({ data }) => {
        const { view, progress } = parse<JobNews>(data);
        job = { ...(view ?? (job as LiveJob)), progress: [...(job?.progress ?? []), ...progress] };
        setState({ value: job });
      };
      source.addEventListener('failure', ({ data }) => {
        source?.close();
        fail(data);
      });
      // An event source does not say what went wrong, and a plain request does.
      source.onerror = () => fetchText(to`/jobs/${id}`).catch(({ message }) => fail(message));
    }
    connect();
    document.addEventListener('visibilitychange', connect);
    return () => {
      source?.close();
      document.removeEventListener('visibilitychange', connect);
    };
  }, [id, attempt]);
  return { ...state, reload: async () => setAttempt(attempt + 1) };
}
