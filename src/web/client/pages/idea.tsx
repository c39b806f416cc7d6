import type { VNode } from 'preact';
import { useLocation } from 'preact-iso/router';
import type { Dossier } from '../../../app/dossier.ts';
import type { PullDiff } from '../../../app/pull-diff.ts';
import { to, withQuery } from '../api.ts';
import { Changes } from '../idea/changes.tsx';
import { Decide } from '../idea/decide.tsx';
import { Overview } from '../idea/overview.tsx';
import { Provenance } from '../idea/provenance.tsx';
import { Spec } from '../idea/spec.tsx';
import { Standing } from '../idea/standing.tsx';
import { Badge, When } from '../parts/bits.tsx';
import { Files } from '../parts/files.tsx';
import { Log, Stages } from '../parts/log.tsx';
import { Loaded, Page } from '../parts/page.tsx';
import { type Data, useData } from '../use-data.ts';
import { useJob } from '../use-job.ts';
import { IDEA_STATES, sentence } from '../words.ts';

export type Tab = 'overview' | 'run' | 'spec' | 'changes' | 'files' | 'provenance';

/** The tabs that have anything on them, and the one on which the next decision is made. */
function tabsOf({ work, pull, artifacts, live_job, waiting, steps }: Dossier): { tabs: Tab[]; first: Tab } {
  const filled = {
    overview: true,
    run: live_job ?? work,
    spec: work?.spec,
    changes: pull ?? work?.judgements.at(-1),
    files: artifacts.length > 0,
    provenance: true,
  };
  const merging = steps.includes('approve-merge') || steps.includes('merge');
  const first = live_job ? 'run' : waiting && work?.spec ? 'spec' : merging ? 'changes' : 'overview';
  return { tabs: (Object.keys(filled) as Tab[]).filter((tab) => filled[tab]), first };
}

const LiveRun = ({ id }: { id: string }): VNode => (
  <Loaded data={useJob(id)}>
    {(job) => (
      <>
        <Stages job={job} />
        <Log job={job} />
        <p>
          <a href={to`/runs/${id}`}>Open the run, with its task graph</a>
        </p>
      </>
    )}
  </Loaded>
);

function IdeaPage({
  place,
  dossier,
  data: { reload, check },
}: {
  place: string;
  dossier: Dossier;
  data: Data<Dossier>;
}): VNode {
  const { idea, pull, work, waiting, live_job, artifacts } = dossier;
  const { query, route } = useLocation();
  const address = to`/ideas/${place}/${idea.idea_id}`;
  const { tabs, first } = tabsOf(dossier);
  const tab = tabs.find((name) => name === query.tab) ?? first;
  const head = tab === 'changes' && pull?.head_sha;
  const diff = useData<PullDiff>(head ? withQuery(address + to`/diff/${head}`, { base: pull.base_branch }) : undefined);
  const run = live_job ?? work?.id;
  const facts = (
    <>
      <Badge of={waiting ? ['Waits for you', 'waits'] : IDEA_STATES[idea.status]} />
      <span>{place}</span>
      {idea.category && <span>{idea.category}</span>}
      <span>{idea.idea_id}</span>
      <When at={idea.updated_at} />
    </>
  );
  async function decided(): Promise<void> {
    await reload();
    route(address, true);
  }
  return (
    <Page title={idea.title || idea.idea_id} facts={facts}>
      <nav class="tabs" aria-label="Parts of the idea">
        {tabs.map((name) => (
          <a key={name} href={withQuery(address, { tab: name })} aria-current={name === tab ? 'page' : undefined}>
            {sentence(name)}
          </a>
        ))}
      </nav>
      <div class={tab === 'provenance' || tab === 'files' ? 'whole' : 'split'}>
        <div>
          {tab === 'overview' && <Overview address={address} dossier={dossier} reload={reload} />}
          {tab === 'run' && run && <LiveRun key={run} id={run} />}
          {tab === 'spec' && work && <Spec work={work} waiting={waiting} />}
          {tab === 'changes' && <Changes dossier={dossier} diff={diff} />}
          {tab === 'files' && <Files place={place} runs={artifacts} />}
          {tab === 'provenance' && <Provenance address={address} />}
        </div>
        {tab !== 'provenance' && tab !== 'files' && (
          <aside aria-label="Decision">
            <Decide
              key={idea.last_event_id + work?.spec?.sha256}
              address={address}
              dossier={dossier}
              tab={tab}
              diff={diff.value}
              onDecided={decided}
              onRefused={check}
            />
            <Standing dossier={dossier} />
          </aside>
        )}
      </div>
    </Page>
  );
}

export function Idea({ place, id }: { place: string; id: string }): VNode {
  const data = useData<Dossier>(to`/ideas/${place}/${id}`, {
    onChange: ({ live_job }) => (live_job ? 'follow' : 'tell'),
  });
  return (
    <Loaded data={data} title="Idea">
      {(dossier) => <IdeaPage place={place} dossier={dossier} data={data} />}
    </Loaded>
  );
}
