import { shortSha } from '../ideas/pull.ts';
import type { LedgerEvent } from '../ideas/types.ts';
import { parseSpec } from '../spec.ts';
import { oneLine } from '../text.ts';
import { commitsOf, folderName, type IdeaEvents } from './commits.ts';
import { order } from './order.ts';
import { groupBy, objectionsOf, type Run } from './run.ts';
import { debateIn, isFailure, isOutcome, proposingModel, relationOf } from './trace.ts';

export type NodeType =
  'idea' | 'actor' | 'model' | 'repo' | 'target_commit' | 'run' | 'debate' | 'spec' | 'task' | 'model_call';

export interface GraphNode {
  kind: 'node';
  node_id: string;
  type: NodeType;
  label: string;
  external_id: string;
  first_seen: string;
  last_seen: string;
}

export interface GraphEdge {
  kind: 'edge';
  edge_id: string;
  from: string;
  to: string;
  relation: string;
  /** Null for an edge that comes from a run's files. */
  event_id: string | null;
  timestamp: string;
  source: string;
  confidence: 'observed';
  data: unknown;
}

/** Where a run's files are, and what ties it to the rest. */
export interface RunPlace {
  /** Its folder. */
  source: string;
  /** As in a commit's id: `.`, or a name in a fleet. */
  repo: string;
  ideas: { id: string; relation: 'implemented_by' | 'proposed_in' }[];
  /** For a run that has no history to date it. */
  at: string;
}

type Ends = [from: GraphNode, to: GraphNode];

/** Collects nodes and edges from any number of ledgers and runs. */
export class Graph {
  readonly #nodes = new Map<string, GraphNode>();
  readonly #edges: GraphEdge[] = [];
  #events = 0;

  constructor(private readonly sha256: (text: string) => string) {}

  #node(type: NodeType, external_id: string, label = external_id): GraphNode {
    const node_id = `${type}:${external_id}`;
    let node = this.#nodes.get(node_id);
    if (!node) {
      node = { kind: 'node', node_id, type, label, external_id, first_seen: '', last_seen: '' };
      this.#nodes.set(node_id, node);
    }
    return node;
  }

  #commit = (repo: string, sha: string): GraphNode =>
    this.#node('target_commit', `${repo}@${sha}`, repo === '.' ? shortSha(sha) : `${repo}@${shortSha(sha)}`);

  #edge(
    ends: Ends,
    relation: string,
    { edge_id, event_id, timestamp, source }: Pick<GraphEdge, 'edge_id' | 'event_id' | 'timestamp' | 'source'>,
    data: unknown = null,
  ): void {
    for (const node of ends) {
      if (!node.first_seen || timestamp < node.first_seen) node.first_seen = timestamp;
      if (timestamp > node.last_seen) node.last_seen = timestamp;
    }
    const [{ node_id: from }, { node_id: to }] = ends;
    const confidence = 'observed';
    this.#edges.push({ kind: 'edge', edge_id, from, to, relation, event_id, timestamp, source, confidence, data });
  }

  addIdea({ idea, events }: IdeaEvents, ledgerPath: string): void {
    const self = this.#node('idea', idea.idea_id, idea.title ?? idea.idea_id);
    const link = ({ event_id, timestamp }: LedgerEvent, ends: Ends, relation: string, data?: unknown, suffix = '') => {
      const [edge_id, source] = [`edge:${event_id}:${relation}${suffix}`, `${ledgerPath}#${event_id}`];
      this.#edge(ends, relation, { edge_id, event_id, timestamp, source }, data);
    };
    this.#events += events.length;
    for (const event of events) {
      const [relation, model, debate] = [relationOf(event), proposingModel(event), debateIn(event)];
      if (relation) link(event, [this.#node('actor', event.actor), self], relation, event.evidence_ref);
      if (model) link(event, [self, this.#node('model', model)], 'proposed_by_model');
      if (isFailure(event)) link(event, [self, self], 'failed', event.outcome);
      if (isOutcome(event)) link(event, [self, self], 'reported_outcome', event.outcome);
      if (debate) {
        const { final_answer, consensus, dissent } = debate;
        const node = this.#node('debate', event.event_id, oneLine(final_answer, 100));
        link(event, [self, node], 'debated_in', { consensus, dissent });
      }
    }
    for (const [index, path] of (idea.workspace_kind === 'fleet' ? (idea.repos ?? []) : []).entries()) {
      const repo = this.#node('repo', folderName(path));
      link(events[0] as LedgerEvent, [self, repo], 'proposes_repo', null, `:${index}:${repo.node_id}`);
    }
    for (const { repo, commit, pr, relation, event } of commitsOf({ idea, events })) {
      const node = this.#commit(repo, commit);
      link(event, [self, node], relation, { repo, commit, pr }, `:${node.node_id}`);
    }
  }

  /** Add a run after its ideas. */
  addRun(run: Run, { source, repo, ideas, at }: RunPlace): void {
    const name = repo === '.' ? run.run_id : `${repo}/${run.run_id}`;
    const link = (ends: Ends, relation: string, data?: unknown, time = run.started_at ?? at, suffix = ''): void => {
      const edge_id = `edge:${name}:${relation}:${ends[0].node_id}:${ends[1].node_id}${suffix}`;
      this.#edge(ends, relation, { edge_id, event_id: null, timestamp: `${time.slice(0, 19)}Z`, source }, data);
    };
    const self = run.debate
      ? this.#node('debate', run.debate.event_id ?? name, run.label ?? name)
      : this.#node('run', name);
    for (const { id, relation } of ideas) link([this.#node('idea', id), self], relation, { state: run.state });

    const spec = run.spec && this.#node('spec', this.sha256(run.spec), parseSpec(run.spec).title || 'Spec');
    if (spec) link([self, spec], 'specified_by');
    for (const [index, turn] of run.negotiation.entries()) {
      const data = { round: turn.round, changed: turn.changed, objections: objectionsOf(turn) };
      if (data.objections.length === 0) continue;
      const ends: Ends = [this.#node('model', turn.provider), spec || self];
      link(ends, 'objected_to', data, turn.recorded_at || undefined, `:${index}`);
    }

    const tasks = new Map<string | null, GraphNode>();
    for (const { task, title, commit, status, provider, model } of run.tasks) {
      const node = this.#node('task', `${name}/${task}`, title ? `${task}: ${title}` : task);
      tasks.set(task, node);
      link([self, node], 'has_task', { status, provider, model });
      if (commit) link([node, this.#commit(repo, commit)], 'landed_as');
    }
    for (const { id, type, at: time, ...call } of run.calls) {
      const node = this.#node('model_call', id, call.call);
      link([tasks.get(call.task) ?? self, node], 'called', call, time);
      const model = this.#node('model', call.model ? `${call.provider}:${call.model}` : call.provider);
      link([node, model], call.outcome === 'answered' ? 'answered_by' : 'put_to', null, time);
    }
  }

  /** In an order that depends only on what was added. */
  sorted(): SortedGraph {
    const nodes = [...this.#nodes.values()];
    nodes.sort((one, other) => order(one.type, other.type) || order(one.node_id, other.node_id));
    const edges = this.#edges.sort(
      (one, other) =>
        order(one.timestamp, other.timestamp) ||
        order(one.event_id ?? '', other.event_id ?? '') ||
        order(one.edge_id, other.edge_id),
    );
    return { nodes, edges, events: this.#events };
  }
}

export interface SortedGraph {
  nodes: GraphNode[];
  edges: GraphEdge[];
  /** How many ledger events it was made from. */
  events: number;
}

function counts<Item>(items: Item[], keyOf: (item: Item) => string): Record<string, number> {
  const groups = [...groupBy(items, keyOf)].sort(([one], [other]) => order(one, other));
  return Object.fromEntries(groups.map(([key, group]) => [key, group.length]));
}

export function manifestOf({ nodes, edges, events }: SortedGraph, bytes: number) {
  const degrees = new Map<string, number>();
  for (const { from, to } of edges) for (const id of [from, to]) degrees.set(id, (degrees.get(id) ?? 0) + 1);
  const ranked = nodes.map(({ node_id }) => ({ node_id, degree: degrees.get(node_id) ?? 0 }));
  return {
    nodes: nodes.length,
    edges: edges.length,
    nodes_by_type: counts(nodes, ({ type }) => type),
    edges_by_relation: counts(edges, ({ relation }) => relation),
    orphan_nodes: ranked.filter(({ degree }) => degree === 0).length,
    max_degree: ranked.reduce((most, node) => (node.degree > (most?.degree ?? 0) ? node : most), ranked[0]) ?? null,
    graph_size_bytes: bytes,
    source_events_count: events,
    graph_events_ratio: events === 0 ? 0 : Number(((nodes.length + edges.length) / events).toFixed(3)),
  };
}
