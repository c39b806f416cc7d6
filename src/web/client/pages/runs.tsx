import type { VNode } from 'preact';
import type { JobList } from '../../job-routes.ts';
import { JobTable } from '../parts/jobs.tsx';
import { Empty, Loaded, Page } from '../parts/page.tsx';
import { useData } from '../use-data.ts';

export function Runs(): VNode {
  const data = useData<JobList>('/runs', { onChange: () => 'follow' });
  return (
    <Page title="Runs" facts="Implementations, merges, discovery and autopilot">
      <Loaded data={data}>
        {(list) =>
          list.total > 0 ? (
            <JobTable list={list} under="runs" />
          ) : (
            <Empty title="Nothing has run yet">
              Implement an idea from the <a href="/">inbox</a>, or start <code>e3d-pilot autopilot run "a goal"</code>.
            </Empty>
          )
        }
      </Loaded>
    </Page>
  );
}
