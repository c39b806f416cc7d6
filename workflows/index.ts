export { autopilot } from './autopilot.ts';
export { batch, turn } from './batch.ts';
export { debate } from './debate.ts';
export { dedup } from './dedup.ts';
export { discovery } from './discovery.ts';
export * from './pipeline.ts';
export { sample } from './sample.ts';
export { scheduled } from './scheduled.ts';
export { taskGraph } from './task-graph.ts';
