export { autopilot } from './autopilot.ts';
export { debate } from './debate.ts';
export { idea } from './idea.ts';
export { implement } from './implement.ts';
export { taskGraph } from './task-graph.ts';
