import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { bundleWorkflowCode, DefaultLogger } from '@temporalio/worker';
import { type BuildOptions, build, type Plugin } from 'esbuild';
import { cacheOf, loadBundle } from '../src/cli/code-cache.ts';
import { buildWeb } from './build-web.ts';

const { version } = JSON.parse(readFileSync('package.json', 'utf8'));
const commands = readdirSync('src/cli').flatMap((name) => /^(e3d-.*)\.ts$/.exec(name)?.[1] ?? []);
const common: BuildOptions = { bundle: true, platform: 'node', target: 'node20', outdir: 'dist', logLevel: 'warning' };

/** Leaves the commands' handlers in a file of their own, so that `--help` parses none of them. */
const lazyHandlers: Plugin = {
  name: 'lazy-handlers',
  setup: (bundler) =>
    bundler.onResolve({ filter: /\/handlers\/index\.ts$/ }, ({ kind }) =>
      kind === 'dynamic-import' ? { path: './cached-handlers.cjs', external: true } : undefined,
    ),
};

rmSync('dist', { recursive: true, force: true });
const [workflows] = await Promise.all([
  bundleWorkflowCode({
    workflowsPath: resolve('workflows/index.ts'),
    workflowInterceptorModules: [resolve('workflows/interceptors.ts')],
    logger: new DefaultLogger('WARN'),
  }),
  // Commands start many times faster from a bundle in CommonJS than from node_modules through the ES module loader.
  build({
    ...common,
    entryPoints: {
      ...Object.fromEntries(commands.map((name) => [name, `src/cli/${name}.ts`])),
      'sent-command': 'src/cli/sent-command.ts',
      'cached-handlers': 'src/cli/cached-handlers.ts',
      handlers: 'src/cli/handlers/index.ts',
    },
    format: 'cjs',
    outExtension: { '.js': '.cjs' },
    supported: { 'dynamic-import': false },
    minifyWhitespace: true,
    minifySyntax: true,
    external: [
      'ai',
      '@ai-sdk/*',
      '@aws-sdk/*',
      'undici',
      '@pydantic/genai-prices',
      'tar',
      'plist',
      'hono',
      '@hono/node-server',
      '@temporalio/worker',
      '@temporalio/activity',
    ],
    define: { 'import.meta.url': 'bundleUrl', VERSION: JSON.stringify(version) },
    banner: { js: '"use strict";const bundleUrl=require("node:url").pathToFileURL(__filename).href;' },
    plugins: [lazyHandlers],
  }),
  build({
    ...common,
    entryPoints: {
      worker: 'src/worker/main.ts',
      launcher: 'src/system/launcher-main.ts',
      'pi-extension': 'src/pi/extension.ts',
    },
    format: 'esm',
    packages: 'external',
    splitting: true,
  }),
  buildWeb(),
]);
writeFileSync('dist/workflows.js', workflows.code);
const handlers = resolve('dist/handlers.cjs');
const { exports, script } = loadBundle<{ loadClient(): Promise<unknown> }>(handlers);
await exports.loadClient();
writeFileSync(cacheOf(handlers), script.createCachedData());
writeFileSync('dist/build.json', JSON.stringify({ version, builtAt: Date.now() }));
