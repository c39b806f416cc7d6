import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { useLocation } from 'preact-iso/router';
import type { Dossier } from '../../../app/dossier.ts';
import type { PullDiff } from '../../../app/pull-diff.ts';
import { to, withQuery } from '../api.ts';
import { Changes } from '../idea/changes.tsx';
import { Decide } from '../idea/decide.tsx';
import { Failure } from '../idea/failure.tsx';
import { Overview } from '../idea/overview.tsx';
import { Provenance } from '../idea/provenance.tsx';
import { Spec } from '../idea/spec.tsx';
import { Standing } from '../idea/standing.tsx';
import { Badge, When } from '../parts/bits.tsx';
import { Files } from '../parts/files.tsx';
import { Diff } from '../parts/heavy.ts';
import { Log, Stages } from '../parts/log.tsx';
import { Loaded, Page } from '../parts/page.tsx';
import { type Data, useData } from '../use-data.ts';
import { useJob } from '../use-job.ts';
import { IDEA_STATES, sentence } from '../words.ts';

export type Tab = 'overview' | 'run' | 'spec' | 'changes' | 'files' | 'provenance';

/** The tabs that have anything on them, and the one on which the next decision is made. */
function tabsOf({ run, parts, artifacts, live_job, waiting, steps }: Dossier): { tabs: Tab[]; first: Tab } {
  const filled = {
    overview: true,
    run: live_job ?? run,
    spec: parts.some(({ work }) => work?.spec),
    changes: parts.some(({ pull, work }) => pull ?? work?.judgements.at(-1)),
    files: artifacts.length > 0,
    provenance: true,
  };
  const merging = filled.changes && (steps[0] === 'approve-merge' || steps[0] === 'merge');
  const first = live_job ? 'run' : waiting && run?.spec_sha256 ? 'spec' : merging ? 'changes' : 'overview';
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
  const { idea, parts, run, waiting, live_job, artifacts } = dossier;
  const { query, route } = useLocation();
  const address = to`/ideas/${place}/${idea.idea_id}`;
  const { tabs, first } = tabsOf(dossier);
  const tab = tabs.find((name) => name === query.tab) ?? first;
  const pulls = parts.flatMap(({ pull }) => (pull?.head_sha ? pull : []));
  const [heads, bases] = [
    pulls.map(({ head_sha }) => head_sha).join(),
    pulls.map(({ base_branch }) => base_branch).join(),
  ];
  // The bases are in the address only so that a new one gets a new diff.
  const wanted = tab === 'changes' && heads && pulls.length === parts.length;
  const diffs = useData<PullDiff[]>(wanted ? withQuery(address + to`/diff/${heads}`, { bases }) : undefined);
  // No merge is offered until its diff can be drawn.
  const [drawable, setDrawable] = useState(false);
  useEffect(() => void (wanted && Diff.preload().then(() => setDrawable(true))), [wanted]);
  // A fleet's job has less to show than the target that it is working on.
  const job = (parts.some(({ work }) => work?.state === 'running') ? run?.id : live_job) ?? run?.id;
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
          {(tab === 'overview' || tab === first) && <Failure dossier={dossier} />}
          {tab === 'overview' && <Overview address={address} dossier={dossier} reload={reload} />}
          {tab === 'run' && job && <LiveRun key={job} id={job} />}
          {tab === 'spec' && parts.map((part) => <Spec key={part.name} part={part} waiting={waiting} />)}
          {tab === 'changes' && <Changes dossier={dossier} diffs={diffs} />}
          {tab === 'files' && <Files runs={artifacts} />}
          {tab === 'provenance' && <Provenance address={address} />}
        </div>
        {tab !== 'provenance' && tab !== 'files' && (
          <aside aria-label="Decision">
            <Decide
              address={address}
              dossier={dossier}
              tab={tab}
              diffs={drawable ? diffs.value : undefined}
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
