import { readFileSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { build } from 'esbuild';
import { inputsOf, licencesOf } from './licences.ts';

const SOURCE = 'src/web/client';
const OUT = 'dist/web';

/** Builds the dashboard's pages. What a page imports dynamically is a file of its own, fetched when it is needed. */
export async function buildWeb(): Promise<void> {
  const entries = ['main.tsx', 'styles/index.css', 'icon.svg'];
  const { metafile } = await build({
    entryPoints: entries.map((entry) => join(SOURCE, entry)),
    outdir: OUT,
    entryNames: '[name]-[hash]',
    publicPath: '/assets',
    loader: { '.woff2': 'file', '.svg': 'copy' },
    bundle: true,
    splitting: true,
    format: 'esm',
    target: 'es2022',
    minify: true,
    legalComments: 'none',
    metafile: true,
    logLevel: 'warning',
  });
  const built = (entry: string): string => {
    const found = Object.entries(metafile.outputs).find(([, { inputs }]) => join(SOURCE, entry) in inputs);
    return `"/assets/${basename(found?.[0] as string)}"`;
  };
  const page = readFileSync(join(SOURCE, 'index.html'), 'utf8');
  writeFileSync(
    join(OUT, 'index.html'),
    entries.reduce((text, entry) => text.replace(`"./${entry}"`, built(entry)), page),
  );
  // dagre comes with graphlib already bundled in it.
  writeFileSync(join(OUT, 'licenses.txt'), licencesOf([...inputsOf(metafile), 'node_modules/@dagrejs/graphlib']));
}
