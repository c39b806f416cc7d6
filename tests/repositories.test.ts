import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { draft, phase } from './support/script.ts';
import { expectRefusal, useWorld, write } from './support/world.ts';

const world = useWorld();

describe('in a repository as people really have it', () => {
  test('the final checks run on a build of the result, not of the base', async () => {
    world.provider('a', { execute: 'echo broken >app.txt' });
    const repo = world.repo({
      files: { '.gitignore': 'built.txt' },
      config: { setup: 'cp app.txt built.txt', verify: ['grep one built.txt'] },
    });
    expect((await repo.implement()).result.failure.stage).toBe('verify');
  });

  test("what setup makes or rewrites, and line endings that nobody touched, are not the coder's change", async () => {
    const repo = world.repo({
      files: { 'lock.txt': 'locked\n', 'dos.txt': 'line\r\n'.repeat(200) },
      config: {
        setup: 'git config core.hooksPath .githooks; mkdir -p venv; seq 500 >venv/lib; echo new >lock.txt',
        verify: ['test -f venv/lib'],
      },
    });
    write(join(repo.path, '.gitattributes'), '* text eol=lf\n');
    repo.git('add', '.gitattributes');
    repo.git('commit', '--message', 'Normalise');
    world.provider('a', {
      draft: draft(phase(1, 'app.txt'), phase(2, 'app.txt')),
      execute: 'touch dos.txt; test -f venv/lib && echo x >>app.txt',
    });
    expect((await repo.implement()).result).toMatchObject({
      status: 'succeeded',
      changed_files: ['app.txt'],
      changed_lines: 2,
    });
    expect(repo.git('config', '--default', 'unset', 'core.hooksPath')).toBe('unset');
  });

  test('local data stays out of the change even when the coder rewrites .gitignore', async () => {
    world.provider('a', { execute: 'test -f .env && echo other >.gitignore' });
    const repo = world.repo({ files: { '.gitignore': '.env\n' }, config: { execute_local_data_paths: ['.env'] } });
    write(join(repo.path, '.env'), 'PRIVATE=1');
    expect((await repo.implement()).result.changed_files).toEqual(['.gitignore']);
  });

  test('hooks that a tool generated in the checkout still run', async () => {
    const repo = world.repo({ files: { '.husky/pre-commit': 'echo refused; exit 1' } });
    write(join(repo.path, '.husky/_/.gitignore'), '*');
    write(join(repo.path, '.husky/_/pre-commit'), '#!/bin/sh\nsh "$(dirname "$0")/../pre-commit"', 0o755);
    repo.git('config', 'core.hooksPath', '.husky/_');
    expect((await repo.implement()).result).toMatchObject({ status: 'failed', failure_output: 'refused' });
  });

  test('commits follow Conventional Commits where the history does, so a hook that demands it passes', async () => {
    const repo = world.repo();
    repo.git('commit', '--amend', '-m', 'chore: start');
    write(join(repo.path, '.git/hooks/commit-msg'), '#!/bin/sh\ngrep -Eq "^(feat|chore): [a-z]" "$1"', 0o755);
    const { result } = await repo.implement();
    expect(repo.git('log', '--format=%s', `main..${result.branch}`)).toBe(
      'chore: record how this change was made\nfeat: step 1',
    );
  });

  test("a hook's additions to the commit message are kept", async () => {
    const repo = world.repo();
    write(join(repo.path, '.git/hooks/commit-msg'), '#!/bin/sh\necho "Ticket: 7" >>"$1"', 0o755);
    const { result } = await repo.implement();
    expect(repo.git('log', '-1', '--format=%(trailers:key=Ticket)', result.branch).trim()).toBe('Ticket: 7');
  });

  test('source that git calls binary is still counted, reviewed and searched for secrets', async () => {
    const implement = async (execute, env?) => {
      world.provider('a', { execute });
      return (await world.repo({ files: { '.gitattributes': '*.js -diff\n' } }).implement({ env })).result;
    };
    expect((await implement('seq 300 >a.js')).failure.reason).toContain('300 lines');
    expect(
      (await implement(`printf '\\0%s' "$MY_TOKEN" >a.dat`, { MY_TOKEN: 'made-up-token-0005' })).failure.reason,
    ).toContain('writes a secret');
    await implement(
      `echo 'plain();' >a.js; printf '/*\\0*/ hidden(); more(); code();\\n' >b.ts; head -c 900 /dev/zero >c.png`,
    );
    expect(world.prompt('b review')).toMatch(/\+plain\(\);[\s\S]*hidden\(\);[\s\S]*Binary content is not shown/);
  });

  test('work that git would drop is not passed off as done', async () => {
    world.provider('a', {
      draft: draft(phase(1, 'lib/x.js')),
      execute: 'mkdir -p lib; touch lib/x.js; echo x >>app.txt',
    });
    expect((await world.repo({ files: { '.gitignore': 'lib' } }).implement()).result.failure.reason).toContain(
      'lib/x.js cannot be committed',
    );
  });

  test('submodules are there to build with, and an edit inside one is refused', async () => {
    const library = world.repo({ config: null, files: { 'lib.txt': 'library\n' } });
    const repo = world.repo({ config: { verify: ['grep library vendor/lib.txt'] } });
    repo.git('-c', 'protocol.file.allow=always', 'submodule', 'add', library.path, 'vendor');
    repo.git('commit', '--message', 'Add the library');
    expect((await repo.implement()).result).toMatchObject({ status: 'succeeded', changed_files: ['app.txt'] });
    world.provider('a', { execute: 'echo x >>vendor/lib.txt; echo x >>app.txt' });
    expect((await repo.implement()).result.failure.reason).toContain('vendor cannot be committed');
  });

  test("the user's own git variables are no obstacle", async () => {
    const env = {
      GIT_EDITOR: 'vi',
      PAGER: 'less',
      GIT_SSH_COMMAND: 'ssh',
      GIT_CONFIG_PARAMETERS: "'user.name'='Ana'",
      GIT_DIR: '/nowhere',
    };
    const repo = world.repo();
    const { result } = await repo.implement({ env });
    expect(repo.git('log', '-1', '--format=%an', result.branch)).toBe('Ana');
  });

  test('a branch that would block publishing is found before any call', async () => {
    const repo = world.repo();
    repo.git('branch', 'e3d-pilot');
    expectRefusal(await repo.implement(), /The branch "e3d-pilot" keeps git from/);
  });

  test('a file can become a folder, change its mode, and have any name', async () => {
    world.provider('a', { execute: `rm thing; mkdir thing; echo x >'thing/é ü*.txt'; chmod +x app.txt` });
    const { result } = await world.repo({ files: { thing: 'file' } }).implement();
    expect(result.changed_files).toEqual(['app.txt', 'thing', 'thing/é ü*.txt']);
  });
});
