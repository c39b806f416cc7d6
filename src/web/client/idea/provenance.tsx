import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { GraphEdge, GraphNode, NodeType, SortedGraph } from '../../../core/provenance/graph.ts';
import { count } from '../../../core/text.ts';
import { Table, When } from '../parts/bits.tsx';
import type { GraphProps } from '../parts/graph.tsx';
import { Graph } from '../parts/heavy.ts';
import { Loaded } from '../parts/page.tsx';
import { useData } from '../use-data.ts';
import { sentence, type Tone } from '../words.ts';

type Whole = Pick<SortedGraph, 'nodes' | 'edges'>;

const TONES: Partial<Record<NodeType, Tone>> = { idea: 'busy', target_commit: 'good', actor: 'waits' };
const NAMES: Record<string, string> = {
  target_commit: 'commit',
  proposed_by: 'proposed',
  proposed_by_model: 'proposed by',
  produced_commit: 'produced',
};

const nameOf = (name: string): string => NAMES[name] ?? name.replace('decided:', '').replaceAll('_', ' ');

/** One arrow for each pair of nodes. Calls outnumber all else, so unless they are asked for they are only counted. */
function picture({ nodes, edges }: Whole, withCalls: boolean): Pick<GraphProps, 'nodes' | 'edges'> {
  const calls = new Set(nodes.flatMap(({ type, node_id }) => (type === 'model_call' && !withCalls ? node_id : [])));
  const callers = new Map(edges.flatMap(({ from, to }) => (calls.has(to) ? [[to, from]] : [])));
  const arrows = new Map<string, { from: string; to: string; names: string[] }>();
  const landed = new Set(edges.flatMap(({ relation, to }) => (relation === 'landed_as' ? to : [])));
  for (const { from: start, to, relation } of edges) {
    // A task's commit hangs from its task alone.
    if (start === to || calls.has(to) || (landed.has(to) && relation !== 'landed_as')) continue;
    const from = callers.get(start) ?? start;
    const arrow = arrows.get(`${from} ${to}`) ?? { from, to, names: [] };
    arrow.names.push(callers.has(start) ? 'call' : nameOf(relation));
    arrows.set(`${from} ${to}`, arrow);
  }
  return {
    nodes: nodes.flatMap(({ node_id: id, type, label }: GraphNode) =>
      calls.has(id) ? [] : { id, title: label, caption: sentence(nameOf(type)), tone: TONES[type] ?? 'plain' },
    ),
    edges: [...arrows.values()].map(({ from, to, names }) => {
      const [last, others] = [names.at(-1) as string, new Set(names).size - 1];
      return { from, to, label: last === 'call' ? count(names.length, last) : `${last}${others ? ` +${others}` : ''}` };
    }),
  };
}

function Links({ nodes, edges }: Whole): VNode {
  const labels = new Map(nodes.map(({ node_id, label }) => [node_id, label]));
  return (
    <details class="earlier">
      <summary>All {edges.length} links, as a table</summary>
      <Table head={['From', 'Link', 'To', '>When']}>
        {edges.map(({ edge_id, from, relation, to, timestamp }: GraphEdge) => (
          <tr key={edge_id}>
            <td>{labels.get(from)}</td>
            <td class="quiet">{nameOf(relation)}</td>
            <td>{labels.get(to)}</td>
            <td class="number">
              <When at={timestamp} />
            </td>
          </tr>
        ))}
      </Table>
    </details>
  );
}

export function Provenance({ address }: { address: string }): VNode {
  const [withCalls, setWithCalls] = useState(false);
  return (
    <Loaded data={useData<Whole>(`${address}/graph`)}>
      {(whole) => (
        <>
          <label class="check">
            <input type="checkbox" checked={withCalls} onChange={() => setWithCalls(!withCalls)} /> Draw each model call
          </label>
          <Graph label="Who and what led to this idea's commits" {...picture(whole, withCalls)} />
          <Links {...whole} />
        </>
      )}
    </Loaded>
  );
}
