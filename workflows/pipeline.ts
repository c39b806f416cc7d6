export { idea } from './idea.ts';
export { implement } from './implement.ts';
export { merge } from './merge.ts';
