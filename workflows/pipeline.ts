export { idea } from './idea.ts';
export { implement } from './implement.ts';
