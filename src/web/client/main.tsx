import { render, type VNode } from 'preact';
import { useEffect, useErrorBoundary } from 'preact/hooks';
import lazy from 'preact-iso/lazy';
import { LocationProvider, Route, Router, useLocation } from 'preact-iso/router';
import { openSite, site } from './api.ts';
import { onKey } from './keys.ts';
import { Debates } from './pages/debates.tsx';
import { Ideas } from './pages/ideas.tsx';
import { Inbox } from './pages/inbox.tsx';
import { Runs } from './pages/runs.tsx';
import { Empty, Page, Problem } from './parts/page.tsx';
import { applyTheme, ThemePicker } from './parts/theme.tsx';
import { Toasts } from './parts/toasts.tsx';

const Idea = lazy(async () => (await import('./pages/idea.tsx')).Idea);
const Run = lazy(async () => (await import('./pages/run.tsx')).Run);
const Debate = lazy(async () => (await import('./pages/debate.tsx')).Debate);
const Spend = lazy(async () => (await import('./pages/spend.tsx')).Spend);

const SECTIONS = { '/': 'Inbox', '/ideas': 'Ideas', '/runs': 'Runs', '/debates': 'Debates', '/spend': 'Spend' };

const Missing = (): VNode => (
  <Page title="No such page">
    <Empty title="Nothing is at this address">
      Go to the <a href="/">inbox</a>, or search the <a href="/ideas">ideas</a>.
    </Empty>
  </Page>
);

const Broken = ({ reason }: { reason: string }): VNode => (
  <Page title="This page cannot be shown">
    <Problem retry={() => location.reload()}>{reason}</Problem>
  </Page>
);

function Pages(): VNode {
  const [error, reset] = useErrorBoundary();
  const { path } = useLocation();
  useEffect(() => error && reset(), [path]);
  if (error) return <Broken reason={String(error)} />;
  return (
    <Router>
      <Route path="/" component={Inbox} />
      <Route path="/ideas" component={Ideas} />
      <Route path="/ideas/:place/:id" component={Idea} />
      <Route path="/runs" component={Runs} />
      <Route path="/runs/:id" component={Run} />
      <Route path="/debates" component={Debates} />
      <Route path="/debates/:id" component={Debate} />
      <Route path="/spend" component={Spend} />
      <Route default component={Missing} />
    </Router>
  );
}

function Shell(): VNode {
  const { path, route } = useLocation();
  useEffect(() => addEventListener('keydown', (event) => onKey(event, route)), []);
  return (
    <>
      <header class="top">
        <a class="skip" href="#content">
          Skip to the content
        </a>
        <span class="brand">e3d-pilot</span>
        <nav aria-label="Sections">
          {Object.entries(SECTIONS).map(([href, name]) => (
            <a key={href} href={href} aria-current={href === `/${path.split('/')[1]}` ? 'page' : undefined}>
              {name}
            </a>
          ))}
        </nav>
        {site.actor && <span class="quiet wide-only">{site.actor}</span>}
      </header>
      <main id="content">
        <Pages />
      </main>
      <footer class="foot">
        <span class="wide-only">
          <kbd>/</kbd> search <kbd>j</kbd> <kbd>k</kbd> next and previous row
        </span>
        <a href="/assets/licenses.txt" target="_blank" rel="noreferrer">
          Licences
        </a>
        <ThemePicker />
      </footer>
      <Toasts />
    </>
  );
}

applyTheme();
const page = await openSite().then(
  () => <Shell />,
  ({ message }) => (
    <main>
      <Broken reason={message} />
    </main>
  ),
);
render(<LocationProvider>{page}</LocationProvider>, document.body);
