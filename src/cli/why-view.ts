import type { Origin, Why } from '../app/why.ts';
import { shortSha } from '../core/ideas/pull.ts';
import { shellLine } from '../core/shell.ts';
import { count, oneLine, paragraphs } from '../core/text.ts';
import { table } from './output.ts';
import { costLine, debateBranch, outcomeLine, proposalLine, remarkLine, reviewLine } from './trace-view.ts';
import { type Branch, listed, node, section, spentText, tree, voice } from './tree.ts';

const NO_HISTORY = 'not recorded in this clone';

function verdict({ authorship, tasks, commit, source_commit, lines, earlier }: Origin): string {
  const coders = [...new Set(tasks.filter(({ provider }) => provider).map(voice))];
  const by = coders.length > 0 ? `, with ${coders.join(lines.length > 0 ? ' or ' : ' and ')}` : '';
  if (earlier && authorship !== 'unknown') {
    const who = authorship === 'produced' ? `e3d-pilot${by}` : (source_commit ?? commit)?.author;
    return `Last changed by ${who}, but perhaps only moved, copied or indented.`;
  }
  return {
    produced: `Written by e3d-pilot${by}.`,
    observed: `Not written by e3d-pilot. It came with an idea's pull request${source_commit ? `, from ${source_commit.author}` : ''}.`,
    other: `Not written by e3d-pilot, as far as any record shows. Git names ${(source_commit ?? commit)?.author}.`,
    unknown: 'Who wrote it cannot be told from the records here.',
    uncommitted: 'Not committed yet, so there is no record of it.',
  }[authorship];
}

const commitLine = ({ sha, subject, author, date }: NonNullable<Origin['commit']>): string =>
  `${shortSha(sha)} ${subject} (${author}, ${date.slice(0, 10)})`;

/** A phase's own words, without its heading and annotations. */
const gist = (phase: string): string => oneLine(phase.replace(/<!--.*?-->|^#+ .*$/gm, ''), 200);

function taskBranch(task: Origin['tasks'][0]): Branch {
  const { failed_attempts: failed, took_over_from, reviewers, phase, usage } = task;
  return node(
    `Task ${task.task}${task.title ? `: ${task.title}` : ''}`,
    listed(
      task.provider ? `Coded by ${voice(task)}` : `Its coder is ${NO_HISTORY}`,
      failed !== null && (failed === 0 ? 'at the first attempt' : `after ${count(failed, 'failed attempt')}`),
      usage && spentText(usage),
    ),
    took_over_from.length > 0 &&
      `Part of it may be by ${took_over_from.join(' or ')}, which ran out of quota in the same attempt`,
    reviewers.length > 0 && `Approved by ${reviewers.join(', ')}`,
    phase && gist(phase) && `The spec says: ${gist(phase)}`,
  );
}

function runBranch(run: Why['runs'][0]): Branch {
  const objections = run.objections.filter(({ changed_spec }) => changed_spec);
  return node(
    `Run ${listed(run.run_id, run.state !== 'succeeded' && run.state)}`,
    run.kind === 'autopilot' && `Goal: ${run.label}`,
    run.spec_title && `Spec: ${run.spec_title}`,
    section(
      'Objections that changed the spec',
      objections.map(
        ({ provider, round, severity, what_goes_wrong }) =>
          `${provider}, round ${round} [${severity}]: ${what_goes_wrong}`,
      ),
    ),
    section('Reviews', run.reviews.map(reviewLine)),
    run.kind === 'autopilot' && run.usage && `Cost of the run: ${spentText(run.usage)}`,
  );
}

function ideaBranch(idea: Why['ideas'][0]): Branch {
  const outcomes = [...idea.outcomes.map(outcomeLine), ...idea.defects.map(remarkLine)];
  const commands = idea.verification.map(({ command }) => command);
  return node(
    `Idea ${idea.idea_id} (${idea.status}): ${idea.title ?? '(no title)'}`,
    idea.summary && oneLine(idea.summary, 200),
    ...idea.proposed.map(proposalLine),
    ...idea.debates.map(debateBranch),
    section('Decisions', idea.decisions.map(remarkLine)),
    commands.length > 0 && `Verified by: ${commands.join(', ')}`,
    idea.pr !== null && `Pull request: ${idea.pr}`,
    costLine(idea) ?? `Cost: ${NO_HISTORY}`,
    outcomes.length > 0 ? section('Outcome', outcomes) : 'Outcome: none recorded',
  );
}

const earlierBranch = (earlier: NonNullable<Origin['earlier']>): Branch =>
  node(
    `The same text was already in ${earlier.path}`,
    `Written by: ${authorOf(earlier)}`,
    earlier.commit && `Commit ${commitLine(earlier.commit)}`,
  );

const placeOf = ({ path, line, last_line }: Why): string =>
  `${oneLine(path ?? '')}${line ? `:${line}` : ''}${last_line === line ? '' : `-${last_line}`}`;

function renderOrigin(answer: Why, origin: Origin): string {
  const { path, text, ideas, runs } = answer;
  const { commit, source_commit, tasks, idea_id, run_ids, authorship, earlier } = origin;
  const idea = ideas.find((one) => one.idea_id === idea_id);
  const isOpen = path !== null && (tasks.length > 1 || authorship === 'unknown');
  // A later run on a pull request keeps to the spec that an earlier one agreed.
  const shown = runs.filter(
    ({ run_id, state, objections }) => run_ids.includes(run_id) || (state !== 'failed' && objections.length > 0),
  );
  const story = node(
    [verdict(origin), origin.caveat].filter(Boolean).join(' '),
    commit && node(`Commit ${commitLine(commit)}`, source_commit && `Made from ${commitLine(source_commit)}`),
    earlier && earlierBranch(earlier),
    ...(isOpen ? [section('It may come from', tasks.map(taskBranch))] : tasks.map(taskBranch)),
    ...(authorship === 'observed' ? [] : shown.map(runBranch)),
    ...run_ids
      .filter((id) => !runs.some(({ run_id }) => run_id === id))
      .map((id) => `Run ${id}, whose files are not in this clone`),
    idea ? ideaBranch(idea) : idea_id && `Idea ${idea_id}, which is not in this checkout's ledger`,
  );
  return paragraphs(path !== null && `${placeOf(answer)}${text ? `  ${text}` : ''}`, tree(story)).trimEnd();
}

function authorOf(origin: Pick<Origin, 'authorship' | 'tasks' | 'commit' | 'source_commit'>): string {
  const { authorship, tasks, commit, source_commit } = origin;
  if (authorship === 'uncommitted') return 'not committed';
  if (authorship === 'unknown') return 'cannot tell';
  if (authorship !== 'produced') return `not e3d-pilot (${(source_commit ?? commit)?.author})`;
  return tasks.map((task) => (task.provider ? `${voice(task)}, ${task.task}` : task.task)).join(' or ') || 'e3d-pilot';
}

function renderFile(answer: Why): string {
  const { path, origins } = answer;
  const ideas = new Map(answer.ideas.map((idea) => [idea.idea_id, idea]));
  const goals = new Map(answer.runs.map(({ run_id, kind, label }) => [run_id, kind === 'autopilot' ? label : null]));
  const parts = origins.flatMap((origin) => origin.lines.map(([from, to]) => ({ origin, from, to })));
  const lines = (list: typeof parts): number => list.reduce((sum, { from, to }) => sum + to - from + 1, 0);
  const ours = parts.filter(({ origin }) => origin.authorship === 'produced');
  const rows = parts
    .sort((one, other) => one.from - other.from)
    .map(({ origin, from, to }) => {
      const idea = ideas.get(origin.idea_id ?? '');
      const goal = origin.run_ids.map((id) => goals.get(id)).find(Boolean);
      return [
        from === to ? String(from) : `${from}-${to}`,
        origin.commit ? shortSha(origin.commit.sha) : '',
        oneLine(authorOf(origin), 50),
        oneLine(idea ? `${idea.idea_id}: ${idea.title}` : (goal ?? origin.commit?.subject ?? ''), 70),
      ];
    });
  const name = oneLine(path ?? '');
  const open = parts.filter(({ origin }) => origin.authorship === 'unknown');
  const caveats = origins.flatMap(({ commit, caveat }) =>
    commit && caveat ? `${shortSha(commit.sha)}: ${caveat}` : [],
  );
  const example = ours[0] ?? open[0];
  return paragraphs(
    `e3d-pilot wrote ${lines(ours)} of the ${count(lines(parts), 'line')} of ${placeOf(answer)}.${open[0] ? ` The records cannot tell who wrote ${count(lines(open), 'line')}.` : ''}`,
    rows.length > 0 && table([['LINES', 'COMMIT', 'WRITTEN BY', 'FOR'], ...rows]),
    [...new Set(caveats)].map((caveat) => oneLine(caveat)).join('\n'),
    example &&
      `For a line's whole story: ${shellLine(['e3d-pilot', 'why', `${name.replace(/^-/, './-')}:${example.from}`])}`,
  ).trimEnd();
}

export function renderWhy(answer: Why): string {
  const [origin, ...others] = answer.origins;
  return origin && others.length === 0 ? renderOrigin(answer, origin) : renderFile(answer);
}
