import { copyFileSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { bundleWorkflowCode, DefaultLogger } from '@temporalio/worker';
import { type BuildOptions, build, type Metafile, type Plugin } from 'esbuild';
import { cacheOf, loadBundle } from '../src/cli/code-cache.ts';
import { buildWeb } from './build-web.ts';
import { inputsOf, licencesOf } from './licences.ts';

const { version } = JSON.parse(readFileSync('package.json', 'utf8'));
const commands = readdirSync('src/cli').flatMap((name) => /^(e3d-.*)\.ts$/.exec(name)?.[1] ?? []);
const common = {
  bundle: true,
  platform: 'node',
  target: 'node20',
  outdir: 'dist',
  minifyWhitespace: true,
  minifySyntax: true,
  legalComments: 'none',
  metafile: true,
  logLevel: 'warning',
} satisfies BuildOptions;

/** Leaves the commands' handlers and the MCP server in files of their own, so that `--help` parses none of them. */
const lazyHandlers: Plugin = {
  name: 'lazy-handlers',
  setup: (bundler) =>
    bundler.onResolve({ filter: /\/(handlers\/index|mcp\/main)\.ts$/ }, ({ kind, path }) =>
      kind === 'dynamic-import' ? { path: `./cached-${path.split('/').at(-2)}.cjs`, external: true } : undefined,
    ),
};

/** Large, and needed by few commands. Those load the worker's copy when they first use one. */
const LARGE = /^(ai|@ai-sdk\/.*|@aws-sdk\/.*|@pydantic\/.*|@temporalio\/(worker|activity)|undici|tar|plist)$/;
const borrowed = new Map<string, string>();

const borrowLibraries: Plugin = {
  name: 'borrow-libraries',
  setup(bundler) {
    bundler.onResolve({ filter: LARGE }, ({ path }) => ({ path, namespace: 'borrowed' }));
    bundler.onResolve({ filter: /./, namespace: 'borrowed' }, ({ path }) => ({ path, external: true }));
    bundler.onLoad({ filter: /./, namespace: 'borrowed' }, ({ path }) => {
      const file = `library-${path.replace('@', '').replace('/', '-')}`;
      borrowed.set(file, `lent:${path}`);
      return { contents: `module.exports = require('./${file}.js').library;` };
    });
  },
};

const lendLibraries: Plugin = {
  name: 'lend-libraries',
  setup(bundler) {
    bundler.onResolve({ filter: /^lent:/ }, ({ path }) => ({ path: path.slice('lent:'.length), namespace: 'lent' }));
    bundler.onLoad({ filter: /./, namespace: 'lent' }, ({ path }) => ({
      contents: `export * as library from '${path}';`,
      resolveDir: '.',
    }));
  },
};

/** Temporal's native module is the one thing that is installed and not bundled. Its webpack is only for this script. */
const temporalWorker: Plugin = {
  name: 'temporal-worker',
  setup(bundler) {
    bundler.onResolve({ filter: /^\.\/releases\/.*\.node$/ }, ({ path }) => ({
      path: `@temporalio/core-bridge/${path.slice(2)}`,
      external: true,
    }));
    bundler.onResolve({ filter: /^\.\/(workflow\/)?bundler\.js$/ }, ({ path }) => ({ path, external: true }));
  },
};

// Commands start many times faster from a bundle in CommonJS than from node_modules through the ES module loader.
const buildCommands = () =>
  build({
    ...common,
    entryPoints: {
      ...Object.fromEntries(commands.map((name) => [name, `src/cli/${name}.ts`])),
      'sent-command': 'src/cli/sent-command.ts',
      'cached-handlers': 'src/cli/cached-handlers.ts',
      handlers: 'src/cli/handlers/index.ts',
      'cached-mcp': 'src/cli/cached-mcp.ts',
      mcp: 'src/mcp/main.ts',
    },
    format: 'cjs',
    outExtension: { '.js': '.cjs' },
    supported: { 'dynamic-import': false },
    define: { 'import.meta.url': 'bundleUrl', VERSION: JSON.stringify(version) },
    banner: { js: '"use strict";const bundleUrl=require("node:url").pathToFileURL(__filename).href;' },
    plugins: [lazyHandlers, borrowLibraries],
  });

const buildWorker = () =>
  build({
    ...common,
    entryPoints: {
      worker: 'src/worker/main.ts',
      'stand-in': 'src/worker/stand-in.ts',
      launcher: 'src/system/launcher-main.ts',
      'aws-chain': 'src/providers/api/vendors/aws-chain-main.ts',
      // Temporal looks for these two beside its own code.
      'workflow-worker-thread': 'node_modules/@temporalio/worker/lib/workflow/workflow-worker-thread.js',
      'workflow-log-interceptor': 'node_modules/@temporalio/worker/lib/workflow-log-interceptor.js',
      ...Object.fromEntries(borrowed),
    },
    format: 'esm',
    splitting: true,
    mainFields: ['module', 'main'],
    define: { __dirname: 'import.meta.dirname', __filename: 'import.meta.filename' },
    banner: { js: 'import{createRequire as requireFrom}from"node:module";const require=requireFrom(import.meta.url);' },
    plugins: [lendLibraries, temporalWorker],
  });

/** A chunk that is made of a CommonJS module has no named exports, and esbuild does not say so. */
function refuseLazyCommonJs({ inputs }: Metafile): void {
  const faults = Object.entries(inputs).flatMap(([file, { imports }]) =>
    imports.flatMap(({ kind, path }) =>
      kind === 'dynamic-import' && inputs[path]?.format === 'cjs' ? `${file}: ${path}` : [],
    ),
  );
  // Vercel's gateway comes with `ai`, and is never called.
  const reachable = faults.filter((fault) => !fault.includes('/@vercel/'));
  if (reachable.length > 0) throw new Error(`Import these through an ES module:\n${reachable.join('\n')}`);
}

rmSync('dist', { recursive: true, force: true });
const [workflows, [forCommands, forWorker]] = await Promise.all([
  bundleWorkflowCode({
    workflowsPath: resolve('workflows/index.ts'),
    workflowInterceptorModules: [resolve('workflows/interceptors.ts')],
    logger: new DefaultLogger('WARN'),
    // The worker keeps several copies of this in memory, and needs only the line numbers.
    webpackConfigHook: (config) => ({ ...config, devtool: 'inline-nosources-source-map' }),
  }),
  buildCommands().then(async (built) => [built.metafile, (await buildWorker()).metafile] as const),
  build({ ...common, entryPoints: { 'pi-extension': 'src/pi/extension.ts' }, format: 'esm' }),
  buildWeb(),
]);
refuseLazyCommonJs(forWorker);
writeFileSync('dist/workflows.js', workflows.code);
// The source-map package reads this from beside its own code.
copyFileSync('node_modules/source-map/lib/mappings.wasm', 'dist/mappings.wasm');
writeFileSync('dist/licenses.txt', licencesOf([forCommands, forWorker].flatMap(inputsOf)));
const handlers = resolve('dist/handlers.cjs');
const { exports, script } = loadBundle<{ loadClient(): Promise<unknown> }>(handlers);
await exports.loadClient();
writeFileSync(cacheOf(handlers), script.createCachedData());
const mcp = loadBundle<{ loadAll(): Promise<unknown> }>(resolve('dist/mcp.cjs'));
await mcp.exports.loadAll();
writeFileSync(cacheOf(resolve('dist/mcp.cjs')), mcp.script.createCachedData());
writeFileSync('dist/build.json', JSON.stringify({ version, builtAt: Date.now() }));
