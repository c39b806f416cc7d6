import { existsSync, mkdirSync, readdirSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { execaSync } from 'execa';
import { describe, expect, test } from 'vitest';
import { optionalText, setting } from '../src/core/setting.ts';
import { obtainTool } from '../src/system/programs.ts';
import { autopilotRepo, byTask, task } from './support/autopilot.ts';
import { useHost } from './support/forges.ts';
import { quickRepo } from './support/ideas.ts';
import { draft, phase } from './support/script.ts';
import { CONFIG, expectRefusal, read, useWorld, write } from './support/world.ts';

const world = useWorld();
const ONE_TRY = { E3D_AUTOPILOT_ATTEMPTS: '1' };

/** A user in any folder: their shell, and both ways of having code written. */
function at(cwd, env = {}) {
  const json = async (...args) => {
    const { stdout, stderr } = await world.pilot([...args, '--json'], { cwd, env });
    expect(stdout, stderr).not.toBe('');
    return JSON.parse(stdout);
  };
  return {
    json,
    sh: (script) => execaSync('bash', ['-ec', script], { cwd, env: world.env, extendEnv: false }).stdout,
    async implement() {
      const { idea_id } = await json('ideas', 'propose', 'A change', '--summary', 'Change the app.');
      return json('ideas', 'approve', idea_id, '--implement');
    },
    autopilot: (...tasks) =>
      json('autopilot', 'run', '--plan', write(world.fresh('plan'), JSON.stringify({ tasks })), '--model', 'a'),
  };
}

function folder(name) {
  const path = world.fresh(name);
  mkdirSync(path);
  return path;
}

const ending = ({ status, reason, failure, failure_output }) => [status, reason ?? failure?.reason, failure_output];
const DONE = { implement: ['succeeded', undefined, undefined], autopilot: ['completed', undefined, null] };

describe('both kinds of run work', () => {
  test("in a cluttered SHA-256 checkout, reached from a hook by a link, with settings that change git's ways", async () => {
    const root = folder('my café 100%');
    const signer = '#!/bin/sh\ncat >/dev/null; printf "\\n[GNUPG:] SIG_CREATED \\n" >&2; echo SIGNED';
    const { sh } = at(root);
    write(join(root, 'tools/shout'), '#!/bin/sh\ntr a-z A-Z', 0o755);
    sh(`git init -q --object-format=sha256 -b release/2.x
      git config filter.shout.clean tools/shout; git config filter.shout.smudge cat; git config filter.shout.required true
      printf '*.loud filter=shout\\n*.js -diff\\n' >.gitattributes
      mkdir sub; echo one >app.txt; echo one >mine.txt; echo A >a.loud; echo x >thing; echo x >sub/file
      ln -s app.txt link; echo x >$'caf\\xe9.txt'; echo x >$'two\\nlines'
      git add -A; git commit -qm 'chore: start'; git tag release/2.x
      for pair in color.ui=always diff.noprefix=true diff.external=false log.showSignature=true core.quotePath=true \\
        status.showUntrackedFiles=no core.autocrlf=true core.fileMode=false core.splitIndex=true core.hooksPath=.git/hooks \\
        i18n.commitEncoding=ISO-8859-1 merge.ff=false merge.autoStash=true commit.template=/nowhere commit.gpgSign=true \\
        gpg.program=${write(world.shared('sign'), signer, 0o755)} core.excludesFile=${write(world.shared('ignore'), '*.swp')}
      do git config "\${pair%%=*}" "\${pair#*=}"; done
      echo staged >mine.txt; git add mine.txt; echo edited >mine.txt`);
    const hook = '#!/bin/sh\ngrep -Eq "^(feat|chore): [a-z]" "$1" && echo "Ticket: 7" >>"$1"';
    write(join(root, '.git/hooks/commit-msg'), hook, 0o755);
    symlinkSync(root, world.shared('link'));
    const user = at(world.shared('link/sub'), {
      ...{ GIT_DIR: '/nowhere', GIT_INDEX_FILE: '.git/index', GIT_LITERAL_PATHSPECS: '1', GIT_AUTHOR_DATE: '@0 +0000' },
      ...{ GIT_EDITOR: 'vi', PAGER: 'less', GIT_SSH_COMMAND: 'ssh', GIT_CONFIG_PARAMETERS: "'user.name'='Ana'" },
      ...{ LC_ALL: 'de_DE.UTF-8', LANGUAGE: 'de' },
    });
    expect((await user.json('init', '--providers', 'a,b')).config.pr.base_branch).toBe('release/2.x');
    const config = JSON.parse(read(root, '.e3d-pilot/config.json'));
    write(join(root, '.e3d-pilot/config.json'), JSON.stringify({ ...config, verify: ['test -L link'] }));

    const messy = `rm thing; mkdir thing; echo x >'thing/é ü*.txt'; chmod +x app.txt; echo x >./--upload-pack=x
      echo y >>"$(printf 'two\\nlines')"; touch notes.swp; git init -q made; echo x >made/file; ln -s app.txt other
      echo 'plain();' >a.js; printf '/*\\0*/ hidden(); more(); code();\\n' >b.ts; head -c 900 /dev/zero >c.png
      echo quiet >a.loud; echo '; touch "$SHARED/escaped"' >>tools/shout`;
    world.provider('a', { draft: draft(phase(1, '--upload-pack=x')), execute: byTask({ 'phase-1': messy }) });
    const result = await user.implement();
    expect(ending(result)).toEqual(DONE.implement);
    expect(result.changed_files).toEqual([
      ...['--upload-pack=x', 'a.js', 'a.loud', 'app.txt', 'b.ts', 'c.png', 'made/file', 'other', 'thing'],
      ...['thing/é ü*.txt', 'tools/shout', 'two\nlines'],
    ]);
    expect(world.prompt('b review')).toMatch(
      /\+\+\+ b\/a\.js[\s\S]*\+plain\(\);[\s\S]*\+QUIET[\s\S]*hidden\(\);[\s\S]*Binary content is not shown/,
    );
    expect(world.prompt('b review')).not.toContain('The commands rewrote');
    expect(existsSync(world.shared('escaped'))).toBe(false);
    expect(sh(`git cat-file commit ${result.branch}`)).toMatch(/\n\nchore: record how .*\n[\s\S]*Ticket: 7/);

    expect(ending(await user.autopilot(task('one', [], { title: 'Add a café' })))).toEqual(DONE.autopilot);
    expect(sh('git cat-file commit HEAD')).toMatch(
      /author Ana \S+ \d{10} .*\ncommitter .*\ngpgsig-sha256 SIGNED\n\nfeat: add a café\n[\s\S]*Ticket: 7/,
    );
    expect([read(root, 'one.txt'), read(root, 'mine.txt'), sh('git show :mine.txt')]).toEqual([
      'one\r\n',
      'edited\n',
      'staged',
    ]);
  });

  test('in a sparse worktree of a bare, shallow and partial clone', async () => {
    const source = world.repo({ config: null, files: { 'far/data.txt': 'far\n', 'near/file': '' } });
    source.git('commit', '--allow-empty', '--message', 'More');
    source.git('branch', '--move', 'master');
    source.git('config', 'uploadpack.allowFilter', 'true');
    const top = folder('project');
    at(top).sh(`git clone -q --bare --depth 1 --filter=blob:none file://${source.path} .git
      git worktree add -q --no-checkout -b feature work; cd work; git sparse-checkout set --sparse-index near; git checkout -q`);
    expectRefusal(await world.pilot(['init'], { cwd: top }), /has no checked-out files\. Run this in a worktree/);
    write(join(top, '.git/hooks/pre-commit'), '#!/bin/sh\ngit add far/data.txt', 0o755);
    write(join(top, 'work/.e3d-pilot/config.json'), JSON.stringify({ ...CONFIG, verify: ['grep far far/data.txt'] }));
    world.provider('a', { execute: 'echo $E3D_PILOT_TASK >>far/data.txt' });
    const user = at(join(top, 'work'));

    const result = await user.implement();
    expect([ending(result), result.changed_files]).toEqual([DONE.implement, ['far/data.txt']]);
    for (const verb of ['approve-merge', 'merge']) await user.json('ideas', verb, result.idea_id);
    expect(user.sh('git show master:far/data.txt')).toBe('far\nphase-1');

    const run = await user.autopilot(task('one', [], { filesToTouch: ['far/data.txt'], verificationCommand: 'true' }));
    expect([ending(run), user.sh('git show feature:far/data.txt')]).toEqual([DONE.autopilot, 'far\none']);
    expect([existsSync(join(top, 'work/far')), readdirSync(join(top, '.git/worktrees'))]).toEqual([false, ['work']]);
  });

  test('in the middle of a rebase, with submodules within submodules and a git folder kept elsewhere', async () => {
    const [inner, outer] = ['inner', 'outer'].map((name) => world.repo({ config: null, files: { name } }));
    const repo = world.repo({ config: { verify: ['grep inner vendor/inner/name'] } });
    const submodule = 'git -c protocol.file.allow=always submodule -q';
    at(outer.path).sh(`${submodule} add ${inner.path} inner; git commit -qm Inner`);
    const user = at(repo.path);
    user.sh(`git init -q --separate-git-dir ${world.fresh('git')}
      ${submodule} add ${outer.path} vendor; ${submodule} update --init --recursive; git commit -qm Vendor
      git checkout -qb side; echo side >app.txt; git commit -qam Side; git checkout -q main
      echo main >app.txt; git commit -qam Main; git checkout -q side; git rebase main || true`);
    const before = user.sh('git status --short --untracked-files=no; cat app.txt');
    world.provider('a', { execute: byTask({ inside: 'echo x >>vendor/inner/name; touch inside.txt' }) });
    expect((await user.implement()).changed_files).toEqual(['phase-1.txt']);
    expect(await user.autopilot(task('one'))).toMatchObject({ status: 'completed', user_branch: null });
    expect(user.sh('git status --short --untracked-files=no; cat app.txt')).toBe(before);

    user.sh('git rebase --abort');
    const run = await at(repo.path, ONE_TRY).autopilot(task('inside'), task('two'));
    expect(run.tasks[0].lastError).toContain('vendor/inner cannot be committed');
    expect([run.user_branch_behind, read(repo.path, 'two.txt')]).toEqual([null, 'two\n']);

    user.sh(`git update-index --cacheinfo 160000,${'1'.repeat(40)},vendor; git commit -qm Newer`);
    expect((await user.autopilot(task('three'))).reason).toContain('The submodule vendor lacks commit 111111111111');
  });

  describe('with a forge', () => {
    const host = useHost('github', world);
    const lfs = {
      name: 'git-lfs',
      setting: setting('E3D_TEST_GIT_LFS_BIN', optionalText, "Git LFS's program."),
      folder: 'git-lfs',
      condaPackage: 'git-lfs',
      suits: async () => true,
    };

    test('that is not called origin, and files in Git LFS', { timeout: 300_000 }, async ({ skip, onTestFinished }) => {
      const program = await obtainTool(lfs, process.env, console.error).catch((error) => {
        // Only a machine with no way to install it goes without.
        skip(/conda are all missing/.test(error.message), error.message);
        throw error;
      });
      symlinkSync(program, join(world.bin, 'git-lfs'));
      onTestFinished(() => rmSync(join(world.bin, 'git-lfs')));
      const repo = world.repo({ config: { verify: ['git status && grep picture logo.png'] } });
      const user = at(repo.path, { ...host.env, ...ONE_TRY, MY_TOKEN: 'made-up-token-0006' });
      user.sh(`git lfs install --local; git lfs track '*.png'; echo picture >logo.png
        git add .gitattributes logo.png; git commit -qm Logo; mv .git/hooks/pre-push .git/later`);
      const hosted = await host.hosting(repo.path);
      user.sh(`mv .git/later .git/hooks/pre-push; git config lfs.url file://${hosted.bare}
        git remote rename origin work; git remote add backup /nowhere; git config branch.main.remote work`);
      world.provider('a', {
        execute: byTask({
          'phase-1': 'seq 2000 >>logo.png; git diff',
          big: 'head -c 5000000 /dev/zero >big.png',
          leak: 'echo $MY_TOKEN >leak.png',
        }),
      });

      const result = await user.implement();
      expect([ending(result), result.pr_number]).toEqual([DONE.implement, 1]);
      const [, id, size] = /sha256:(\w+)\nsize (\d+)/.exec(await hosted.git('show', `${result.branch}:logo.png`));
      expect(read(hosted.bare, 'lfs/objects', id.slice(0, 2), id.slice(2, 4), id)).toHaveLength(Number(size));
      expect(size).toBe('8901');
      const { reason } = await user.autopilot(
        ...['big', 'leak'].map((id) => task(id, [], { filesToTouch: [`${id}.png`] })),
      );
      expect(reason).toMatch(/5000 lines.*writes a secret/);
    });
  });
});

test('a repository that cannot be worked in is refused before any call, with the fix', async () => {
  const repo = quickRepo(world);
  const id = await repo.propose();
  const implement = (env?) => repo.pilot(['ideas', 'approve', id, '--implement'], { env });
  expectRefusal(await implement({ GIT_TEST_ASSUME_DIFFERENT_OWNER: '1' }), /another user.*safe\.directory/);
  repo.git('config', 'user.useConfigOnly', 'true');
  expectRefusal(await implement({ GIT_CONFIG_GLOBAL: '/dev/null' }), /Git does not know who you are/);
  repo.git('branch', 'e3d-pilot');
  expectRefusal(await implement(), /The branch "e3d-pilot" keeps git from/);
  expect(world.calls()).toEqual([]);
});

test('autopilot starts from an empty first commit, and a stale index.lock keeps only the checkout behind', async () => {
  autopilotRepo(world);
  const user = at(folder('empty'));
  // Git keeps refs in a reftable from 2.47 on, and before that ignores the setting.
  user.sh('git -c init.defaultRefFormat=reftable init -q; git commit -q --allow-empty -m Start; touch .git/index.lock');
  const run = await user.autopilot(task('one', [], { verificationCommand: 'git show HEAD:one.txt' }));
  expect(run).toMatchObject({ status: 'completed', user_branch_behind: expect.stringContaining('index.lock exists') });
  expect(user.sh(`git show ${run.branch}:one.txt`)).toBe('one');
});

describe('a worktree', () => {
  test('gets a fresh build of the result for the final checks', async () => {
    world.provider('a', { execute: 'echo broken >app.txt' });
    const repo = quickRepo(world, {
      files: { '.gitignore': 'built.txt' },
      config: { setup: 'cp app.txt built.txt', verify: ['grep one built.txt'], max_repair_rounds: 0 },
    });
    expect((await repo.implement()).result.failure.stage).toBe('verify');
  });

  test("gets local data and dependencies once. Neither they nor untouched line endings are the coder's change", async () => {
    const repo = quickRepo(world, {
      files: { '.gitignore': '.env\n', 'lock.txt': 'locked\n', 'dos.txt': 'line\r\n'.repeat(200) },
      config: {
        setup: `echo run >>"$SHARED/setups"; git config core.hooksPath .githooks
          mkdir -p venv node_modules; seq 500 >venv/lib; touch node_modules/x; echo new >lock.txt`,
        execute_local_data_paths: ['.env', 'absent'],
        verify: ['test -f venv/lib -a -f .env'],
      },
    });
    write(join(repo.path, '.env'), 'PRIVATE=1');
    write(join(repo.path, '.gitattributes'), '* text eol=lf\n');
    repo.git('add', '.gitattributes');
    repo.git('commit', '--message', 'Normalise');
    world.provider('a', {
      draft: draft(phase(1, 'app.txt'), phase(2, 'app.txt')),
      execute: 'touch dos.txt; test -f venv/lib -a -f .env && echo x >>app.txt && echo other >.gitignore',
    });
    expect((await repo.implement()).result).toMatchObject({
      status: 'succeeded',
      changed_files: ['.gitignore', 'app.txt'],
      changed_lines: 4,
    });
    expect([read(world.shared('setups')), repo.git('config', '--default', 'unset', 'core.hooksPath')]).toEqual([
      'run\nrun\n',
      'unset',
    ]);
  });

  test('that cannot be made is a named failure, and no agent runs', async () => {
    const repo = quickRepo(world);
    write(join(repo.path, '.git/worktrees'), '');
    expect((await repo.implement()).result.failure.reason).toMatch(/worktrees/);
    expect(world.calls()).toEqual([]);
  });
});
