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
import { type Blamed, blame, formerPlace, readCommits } from '../provenance/blame.ts';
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
  lines: [number, number][];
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

async function blameFile({ git, root }: Repository, path: string, line?: number): Promise<[Blamed[], string?]> {
  if (!(await git(['--literal-pathspecs', 'ls-files', '--', path])))
    throw new UserError(`${path} is not tracked by git, so it has no history. Name a committed file.`);
  if (line === undefined) return [await blame(git, path, {})];
  const lines = readFileSync(resolve(root, path), 'utf8').split('\n');
  if (lines.at(-1) === '') lines.pop();
  if (line < 1 || line > lines.length)
    throw new UserError(`${path} has ${count(lines.length, 'line')}, so there is no line ${line}. Lines count from 1.`);
  return [await blame(git, path, { line }), oneLine(lines[line - 1] as string)];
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

/** Says where a line, each part of a file, or a commit came from. `target` is `file:line`, `file` or a revision. */
export async function why(context: Context, options: RepoOption & { target: string }): Promise<Why> {
  const { target } = options;
  if (target === '' || target.length > 1000 || target.includes('\0'))
    throw new UserError('Name a file, a line as file:12, or a commit, in up to 1000 characters.');
  const repository = await repositoryFor(context, options);
  const { git, root } = repository;
  const [view] = await Promise.all([readLedger(context, root), requireCommits(repository)]);
  const finder = new Origins(repository, view, runsIn(context, root));

  // Compilers and editors also write file:line:column.
  const [, stem, number] = (!fileNamed(context, repository, target) && /^(.+?):(\d+)(?::\d+)?:?$/s.exec(target)) || [];
  const path = fileNamed(context, repository, stem ?? target);
  const line = path && number ? Number(number) : undefined;
  const sha = path ? undefined : await commitOf(git, target).catch(() => undefined);
  if (!path && !sha)
    throw new UserError(
      `"${oneLine(target)}" is neither a file nor a commit of ${root}. Give file, file:line or a commit.`,
    );
  const [lines, text] = path ? await blameFile(repository, path, line) : [[]];

  const byCommit = groupBy(lines, (blamed) => blamed.sha);
  const commits = await readCommits(git, sha ? [sha] : [...byCommit.keys()].filter((id) => id !== undefined));
  const uncommitted = byCommit.get(undefined);
  const origins = uncommitted ? [originOf({ authorship: 'uncommitted', tasks: [] }, uncommitted)] : [];
  const backgrounds: Background[] = [];
  const explain = async (commit: Commit): Promise<void> => {
    const background = await finder.background(commit);
    backgrounds.push(background);
    if (sha) origins.push(originOf(await finder.ofCommit(background), [], background));
    for (const [name, group] of groupBy(byCommit.get(commit.sha) ?? [], (blamed) => blamed.path)) {
      for (const [found, part] of await finder.ofLines(background, name, group))
        origins.push(originOf(found, part, background));
    }
  };
  const [earlier] = await Promise.all([
    line && lines[0] ? earlierOrigin(repository, finder, lines[0]) : null,
    pLimit(COMMITS_AT_ONCE).map(commits, explain),
  ]);

  origins.sort((one, other) => (one.lines[0]?.[0] ?? 0) - (other.lines[0]?.[0] ?? 0));
  const [only] = origins;
  if (only) only.earlier = earlier;
  if (origins.length === 1 && !earlier && only?.authorship === 'other') only.caveat = syncHint(view, only);
  const ordered = origins.flatMap(({ commit }) => backgrounds.find((one) => one.commit.sha === commit?.sha) ?? []);
  const ideas = new Map(
    ordered.flatMap(({ history, runs }) => (history ? [[history.idea.idea_id, { history, runs }]] : [])),
  );
  const runs = new Map(ordered.flatMap((one) => one.runs).map((run) => [run.run_id, run]));
  return {
    path: path ?? null,
    line: line ?? null,
    text: text ?? null,
    origins,
    ideas: [...ideas.values()].map(ideaStory),
    runs: [...runs.values()].map(runStory),
  };
}
