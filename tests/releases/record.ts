// Runs the suite, and keeps samples of what this version stores in tests/fixtures/releases.
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import { PROJECT } from '../../scripts/scratch.ts';
import { keepHistories } from './histories.ts';

const { version } = JSON.parse(readFileSync(join(PROJECT, 'package.json'), 'utf8'));
const RECORD_RELEASE = join(PROJECT, 'tests/fixtures/releases', version);
const RECORD_HISTORIES = mkdtempSync(join(tmpdir(), 'e3d-histories-'));

const env = { RECORD_RELEASE, RECORD_HISTORIES };
const { exitCode } = await execa('vitest', ['run', ...process.argv.slice(2)], {
  env,
  stdio: 'inherit',
  preferLocal: true,
  reject: false,
});
console.log(await keepHistories(RECORD_HISTORIES, join(RECORD_RELEASE, 'histories.json.gz')));
rmSync(RECORD_HISTORIES, { recursive: true });
process.exit(exitCode);
