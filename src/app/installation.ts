export { builtFile } from '../system/installation.ts';
