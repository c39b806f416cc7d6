import { fileURLToPath } from 'node:url';
import { loadBundle } from './code-cache.ts';
import type * as Handlers from './handlers/index.ts';

const bundle = fileURLToPath(new URL('handlers.cjs', import.meta.url));

/** The build puts this in place of each lazy import of the handlers. */
export const { run } = loadBundle<typeof Handlers>(bundle).exports;
