import { existsSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { relative, resolve } from 'node:path';
import pLimit from 'p-limit';
import { UserError } from '../core/errors.ts';
import { PUBLISHED } from '../core/ideas/lifecycle.ts';
import type { Attribution, Background, Commit } from '../core/provenance/attribution.ts';
import { isDefect } from '../core/provenance/defects.ts';
import { groupBy, lastReviews, objectionsOf, type Run, type RunTask } from '../core/provenance/run.ts';
import { ledgerTrace } from '../core/provenance/trace.ts';
import { parseSpec } from '../core/spec.ts';
import { count, oneLine } from '../core/text.ts';
import { commitOf, type Repository, requireCommits } from '../git/repository.ts';
import type { LedgerView } from '../ledger/ledger.ts';
import { type Blamed, blame, formerPlace, readCommits, type Span } from '../provenance/blame.ts';
import { Origins } from '../provenance/origins.ts';
import { isInside } from '../system/files.ts';
import type { Context } from './context.ts';
import { runsIn, spentOn, uncostedRuns } from './provenance.ts';
import { type RepoOption, readLedger, repositoryFor } from './repository.ts';

const COMMITS_AT_ONCE = 8;

const commitView = ({ sha, author, date, message }: Commit) => ({
  sha,
  subject: oneLine(message.split('\n')[0] ?? ''),
  author,
  date,
});

export interface Origin {
  /** Ranges of lines, first to last. Empty when a commit was asked about. */
  lines: Span[];
  authorship: Attribution['authorship'];
  commit: ReturnType<typeof commitView> | null;
  /** The commit that held it before a squash or rebase. */
  source_commit: Origin['commit'];
  idea_id: string | null;
  run_ids: string[];
  /** For lines, more than one means that it was one of these. */
  tasks: (RunTask & { phase: string | null })[];
  caveat: string | null;
  /** For one line: where its text already stood, if that commit may only have moved, copied or indented it. */
  earlier: (Pick<Origin, 'authorship' | 'commit' | 'source_commit' | 'tasks'> & { path: string; line: number }) | null;
}

export interface Why {
  path: string | null;
  line: number | null;
  /** The same as `line`, unless a range was asked about. */
  last_line: number | null;
  text: string | null;
  origins: Origin[];
  ideas: ReturnType<typeof ideaStory>[];
  runs: ReturnType<typeof runStory>[];
}

function runStory(run: Run) {
  const { run_id, kind, label, state, started_at, usage } = run;
  const objections = run.negotiation.flatMap((turn) =>
    objectionsOf(turn).map((one) => ({
      provider: turn.provider,
      round: turn.round,
      changed_spec: turn.changed,
      ...one,
    })),
  );
  const spec_title = run.spec && parseSpec(run.spec).title;
  return { run_id, kind, label, state, started_at, spec_title, objections, reviews: lastReviews(run), usage };
}

function ideaStory({ history, runs }: Required<Pick<Background, 'history' | 'runs'>>) {
  const { idea, events } = history;
  const { findings, decisions, debates, produced, observed, failure, ...trace } = ledgerTrace(history);
  const verified = events.findLast(({ event }) => event === 'implementation_completed')?.outcome?.targets?.[0];
  return {
    ...trace,
    summary: idea.summary,
    pr: [...produced, ...observed].findLast(({ pr }) => pr)?.pr ?? null,
    debates,
    decisions: decisions.filter(({ event_id }) => !debates.some((debate) => debate.event_id === event_id)),
    verification: verified?.verification ?? [],
    defects: findings.filter(({ text }) => isDefect(text ?? '')),
    run_ids: runs.map(({ run_id }) => run_id),
    usage: spentOn(runs),
    uncosted_runs: uncostedRuns(history, runs),
  };
}

function ranges(lines: Blamed[]): Origin['lines'] {
  const found: Origin['lines'] = [];
  for (const { line } of lines) {
    const last = found.at(-1);
    if (last?.[1] === line - 1) last[1] = line;
    else found.push([line, line]);
  }
  return found;
}

function originOf({ authorship, source, tasks, caveat }: Attribution, lines: Blamed[], from?: Background): Origin {
  const phaseOf = ({ run_id, task }: RunTask): string | null => {
    const spec = from?.runs.find((run) => run.run_id === run_id)?.spec;
    return (
      (spec &&
        parseSpec(spec)
          .phases.find(({ number }) => `phase-${number}` === task)
          ?.body.trim()) ||
      null
    );
  };
  return {
    lines: ranges(lines),
    authorship,
    commit: from ? commitView(from.commit) : null,
    source_commit: source ? commitView(source) : null,
    idea_id: from?.history?.idea.idea_id ?? from?.trailers.idea ?? null,
    run_ids: [...new Set(tasks.length > 0 ? tasks.map(({ run_id }) => run_id) : from?.trailers.runs)],
    tasks: tasks.map((task) => ({ ...task, phase: phaseOf(task) })),
    caveat: caveat ?? null,
    earlier: null,
  };
}

/** A file is looked for from the working folder when that is in the repository, and then from the repository's top. */
function fileNamed({ cwd }: Context, { root }: Repository, name: string): string | undefined {
  const found = [cwd, root].map((folder) => resolve(folder, name)).filter((path) => existsSync(path));
  const path = found.map((one) => realpathSync(one)).find((one) => isInside(root, one));
  return path && statSync(path).isFile() ? relative(root, path) : undefined;
}

/** Compilers and editors also write file:line:column, git writes 10,20, and forges' links end in #L10-L20. */
const LINES = /^(.+?)(?::L?|#L)(\d+)(?:[-,]L?(\d+)|:\d+)?:?$/s;

/** A range that runs past the file's end stops there. */
function linesOf({ root }: Repository, path: string, [first, last]: Span): string[] {
  const lines = readFileSync(resolve(root, path), 'utf8').split('\n');
  if (lines.at(-1) === '') lines.pop();
  if (first < 1 || first > lines.length)
    throw new UserError(
      `${path} has ${count(lines.length, 'line')}, so there is no line ${first}. Lines count from 1.`,
    );
  if (last < first) throw new UserError(`Lines ${first}-${last} run backwards. Give ${last}-${first}.`);
  return lines.slice(first - 1, last);
}

type Subject =
  | { sha: string; path?: undefined; span?: undefined; text?: undefined }
  | { sha?: undefined; path: string; span?: Span; text?: string };

async function subjectOf(context: Context, repository: Repository, target: string): Promise<Subject> {
  const { git, root } = repository;
  const [, stem, first, last = first] = (!fileNamed(context, repository, target) && LINES.exec(target)) || [];
  const path = fileNamed(context, repository, stem ?? target);
  if (!path) {
    const sha = await commitOf(git, target).catch(() => undefined);
    if (sha) return { sha };
    await requireCommits(repository);
    throw new UserError(
      `"${oneLine(target)}" is neither a file nor a commit of ${root}. Give file, file:10, file:10-20 or a commit.`,
    );
  }
  if (!first) return { path };
  const lines = linesOf(repository, path, [Number(first), Number(last)]);
  const text = lines.length === 1 ? oneLine(lines[0] as string) : undefined;
  return { path, span: [Number(first), Number(first) + lines.length - 1], text };
}

/** Each git process adds to every answer's time, so the causes of a failure are looked for only after one. */
function blameFile(repository: Repository, path: string, span?: Span): Promise<Blamed[]> {
  return blame(repository.git, path, { span }).catch(async (error) => {
    await requireCommits(repository);
    if (await repository.git(['--literal-pathspecs', 'ls-files', '--', path])) throw error;
    throw new UserError(`${path} is not tracked by git, so it has no history. Name a committed file.`);
  });
}

async function earlierOrigin({ git }: Repository, finder: Origins, line: Blamed): Promise<Origin['earlier']> {
  const place = await formerPlace(git, line);
  const [made] = await readCommits(git, place?.sha ? [place.sha] : []);
  if (!place || !made) return null;
  const background = await finder.background(made);
  const [[found]] = (await finder.ofLines(background, place.path, [place])) as [[Attribution, Blamed[]]];
  const { authorship, commit, source_commit, tasks } = originOf(found, [place], background);
  return { path: place.path, line: place.lineThere, authorship, commit, source_commit, tasks };
}

/** A pull request that was squashed elsewhere leaves no trace in its commit, until `sync` has seen it. */
function syncHint(view: LedgerView, { commit }: Origin): string | null {
  const made = Date.parse(commit?.date ?? '');
  return view
    .summaries()
    .some(({ status, created_at }) => PUBLISHED.some((open) => open === status) && Date.parse(created_at) <= made)
    ? 'If it merged one of the open pull requests, "e3d-pilot ideas sync" will record that.'
    : null;
}

/** Says where a line, each part of a file, or a commit came from. `target` is `file:line`, `file:first-last`, `file` or a revision. */
export async function why(context: Context, options: RepoOption & { target: string }): Promise<Why> {
  const { target } = options;
  if (target === '' || target.length > 1000 || target.includes('\0'))
    throw new UserError('Name a file, a line as file:12, or a commit, in up to 1000 characters.');
  const repository = await repositoryFor(context, options);
  const { git, root } = repository;
  const { sha, path, span, text } = await subjectOf(context, repository, target);
  const [lines, view] = await Promise.all([path ? blameFile(repository, path, span) : [], readLedger(context, root)]);
  const finder = new Origins(repository, view, runsIn(context, root));

  const byCommit = groupBy(lines, (blamed) => blamed.sha);
  const commits = await readCommits(git, sha ? [sha] : [...byCommit.keys()].filter((id) => id !== undefined));
  const uncommitted = byCommit.get(undefined);
  const origins = uncommitted ? [originOf({ authorship: 'uncommitted', tasks: [] }, uncommitted)] : [];
  const backgrounds = new Map<string | undefined, Background>();
  const explain = async (commit: Commit): Promise<void> => {
    const background = await finder.background(commit);
    backgrounds.set(commit.sha, background);
    if (sha) origins.push(originOf(await finder.ofCommit(background), [], background));
    for (const [name, group] of groupBy(byCommit.get(commit.sha) ?? [], (blamed) => blamed.path)) {
      for (const [found, part] of await finder.ofLines(background, name, group))
        origins.push(originOf(found, part, background));
    }
  };
  const [earlier] = await Promise.all([
    text !== undefined && lines[0] ? earlierOrigin(repository, finder, lines[0]) : null,
    pLimit(COMMITS_AT_ONCE).map(commits, explain),
  ]);

  origins.sort((one, other) => (one.lines[0]?.[0] ?? 0) - (other.lines[0]?.[0] ?? 0));
  const [only] = origins;
  if (only) only.earlier = earlier;
  if (origins.length === 1 && !earlier && only?.authorship === 'other') only.caveat = syncHint(view, only);
  const ordered = origins.flatMap(({ commit }) => backgrounds.get(commit?.sha) ?? []);
  const ideas = new Map(
    ordered.flatMap(({ history, runs }) => (history ? [[history.idea.idea_id, { history, runs }]] : [])),
  );
  const runs = new Map(ordered.flatMap((one) => one.runs).map((run) => [run.run_id, run]));
  return {
    path: path ?? null,
    line: span?.[0] ?? null,
    last_line: span?.[1] ?? null,
    text: text ?? null,
    origins,
    ideas: [...ideas.values()].map(ideaStory),
    runs: [...runs.values()].map(runStory),
  };
}
