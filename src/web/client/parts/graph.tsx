import { type Edge, Graph as Layout, layout, type Point } from '@dagrejs/dagre';
import type { VNode } from 'preact';
import { useMemo } from 'preact/hooks';
import { oneLine } from '../../../core/text.ts';
import type { Tone } from '../words.ts';
import { Scroll } from './bits.tsx';

export interface GraphProps {
  label: string;
  nodes: { id: string; title: string; caption: string; tone: Tone }[];
  edges: { from: string; to: string; label?: string }[];
}

const [HEIGHT, PADDING, EVEN_WIDTH] = [46, 10, 164];
/** A larger graph is slow to lay out, and no help to the eye. */
const MOST_NODES = 250;

const clipped = (text: string): string => oneLine(text, 24);

/** From the right side of one node to the left side of the other, level at each point that the layout has kept free. */
function curve(graph: Layout, edge: Edge): string {
  const side = (name: string, sign: number): Point => {
    const { x, y, width } = graph.node(name);
    return { x: x + (sign * width) / 2, y };
  };
  const { points, text } = graph.edge(edge);
  const [start, end] = [side(edge.v, 1), side(edge.w, -1)];
  const between: Point[] = points.length > 3 || text ? points.slice(1, -1) : [];
  const path = [start, ...between, { ...end, x: end.x - 8 }];
  const bends = path.slice(1).map(({ x, y }, index) => {
    const from = path[index] as Point;
    return `C${(from.x + x) / 2} ${from.y} ${(from.x + x) / 2} ${y} ${x} ${y}`;
  });
  return `M${start.x} ${start.y}${bends.join('')}H${end.x}`;
}

function arrange({ nodes, edges }: GraphProps): Layout {
  const graph = new Layout().setGraph({ rankdir: 'LR', nodesep: 12, edgesep: 14, ranksep: 48, marginx: 2, marginy: 2 });
  const ruler = document.createElement('canvas').getContext('2d') as CanvasRenderingContext2D;
  ruler.font = '540 12.5px Inter';
  // Labels on the edges take room, so beside them a node is only as wide as it must be.
  const least = edges.some(({ label }) => label) ? 56 : EVEN_WIDTH;
  for (const { id, title } of nodes) {
    const width = Math.max(least, ruler.measureText(clipped(title)).width) + 2 * PADDING;
    // Prefixed, since the layout keeps nodes in plain objects.
    graph.setNode(`n${id}`, { width, height: HEIGHT });
  }
  for (const { from, to, label } of edges) {
    const size = label ? { width: label.length * 5, height: 14, labelpos: 'c' } : {};
    if (graph.hasNode(`n${from}`) && graph.hasNode(`n${to}`))
      graph.setEdge(`n${from}`, `n${to}`, { text: label, ...size });
  }
  layout(graph);
  return graph;
}

export function Graph(props: GraphProps): VNode {
  const { label, nodes, edges } = props;
  // A node that only changes its state stays where it is.
  const shape = JSON.stringify([nodes.map(({ id }) => id), edges]);
  const graph = useMemo(() => (nodes.length > MOST_NODES ? undefined : arrange(props)), [shape]);
  if (!graph) return <p class="quiet">With over {MOST_NODES} nodes the graph is not drawn. The table has them all.</p>;
  const { width = 0, height } = graph.graph();
  return (
    <Scroll label={label} class="graph">
      <svg
        viewBox={`0 0 ${width} ${height}`}
        style={{ maxWidth: `${width}px`, minWidth: `${width * 0.8}px` }}
        role="img"
      >
        <title>{label}</title>
        <marker id="arrow" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="7" markerHeight="7" orient="auto">
          <path d="M0 0 8 4 0 8z" />
        </marker>
        {graph.edges().map((edge) => (
          <path key={`${edge.v} ${edge.w}`} class="edge" d={curve(graph, edge)} marker-end="url(#arrow)" />
        ))}
        {graph.edges().map((edge) => {
          const { text, x, y } = graph.edge(edge);
          return (
            text && (
              <text key={`${edge.v} ${edge.w}`} class="edge-label" x={x} y={y + 4}>
                {text}
              </text>
            )
          );
        })}
        {nodes.map(({ id, title, caption, tone }) => {
          const { x, y, width } = graph.node(`n${id}`);
          return (
            <g
              key={id}
              class={`node ${tone}`}
              data-node={id}
              transform={`translate(${x - width / 2} ${y - HEIGHT / 2})`}
            >
              <title>{title}</title>
              <rect width={width} height={HEIGHT} rx="6" />
              <text x={PADDING} y="19">
                {clipped(title)}
              </text>
              <text x={PADDING} y="36" class="caption">
                {oneLine(caption, 28)}
              </text>
            </g>
          );
        })}
      </svg>
    </Scroll>
  );
}
