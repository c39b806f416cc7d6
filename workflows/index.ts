export { autopilot } from './autopilot.ts';
export { debate } from './debate.ts';
export * from './pipeline.ts';
export { taskGraph } from './task-graph.ts';
