import { closeSync, openSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { folderName, type IdeaEvents, runsNamedBy } from '../core/provenance/commits.ts';
import { Graph, type RunPlace, type SortedGraph } from '../core/provenance/graph.ts';
import type { Run } from '../core/provenance/run.ts';
import { runFolder, stateFolder } from '../ledger/layout.ts';
import { sha256 } from '../system/digest.ts';
import { ensureFolder } from '../system/files.ts';
import type { Runs } from './runs.ts';

/** The graph of a ledger's ideas, with all their runs and the store's own, or with just the runs given. */
export function graphOf(store: Runs, histories: Iterable<IdeaEvents>, only?: Run[]): SortedGraph {
  const graph = new Graph(sha256);
  const places = new Map<string, Pick<RunPlace, 'ideas' | 'at'> & { keeper: Runs }>();
  for (const { idea, events } of histories) {
    graph.addIdea({ idea, events }, join(stateFolder('', store.kind), 'events.jsonl'));
    const tie = (run: string, keeper: Runs, relation: RunPlace['ideas'][number]['relation']): void => {
      const place = places.get(run) ?? { ideas: [], at: idea.created_at, keeper };
      place.ideas.push({ id: idea.idea_id, relation });
      places.set(run, place);
    };
    if (idea.source_run_id) tie(idea.source_run_id, store, 'proposed_in');
    for (const [run, repo] of runsNamedBy(events)) tie(run, store.in(repo), 'implemented_by');
  }
  const add = (run: Run | undefined): void => {
    if (!run) return;
    const { ideas = [], at = run.started_at, keeper = store } = places.get(run.run_id) ?? {};
    if (!at || ideas.length + run.calls.length + run.tasks.length === 0) return;
    const [repo, root] = keeper === store ? ['.', ''] : [folderName(keeper.repo), keeper.repo];
    graph.addRun(run, { source: runFolder(root, run.run_id, keeper.kind), repo, ideas, at });
  };
  if (only) only.forEach(add);
  else for (const id of new Set([...store.ids(), ...places.keys()])) add((places.get(id)?.keeper ?? store).read(id));
  return graph.sorted();
}

const CHUNK_CHARS = 2 ** 20;

/** Writes the file whole or not at all, without holding its text. Returns its size in bytes. */
export function writeLines(path: string, lines: Iterable<string>): number {
  const draft = `${path}.${process.pid}.tmp`;
  ensureFolder(dirname(path));
  const file = openSync(draft, 'w');
  let [chunk, bytes] = ['', 0];
  const flush = (): void => {
    writeFileSync(file, chunk);
    [chunk, bytes] = ['', bytes + Buffer.byteLength(chunk)];
  };
  try {
    for (const line of lines) {
      chunk += `${line}\n`;
      if (chunk.length >= CHUNK_CHARS) flush();
    }
    flush();
    renameSync(draft, path);
    return bytes;
  } finally {
    closeSync(file);
    rmSync(draft, { force: true });
  }
}
