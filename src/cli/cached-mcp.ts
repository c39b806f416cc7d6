import { fileURLToPath } from 'node:url';
import type * as Server from '../mcp/main.ts';
import { loadBundle } from './code-cache.ts';

/** The build puts this in place of the lazy import of the MCP server. */
export const { main } = loadBundle<typeof Server>(fileURLToPath(new URL('mcp.cjs', import.meta.url))).exports;
