import { mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { generatedFiles } from '../scripts/reference.ts';
import { PROJECT } from '../scripts/scratch.ts';
import { read, useWorld } from './support/world.ts';

const world = useWorld();

test('the reference page and the config schema are up to date (npm run docs)', () => {
  for (const [path, text] of Object.entries(generatedFiles())) expect(read(PROJECT, path)).toBe(text);
});

test('the packed files, with only the declared dependencies beside them, run a debate and an implementation', async () => {
  const folder = world.fresh('install');
  mkdirSync(folder);
  const { stdout } = await execa('npm', ['pack', '--ignore-scripts', '--silent', '--pack-destination', folder], {
    cwd: PROJECT,
  });
  await execa('tar', ['-xzf', stdout.trim()], { cwd: folder });
  const { bin, dependencies } = JSON.parse(read(folder, 'package/package.json'));
  for (const name of Object.keys(dependencies)) {
    mkdirSync(join(folder, 'node_modules', name, '..'), { recursive: true });
    symlinkSync(join(PROJECT, 'node_modules', name), join(folder, 'node_modules', name));
  }
  const repo = world.repo();
  const run = async (command, ...args) =>
    (
      await execa(join(folder, 'package', bin[command]), args, {
        cwd: repo.path,
        env: world.env,
        extendEnv: false,
        stdin: 'ignore',
      })
    ).stdout;

  expect(await run('e3d-debate', 'Q?', '--providers', 'a,b')).toContain('FINAL ANSWER: Use SQLite.');
  expect(
    await run('e3d-pilot', 'ideas', 'approve', await run('e3d-pilot', 'ideas', 'propose', 'A change'), '--implement'),
  ).toContain('is implemented');
});
