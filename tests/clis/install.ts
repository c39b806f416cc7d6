import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { PROJECT } from '../../scripts/scratch.ts';
import { optionalText, setting } from '../../src/core/setting.ts';
import { readIfPresent } from '../../src/system/files.ts';
import { obtainTool, runBriefly } from '../../src/system/programs.ts';

const PINNED = {
  '@anthropic-ai/claude-code': '2.1.358',
  '@earendil-works/pi-coding-agent': '1.11.0',
  '@google/gemini-cli': '0.72.0',
  '@openai/codex': '0.177.4',
  'opencode-ai': '1.19.5',
};
const CACHE = join(PROJECT, 'node_modules/.cache/clis');

/** pi needs a newer Node than we do. */
const newerNode = {
  name: 'node',
  setting: setting('E3D_TEST_NODE_BIN', optionalText, 'Node 22.19 or later.'),
  folder: 'node-22',
  condaPackage: 'nodejs=22',
  async suits(path, env) {
    const { stdout } = await runBriefly([path, '--version'], env);
    return stdout.localeCompare('v22.19', 'en', { numeric: true }) >= 0;
  },
};

export async function installOnce(folder, dependencies) {
  const manifest = JSON.stringify({ private: true, dependencies });
  if (readIfPresent(join(folder, 'installed')) === manifest) return;
  console.error(`Installing ${Object.keys(dependencies).join(', ')} into ${folder}. This happens once.`);
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, 'package.json'), manifest);
  await execa('npm', ['install', '--prefix', folder, '--no-audit', '--no-fund'], { cwd: folder });
  writeFileSync(join(folder, 'installed'), manifest);
}

export default async function setup(project) {
  await installOnce(CACHE, PINNED);
  const node = await obtainTool(newerNode, { ...process.env, E3D_PILOT_CACHE_DIR: CACHE }, console.error);
  project.provide('clis', { bin: join(CACHE, 'node_modules/.bin'), node });
}
