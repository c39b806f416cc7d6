import { oneLine } from '../text.ts';
import type { GraphEdge, GraphNode, NodeType, SortedGraph } from './graph.ts';

/** The name that a file in each format gets, unless the user gives one. */
export const GRAPH_FILES = {
  jsonl: 'provenance.jsonl',
  mermaid: 'provenance.mmd',
  dot: 'provenance.dot',
  'prov-json': 'provenance.prov.json',
} as const;

export type GraphFormat = keyof typeof GRAPH_FILES;

const caption = ({ type, label }: GraphNode): string => `${type.replace('target_', '')}: ${oneLine(String(label), 60)}`;

/** Drawings name nodes by number, so that no text of a ledger is ever read as their syntax. */
function numbering(nodes: GraphNode[]): (id: string) => string {
  const numbers = new Map(nodes.map(({ node_id }, index) => [node_id, index]));
  return (id) => `n${numbers.get(id)}`;
}

function* jsonl({ nodes, edges }: SortedGraph): Generator<string> {
  for (const items of [nodes, edges]) for (const item of items) yield JSON.stringify(item);
}

function* mermaid({ nodes, edges }: SortedGraph): Generator<string> {
  const name = numbering(nodes);
  // Mermaid reads HTML, Markdown, directives and "direction LR" even inside quotes.
  const quoted = (text: string): string =>
    `"${text.replace(/[^\p{L}\p{M}\p{N} .,-]|(?<=direction) /gu, (mark) => `#${mark.codePointAt(0)};`)}"`;
  yield 'flowchart LR';
  for (const node of nodes) yield `  ${name(node.node_id)}[${quoted(caption(node))}]`;
  for (const { from, to, relation } of edges)
    yield `  ${name(from)} ${relation === 'observed_commit' ? '-.->' : '-->'}|${quoted(relation)}| ${name(to)}`;
}

function* dot({ nodes, edges }: SortedGraph): Generator<string> {
  const name = numbering(nodes);
  const quoted = (text: string): string => `"${text.replace(/["\\]/g, '\\$&').replaceAll('&', '&amp;')}"`;
  yield 'digraph provenance {\n  rankdir=LR;\n  node [shape=box];';
  for (const node of nodes) yield `  ${name(node.node_id)} [label=${quoted(caption(node))}];`;
  for (const { from, to, relation } of edges)
    yield `  ${name(from)} -> ${name(to)} [label=${quoted(relation)}${relation === 'observed_commit' ? ', style=dashed' : ''}];`;
  yield '}';
}

const PROV_CLASSES: Record<NodeType, 'entity' | 'activity' | 'agent'> = {
  idea: 'entity',
  repo: 'entity',
  target_commit: 'entity',
  spec: 'entity',
  actor: 'agent',
  model: 'agent',
  run: 'activity',
  debate: 'activity',
  task: 'activity',
  model_call: 'activity',
};

type ProvRelation = [name: string, from: string, to: string];

const INFLUENCES: ProvRelation = ['wasInfluencedBy', 'influencer', 'influencee'];
const IS_INFLUENCED: ProvRelation = ['wasInfluencedBy', 'influencee', 'influencer'];
const PROV_RELATIONS: Record<string, ProvRelation> = {
  proposed_by: ['wasAttributedTo', 'agent', 'entity'],
  proposed_by_model: ['wasAttributedTo', 'entity', 'agent'],
  proposed_in: ['wasGeneratedBy', 'entity', 'activity'],
  debated_in: IS_INFLUENCED,
  observed_commit: IS_INFLUENCED,
  produced_commit: ['wasDerivedFrom', 'usedEntity', 'generatedEntity'],
  implemented_by: ['used', 'entity', 'activity'],
  failed: ['used', 'entity', 'activity'],
  reported_outcome: ['used', 'entity', 'activity'],
  specified_by: ['used', 'activity', 'entity'],
  has_task: ['wasInformedBy', 'informant', 'informed'],
  called: ['wasInformedBy', 'informant', 'informed'],
  landed_as: ['wasGeneratedBy', 'activity', 'entity'],
  answered_by: ['wasAssociatedWith', 'activity', 'agent'],
  put_to: ['wasAssociatedWith', 'activity', 'agent'],
};

function* provJson({ nodes, edges }: SortedGraph): Generator<string> {
  const hex = (byte: number): string => `%${byte.toString(16).toUpperCase().padStart(2, '0')}`;
  const escaped = (text: string): string => Array.from(new TextEncoder().encode(text), hex).join('');
  const name = (id: string): string => `e3d:${id.replace(':', '/').replace(/[^\w/@-]+/g, escaped)}`;
  const sections = new Map<string, string[]>();
  const add = (section: string, id: string, attributes: object): void => {
    const member = `${JSON.stringify(id)}:${JSON.stringify(attributes)}`;
    if (!sections.get(section)?.push(member)) sections.set(section, [member]);
  };
  for (const { node_id, type, label } of nodes)
    add(PROV_CLASSES[type], name(node_id), { 'prov:label': label, 'e3d:type': type });

  /** PROV has no edge from a thing to itself, so what happened to an idea becomes an activity that used it. */
  const targetOf = ({ from, to, event_id, relation, timestamp }: GraphEdge): string => {
    if (from !== to) return name(to);
    add('activity', name(`event:${event_id}`), { 'prov:label': relation, 'prov:endTime': timestamp });
    return name(`event:${event_id}`);
  };
  for (const [index, edge] of edges.entries()) {
    const [section, from, to] = PROV_RELATIONS[edge.relation] ?? INFLUENCES;
    add(section, `_:e${index}`, {
      [`prov:${from}`]: name(edge.from),
      [`prov:${to}`]: targetOf(edge),
      'e3d:relation': edge.relation,
      'e3d:time': edge.timestamp,
      'e3d:source': edge.source,
    });
  }
  yield '{"prefix":{"e3d":"urn:e3d-pilot:"}';
  for (const [section, members] of sections) {
    yield `,"${section}":{`;
    for (const [index, member] of members.entries()) yield index < members.length - 1 ? `${member},` : member;
    yield '}';
  }
  yield '}';
}

/** Each writes a graph line by line. */
export const GRAPH_WRITERS: Record<GraphFormat, (graph: SortedGraph) => Generator<string>> = {
  jsonl,
  mermaid,
  dot,
  'prov-json': provJson,
};
