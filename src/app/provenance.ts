import { statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { rootMessage, UserError } from '../core/errors.ts';
import { type IdeaEvents, runsNamedBy } from '../core/provenance/commits.ts';
import { GRAPH_FILES, GRAPH_WRITERS, type GraphFormat } from '../core/provenance/formats.ts';
import { manifestOf, type SortedGraph } from '../core/provenance/graph.ts';
import { ofType, type Spent, spentIn } from '../core/provenance/history.ts';
import { order } from '../core/provenance/order.ts';
import { QUERIES, type QueryName, type QueryRow } from '../core/provenance/queries.ts';
import type { Run } from '../core/provenance/run.ts';
import { ledgerTrace } from '../core/provenance/trace.ts';
import { parseSpec } from '../core/spec.ts';
import { type LedgerKind, writeGitFiles } from '../ledger/layout.ts';
import { graphOf, writeLines } from '../provenance/export.ts';
import { Runs } from '../provenance/runs.ts';
import { sha256 } from '../system/digest.ts';
import { writeWhole } from '../system/files.ts';
import { homePath } from '../system/home.ts';
import type { Context } from './context.ts';
import { requireFreeToWrite } from './export-target.ts';
import { findIdea, gitAt, ledgerFor, oneOf, type RepoOption } from './repository.ts';

export const runsIn = ({ env }: Context, root: string, kind?: LedgerKind): Runs => new Runs(root, homePath(env), kind);

/** Null when none of the runs has its history here. */
export function spentOn(runs: Run[]): Spent | null {
  const known = runs.flatMap(({ usage }) => usage ?? []);
  return known.length > 0 ? spentIn(known) : null;
}

/** The idea's runs whose cost is not in `spentOn`, as when they were made in another clone. */
export const uncostedRuns = ({ events }: IdeaEvents, runs: Run[]): string[] =>
  [...runsNamedBy(events).keys()].filter((id) => !runs.some(({ run_id, usage }) => run_id === id && usage));

const formatNamed = (name = 'jsonl'): GraphFormat =>
  oneOf('--format', name === 'prov' ? 'prov-json' : name, Object.keys(GRAPH_FILES) as GraphFormat[]);

type IdeaOption = RepoOption & { id: string };

async function gather(context: Context, options: IdeaOption) {
  const ledger = await ledgerFor(context, options);
  const history = await findIdea(context, ledger, options.id);
  const store = runsIn(context, ledger.repo, ledger.kind);
  const source = history.idea.source_run_id ? store.read(history.idea.source_run_id) : undefined;
  return { history, store, source, runs: await store.ofIdea(history, gitAt(context, ledger)) };
}

const runView = ({ spec, ...run }: Run) => ({
  ...run,
  spec: spec === null ? null : { title: parseSpec(spec).title, sha256: sha256(spec) },
});

/** All that is recorded about one idea. It needs no engine. */
export async function traceIdea(context: Context, options: IdeaOption) {
  const { history, store, source, runs } = await gather(context, options);
  return {
    ...ledgerTrace(history),
    signals: ofType(store.ideaEntries(history.idea.idea_id), 'signal'),
    /** Its cost is shared with the other ideas that it proposed, and is not part of `usage`. */
    source_run: source ? runView(source) : null,
    runs: runs.map(runView),
    usage: spentOn(runs),
    uncosted_runs: uncostedRuns(history, runs),
  };
}

export type Trace = Awaited<ReturnType<typeof traceIdea>>;

/** One idea's part of the graph. */
export async function ideaGraph(context: Context, options: IdeaOption): Promise<SortedGraph> {
  const { history, store, source, runs } = await gather(context, options);
  const others = runs.filter(({ run_id }) => run_id !== source?.run_id);
  return graphOf(store, [history], source ? [source, ...others] : runs);
}

export async function drawIdea(context: Context, options: IdeaOption & { format: string }): Promise<string> {
  const write = GRAPH_WRITERS[formatNamed(options.format)];
  return [...write(await ideaGraph(context, options))].join('\n');
}

/** Writes the graph of every idea and run, and its manifest beside it. */
export async function exportGraph(context: Context, options: RepoOption & { out?: string; format?: string }) {
  const format = formatNamed(options.format);
  const ledger = await ledgerFor(context, options);
  const path = options.out ? resolve(context.cwd, options.out) : join(ledger.folder, GRAPH_FILES[format]);
  const manifest_path = `${format === 'jsonl' ? path.replace(/\.jsonl$/, '') : path}.manifest.json`;
  try {
    if (options.out) requireFreeToWrite(context, '--out', [path, manifest_path], options.fleet);
    if (statSync(path, { throwIfNoEntry: false })?.isFile() === false)
      throw new UserError(`${path} is not a plain file. Give --out the path of a file to write.`);
    const graph = graphOf(runsIn(context, ledger.repo, ledger.kind), ledger.histories());
    if (!options.out) writeGitFiles(ledger.repo, ledger.kind);
    const manifest = manifestOf(graph, writeLines(path, GRAPH_WRITERS[format](graph)));
    writeWhole(manifest_path, `${JSON.stringify(manifest, null, 2)}\n`);
    return { path, manifest_path, ...manifest };
  } catch (error) {
    if (!(error instanceof Error && 'syscall' in error)) throw error;
    throw new UserError(`Cannot export to ${path} (${rootMessage(error)}). Give --out a path that you can write.`);
  }
}

export type QueryAnswer = { [Name in QueryName]: { name: Name; rows: QueryRow<Name>[] } }[QueryName];

export async function queryIdeas(context: Context, options: RepoOption & { name: string }): Promise<QueryAnswer> {
  const name = oneOf('query', options.name, Object.keys(QUERIES) as QueryName[]);
  const ledger = await ledgerFor(context, options);
  const rows = Array.from(ledger.histories(), (history) => QUERIES[name](history) ?? []).flat();
  return { name, rows: rows.sort((one, other) => order(one.idea_id, other.idea_id)) } as QueryAnswer;
}
