import lazy from 'preact-iso/lazy';

// Each brings a library that most pages do without.
export const Diff = lazy(async () => (await import('./diff.tsx')).Diff);
export const Graph = lazy(async () => (await import('./graph.tsx')).Graph);
