import { statSync } from 'node:fs';
import { posix } from 'node:path';
import { REPOSITORY_TOPICS } from '../core/discovery/facts.ts';
import { discoverySettings } from '../core/discovery/settings.ts';
import type { DiscoveryRequest, Fact, Facts, OwnTopic, Topic } from '../core/discovery/types.ts';
import { rootMessage, UserError } from '../core/errors.ts';
import type { Env } from '../core/setting.ts';
import { count, head, oneLine, plain, unixLines } from '../core/text.ts';
import type { Forge } from '../forge/forge.ts';
import { openForge } from '../forge/open.ts';
import { ask, MODES, nulSeparated } from '../git/git.ts';
import type { Repository } from '../git/repository.ts';
import type { Ledger } from '../ledger/ledger.ts';
import { namesIn } from '../system/files.ts';
import { folderOfRun, runsFolder, slateOfRun } from './runs.ts';

/** How many of each are shown. Together they stay under about 30,000 tokens. */
const MOST = { history: 30, branches: 100, issues: 50, pulls: 100, layout: 100, todos: 40, ideas: 200, runs: 20 };
const DOC_CHARS = 6000;
const DOC_BYTES = 2 ** 20;
const DOCS = /^(?:readme|agents|claude|contributing|roadmap|todo)(?:\.(?:md|markdown|rst|txt|adoc))?$/i;
const NOT_OURS = ['.e3d-pilot*', '*node_modules/*', '*vendor/*', '*third_party/*', '*.min.js', '*.map'];

/** The one gap that is no cause for a warning. */
export const NO_FORGE = 'no forge is in use. See pr.backend in the config.';

interface Source extends Repository {
  commit: string;
  /** Where earlier ideas and runs are looked for. */
  ledger: Ledger;
  request: DiscoveryRequest;
  /** Gives up after the forge's deadline. */
  fromForge<Result>(read: (forge: Forge) => Promise<Result>): Promise<Result>;
}

function listed(lines: string[], most: number): string {
  const shown = lines.slice(0, most).map((line) => oneLine(line, 300));
  return [...shown, ...(lines.length > most ? ['… and more'] : [])].filter(Boolean).join('\n');
}

async function history({ git, commit }: Source): Promise<string> {
  const log = await git(['log', '--no-show-signature', `-${MOST.history}`, '--format=%h %as %s', commit, '--']);
  return listed(log.split('\n'), MOST.history);
}

async function branches({ git }: Source): Promise<string> {
  const format = '--format=%(if)%(symref)%(then)%(else)%(refname:short) %(committerdate:short) %(subject)%(end)';
  const order = ['--sort=-committerdate', `--count=${MOST.branches + 1}`];
  return listed(
    (await git(['for-each-ref', ...order, format, 'refs/heads', 'refs/remotes'])).split('\n'),
    MOST.branches,
  );
}

async function issues({ fromForge }: Source): Promise<string> {
  const lines = (await fromForge((forge) => forge.issues(MOST.issues))).map(
    ({ number, state, labels, title, body }) =>
      `#${number} (${[state, ...labels].join(', ')}) ${title}${state === 'open' && body ? `: ${body}` : ''}`,
  );
  return listed(lines, MOST.issues);
}

async function pulls({ fromForge }: Source): Promise<string> {
  const found = await fromForge((forge) => forge.pulls(MOST.pulls));
  return listed(
    found.map(({ number, state, title, branch }) => `#${number} (${state}) ${title} [${branch}]`),
    MOST.pulls,
  );
}

async function treeEntries({ git, commit }: Source, ...paths: string[]) {
  return nulSeparated(await git(['--literal-pathspecs', 'ls-tree', '-z', '--long', commit, '--', ...paths])).map(
    (line) => {
      const [mode, type, id = '', size] = line.slice(0, line.indexOf('\t')).split(/ +/);
      const isText = type === 'blob' && mode !== MODES.symlink && Number(size) <= DOC_BYTES;
      return { id, isText, path: line.slice(line.indexOf('\t') + 1) + (type === 'tree' ? '/' : '') };
    },
  );
}

async function layout(source: Source): Promise<string> {
  const paths = (await treeEntries(source)).map(({ path }) => path);
  return listed(paths, MOST.layout);
}

async function docs(source: Source): Promise<string> {
  const named = source.request.docs && posix.normalize(source.request.docs);
  const [top, own] = await Promise.all([treeEntries(source), named ? treeEntries(source, named).catch(() => []) : []]);
  const wanted = [...own, ...top.filter(({ path }) => DOCS.test(path) && path !== named)].filter(
    ({ isText }) => isText,
  );
  const texts = wanted.slice(0, 6).map(async ({ id, path }) => {
    return `==> ${path}\n${head(plain(unixLines(await source.git(['cat-file', 'blob', id]))), DOC_CHARS)}`;
  });
  const lost =
    named && !own.some(({ isText }) => isText)
      ? [`==> ${named} is named in the config, but is no file of this commit`]
      : [];
  return [...lost, ...(await Promise.all(texts))].join('\n\n');
}

async function todos({ git, commit }: Source): Promise<string> {
  const flags = ['-I', '-n', '-o', '-E', '--no-color', '--no-column', '--no-recurse-submodules'];
  const paths = NOT_OURS.map((path) => `:(exclude)${path}`);
  const found = await ask(git, ['grep', ...flags, '(TODO|FIXME|HACK)[ :(].{0,160}', commit, '--', '.', ...paths]);
  const lines = found?.split('\n', MOST.todos + 1).map((line) => line.slice(commit.length + 1));
  return listed(lines ?? [], MOST.todos);
}

async function ideas({ ledger }: Source): Promise<string> {
  const view = await ledger.read();
  const newest = view.summaries().sort((one, other) => other.created_at.localeCompare(one.created_at));
  const lines = newest.slice(0, MOST.ideas + 1).map(({ idea_id, status, title }) => {
    const { idea, events = [] } = view.history(idea_id) ?? {};
    const why = events.find(({ event }) => event === 'idea_rejected')?.note;
    return `${idea_id} (${status}${why ? `: ${oneLine(why, 100)}` : ''}) ${oneLine(title ?? '', 120)}: ${idea?.summary ?? ''}`;
  });
  return listed(lines, MOST.ideas);
}

/** Runs whose candidates never became ideas, as the original tool's early runs. */
async function runs({ ledger, request }: Source): Promise<string> {
  const recorded = new Set((await ledger.read()).summaries().map(({ source_run_id }) => source_run_id));
  const changed = (runId: string): number =>
    statSync(folderOfRun(ledger, runId), { throwIfNoEntry: false })?.mtimeMs ?? 0;
  const slates = namesIn(runsFolder(ledger))
    .filter((runId) => runId !== request.runId && !recorded.has(runId) && !/^(?:impl-|\.)/.test(runId))
    .map((runId) => ({ runId, at: changed(runId) }))
    .sort((one, other) => other.at - one.at)
    .slice(0, MOST.runs);
  const lines = slates.flatMap(({ runId }) =>
    (slateOfRun(ledger, runId)?.suggestions ?? []).map(
      ({ title, description }) => `${runId}: ${title}: ${description}`,
    ),
  );
  return listed(lines, MOST.pulls);
}

const GATHERERS: Record<OwnTopic, [string, (source: Source) => Promise<string>]> = {
  history: ['Git History', history],
  branches: ['Branches', branches],
  issues: ['Issues', issues],
  pulls: ['Pull Requests', pulls],
  layout: ['Top Folder', layout],
  docs: ['Docs', docs],
  todos: ['TODOs', todos],
  ideas: ['Ideas', ideas],
  runs: ['Earlier Runs', runs],
};

/** What to gather for the stages that will run. */
export function topicsFor(stages: { discover: boolean; ideate: boolean }): OwnTopic[] {
  const present: OwnTopic[] = stages.discover ? REPOSITORY_TOPICS : ['branches', 'pulls'];
  return stages.ideate ? [...present, 'ideas', 'runs'] : present;
}

function forgeReader(repository: Repository, env: Env, { backend }: DiscoveryRequest): Source['fromForge'] {
  const seconds = discoverySettings.forgeTimeout.read(env);
  let opening: Promise<Forge> | undefined;
  const open = (): Promise<Forge> =>
    openForge(repository, env, backend).then((forge) => {
      if (forge.backend === 'local') throw new UserError(forge.attention ?? NO_FORGE);
      return forge;
    });
  return async (read) => {
    opening ??= open();
    let timer: NodeJS.Timeout | undefined;
    const deadline = new Promise<never>((_, reject) => {
      timer = setTimeout(
        reject,
        seconds * 1000,
        new UserError(`the forge gave no answer in ${count(seconds, 'second')}`),
      );
    });
    return Promise.race([opening.then(read), deadline]).finally(() => clearTimeout(timer));
  };
}

/** Gathers the topics at once, from the commit and not from the user's checkout. One that fails is a gap. */
export async function gatherFacts(
  repository: Repository,
  env: Env,
  { commit, ledger, request, topics }: Pick<Source, 'commit' | 'ledger' | 'request'> & { topics: OwnTopic[] },
): Promise<Facts> {
  const source = { ...repository, commit, ledger, request, fromForge: forgeReader(repository, env, request) };
  const facts = topics.map(async (topic): Promise<[Topic, Fact]> => {
    const [heading, gather] = GATHERERS[topic];
    try {
      return [topic, { heading, text: await gather(source) }];
    } catch (error) {
      return [topic, { heading, text: '', gap: oneLine(rootMessage(error), 500) }];
    }
  });
  return Object.fromEntries(await Promise.all(facts));
}
