// Installs and builds whatever is missing or stale. Plain JavaScript, because it runs before any dependency exists.
import { spawnSync } from 'node:child_process';
import { readdirSync, statSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));

const modified = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;

function run(command, args) {
  // Standard output belongs to the command that follows, which may be printing JSON.
  const { status } = spawnSync(command, args, { stdio: ['ignore', 2, 2] });
  if (status !== 0) process.exit(status ?? 1);
}

const installed = modified('node_modules/tsx/package.json') > 0;
const outdated = modified('package-lock.json') > modified('node_modules/.package-lock.json') + 1000;
// Under `npm install`, this script is a step of an install that has not written its record yet.
if (!installed || (outdated && process.env.npm_lifecycle_event !== 'prepare')) {
  run('npm', ['ci', '--include=dev', '--ignore-scripts', '--no-audit', '--no-fund']);
}

const sources = ['src', 'workflows', 'activities', 'scripts'].flatMap((folder) =>
  readdirSync(folder, { recursive: true }).map((file) => `${folder}/${file}`),
);
const inputs = [...sources, 'package.json', 'package-lock.json'];
if (inputs.some((file) => modified(file) > modified('dist/build.json'))) {
  run(process.execPath, ['node_modules/tsx/dist/cli.mjs', 'scripts/build.ts']);
}
