import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { build, type Metafile } from 'esbuild';

const SOURCE = 'src/web/client';
const OUT = 'dist/web';

/** The licence of every package that has a part in the bundle, and of any that one of those has bundled. */
function licences({ outputs }: Metafile): string {
  const inputs = Object.values(outputs).flatMap((output) => Object.keys(output.inputs));
  const folders = new Set(inputs.flatMap((path) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? []));
  if (folders.has('node_modules/@dagrejs/dagre')) folders.add('node_modules/@dagrejs/graphlib');
  const texts = [...folders].sort().map((folder) => {
    const { name, version } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
    const file = readdirSync(folder).find((file) => /^licen[cs]e/i.test(file));
    if (!file) throw new Error(`${name} has no licence file to ship with the dashboard.`);
    return `${name} ${version}\n\n${readFileSync(join(folder, file), 'utf8').trim()}\n`;
  });
  return texts.join(`\n${'-'.repeat(80)}\n\n`);
}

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
  writeFileSync(join(OUT, 'licenses.txt'), licences(metafile));
}
