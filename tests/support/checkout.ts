import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { execaSync } from 'execa';
import { afterAll } from 'vitest';
import { makeRepository, makeScratch } from '../../scripts/scratch.ts';
import { openForge } from '../../src/forge/open.ts';
import { openRepository } from '../../src/git/repository.ts';
import { write } from './world.ts';

export const BRANCH = 'e3d-pilot/run-1';
export const AUDIT = '.e3d-pilot/runs/run-1/spec-final.md';
export const LINES = 'one\ntwo\nthree\nfour\nfive\nsix\n';
export const publication = (commit, more = {}) => ({
  ...{ branch: BRANCH, base: 'main', commit, title: 'A change', body: 'Why.', draft: true, labels: [] },
  ...more,
});
export const squash = (headSha) => ({ headSha, title: 'A change', message: 'Because.' });
export const CHANGED = LINES.replace('two', 'TWO');

/** Repositories for tests that call a forge directly, with no engine. */
export function useCheckouts() {
  const scratch = makeScratch('forge', {});
  afterAll(() => rmSync(scratch.dir, { recursive: true, force: true, maxRetries: 5 }));

  let serial = 0;
  const fresh = (name) => join(scratch.dir, `${name}-${++serial}`);

  /** A folder with one script in it, as a PATH. */
  const pathWith = (name, script) =>
    `${join(write(join(fresh('bin'), name), `#!/bin/sh\n${script}\n`, 0o755), '..')}:${scratch.bin}`;

  function checkout(files = {}) {
    const path = makeRepository(scratch, fresh('repo'), { 'app.txt': LINES, ...files });
    const run = (args, env = {}, input = '') =>
      execaSync('git', args, { cwd: path, env: { ...scratch.env, ...env }, extendEnv: false, input }).stdout;
    const git = (...args) => run(args);
    return {
      path,
      git,
      async forge(backend, settings = {}) {
        const env = { ...scratch.env, ...settings };
        return openForge(await openRepository(path, env), env, backend);
      },
      /** A commit on no branch, as the executor leaves it. */
      commit(parent, changes) {
        const index = { GIT_INDEX_FILE: fresh('index') };
        run(['read-tree', parent], index);
        for (const [name, text] of Object.entries(changes))
          run(
            [
              'update-index',
              '--add',
              '--cacheinfo',
              `100644,${run(['hash-object', '-w', '--stdin'], {}, text)},${name}`,
            ],
            index,
          );
        return git('commit-tree', '-p', parent, '-m', 'Work', run(['write-tree'], index));
      },
      edit(name, text) {
        write(join(path, name), text);
        git('add', name);
        git('commit', '--quiet', '--message', `Edit ${name}`);
        return git('rev-parse', 'HEAD');
      },
    };
  }

  return { scratch, fresh, pathWith, checkout };
}
