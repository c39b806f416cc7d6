import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { execa } from 'execa';
import { extract } from 'tar';
import { PROJECT } from '../../scripts/scratch.ts';

const VERSION = '24.0.0';

/** GitHub's REST description. Its package unpacks to over 400 MB, so it is no dependency: the tests fetch this one file. */
export const GITHUB_REST = join(PROJECT, `node_modules/.cache/github/rest-${VERSION}.json`);

export async function fetchGithubRest() {
  if (existsSync(GITHUB_REST)) return;
  mkdirSync(dirname(GITHUB_REST), { recursive: true });
  const cwd = mkdtempSync(`${GITHUB_REST}-`);
  const { stdout: archive } = await execa('npm', ['pack', '--silent', `@octokit/openapi@${VERSION}`], { cwd });
  const wanted = 'package/generated/api.github.com.json';
  await extract({ file: join(cwd, archive), cwd }, [wanted]);
  renameSync(join(cwd, wanted), GITHUB_REST);
  rmSync(cwd, { recursive: true });
}
