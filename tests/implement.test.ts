import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { quickRepo } from './support/ideas.ts';
import { draft, firstTime, gate, phase, say, verdict } from './support/script.ts';
import { CONFIG, expectRefusal, read, useWorld, write } from './support/world.ts';

const world = useWorld();

function expectStopped(repo, run, stage, reason) {
  expect(run.exitCode).toBe(1);
  expect(run.result).toMatchObject({
    status: 'failed',
    branch: null,
    failure: { stage, reason: expect.stringMatching(reason) },
  });
  expect(repo.events().at(-1).event).toBe('implementation_failed');
  expect(repo.branches()).toEqual([]);
  expect(repo.git('worktree', 'list').split('\n')).toHaveLength(1);
}

describe('an approved idea', () => {
  test("becomes a reviewed branch, and the user's checkout is untouched", async () => {
    const repo = world.repo();
    write(join(repo.path, 'app.txt'), 'my unsaved edit\n');
    const head = repo.git('rev-parse', 'HEAD');
    const { result, id, exitCode } = await repo.implement();

    expect(exitCode).toBe(0);
    expect(world.calls().sort()).toEqual([
      'a draft',
      'a execute phase-1',
      'a negotiate',
      'b negotiate',
      'b review',
      'c review',
    ]);
    expect(repo.branches()).toEqual([result.branch]);
    expect(repo.git('show', `${result.branch}:app.txt`)).toBe('one\nchanged');
    expect(
      repo.git('log', '--format=%an %P %(trailers:key=E3d-Idea,valueonly)', '-1', result.reviewed_sha).trim(),
    ).toBe(`Example ${head} ${id}`);
    expect([read(repo.path, 'app.txt'), repo.git('rev-parse', 'HEAD')]).toEqual(['my unsaved edit\n', head]);
    expect(repo.events().map(({ event }) => event)).toEqual([
      'idea_proposed',
      'implementation_approved',
      'implementation_started',
      'implementation_completed',
    ]);
    expect(repo.events().at(-1).outcome.targets).toMatchObject([
      {
        changed_files: ['app.txt'],
        changed_lines: 1,
        verification: [{ command: 'test -f app.txt', exit_status: 0 }],
        final_pr_head_sha: repo.git('rev-parse', result.branch),
      },
    ]);
    expect(readdirSync(result.run_dir)).toEqual(
      expect.arrayContaining([
        'spec-final.md',
        'negotiation-log.md',
        'review-diff.patch',
        'review-comment.md',
        'publish-summary.md',
      ]),
    );
    expect(repo.git('diff', '--name-only', result.reviewed_sha, result.branch).split('\n')).toEqual(
      [
        'e3d-code-state/manifest.tsv',
        'negotiation-log.md',
        'negotiation-objections.jsonl',
        'review-comment.md',
        'spec-final.md',
      ].map((name) => `.e3d-pilot/runs/${result.run_id}/${name}`),
    );
    expect(read(result.run_dir, 'e3d-code-state/manifest.tsv').split('\n')[1].split('\t').slice(2)).toEqual([
      '1',
      'Step 1',
      'a',
      '',
      'run',
      '0',
      '0',
      'phase-1',
      result.reviewed_sha,
      '["app.txt"]',
    ]);
    expect(repo.git('worktree', 'list').split('\n')).toHaveLength(1);
    expect([
      repo.git('for-each-ref', 'refs/e3d-pilot'),
      readdirSync(join(world.home, 'worktrees')),
      readdirSync(join(world.home, 'active')),
    ]).toEqual(['', [], []]);
  });

  test('runs independent phases at once, and a dependent one on their combined result', async () => {
    world.provider('a', {
      draft: draft(
        phase(1, 'one.txt'),
        phase(2, 'two.txt', 'pilot:after=none', 'runner:model=b').replace('## Phase ', '##\u00a0Phase\u00a0'),
        phase(3, 'all.txt', 'pilot:after=1,2', 'runner:model=claude:opus'),
      ),
      execute: `case $E3D_PILOT_TASK in phase-1) ${gate('both')}; echo 1 >one.txt;; *) cat one.txt two.txt >all.txt;; esac`,
    });
    world.provider('b', { execute: `${gate('both')}; echo 2 >two.txt` });
    const repo = quickRepo(world);
    const running = repo.implement();
    await world.started('a execute phase-1', 'b execute phase-2');
    world.open('both');
    const { result } = await running;
    expect(repo.git('show', `${result.branch}:all.txt`)).toBe('1\n2');
    expect(result.commit_shas).toHaveLength(3);
    expect(world.prompt('c review')).toContain('+++ b/two.txt');
  });

  test('verifies each phase on the combined tree, and redoes one that breaks there', async () => {
    const notBoth = 'runner:verify=! { test -f one.txt && test -f two.txt; }';
    world.provider('a', {
      draft: draft(phase(1, 'one.txt', notBoth), phase(2, 'two.txt', 'pilot:after=none', notBoth)),
      execute: `${gate('both')}\nif grep -q 'last attempt failed' "$1"; then touch other.txt; elif [ $E3D_PILOT_TASK = phase-1 ]; then touch one.txt; else touch two.txt; fi`,
    });
    const running = quickRepo(world).implement();
    await world.started('a execute phase-1', 'a execute phase-2');
    world.open('both');
    expect((await running).result.changed_files.sort().join(' ')).toMatch(
      /^(one\.txt other\.txt|other\.txt two\.txt)$/,
    );
  });

  test('is not published when one reviewer blocks, and its next try is told why', async () => {
    const repo = quickRepo(world, { config: { max_repair_rounds: 0 } });
    world.provider('c', { review: firstTime('c', verdict('blocked', 'it leaks memory'), verdict('approved')) });
    const { id, ...run } = await repo.implement();
    expectStopped(repo, run, 'review', /blocked\. c: it leaks memory/);
    expect((await repo.json(['ideas', 'implement', id])).status).toBe('succeeded');
    expect(world.prompt('a draft')).toContain('it leaks memory');
    expect(
      repo
        .events()
        .slice(-2)
        .map(({ event }) => event),
    ).toEqual(['implementation_retry_approved', 'implementation_completed']);
  });

  test('skips by name a reviewer that is not installed, but not a negotiator or the last reviewer', async () => {
    const withProviders = (providers) =>
      quickRepo(world, { config: { providers: { ...CONFIG.providers, ...providers } } }).implement();
    expectRefusal(await withProviders({ negotiate: ['a', 'codex'] }), /"codex" is not available/);
    expectRefusal(await withProviders({ review: ['codex'] }), /"codex" is not available/);
    expectRefusal(await withProviders({ review: ['b', 'anthropic-api'] }), /"anthropic-api" is not available/);
    expect(world.calls()).toEqual([]);
    expect(await withProviders({ review: ['codex', 'b'] })).toMatchObject({
      exitCode: 0,
      stderr: expect.stringContaining('Reviewer "codex" is skipped'),
    });
  });
});

describe('nothing is published when', () => {
  test.each([
    [
      'the drafter finds it too large',
      { a: { draft: say('---DRAFT-STATUS---\nstatus: too-large\nreason: a rewrite') } },
      'draft',
      /too large.*a rewrite/,
    ],
    [
      'the spec has a mistyped check, or names a protected path',
      { a: { draft: draft(phase(1, 'secrets/key.txt', 'runner:verfy=false')) } },
      'draft',
      /unknown annotation runner:verfy.*protected path secrets/,
    ],
    ['the agent fails', { a: { execute: 'echo "no such model" >&2; exit 1' } }, 'execute', /no such model/],
    ['the agent changes nothing', { a: { execute: 'echo All done.' } }, 'execute', /changed nothing/],
    [
      "a phase's check keeps failing",
      { a: { draft: draft(phase(1, 'app.txt', 'runner:verify=echo oops; false')) } },
      'execute',
      /exited with status 1/,
    ],
  ])('%s', async (_, providers, stage, reason) => {
    for (const [name, stages] of Object.entries(providers)) world.provider(name, stages);
    const repo = quickRepo(world, { config: { max_repair_rounds: 0 } });
    expectStopped(repo, await repo.implement(), stage, reason);
  });

  test('only an ignored file makes the checks pass', async () => {
    world.provider('a', { execute: 'echo x >>app.txt; touch ignored.txt' });
    const repo = quickRepo(world, {
      files: { '.gitignore': 'ignored.txt' },
      config: { verify: ['test -f ignored.txt'], max_repair_rounds: 1 },
    });
    expectStopped(repo, await repo.implement(), 'verify', /"test -f ignored\.txt" exited with status 1/);
  });

  test("the repository's hook refuses the commit, or its signer fails", async () => {
    const hooked = quickRepo(world, {
      files: { '.husky/pre-commit': 'echo "no: $(git diff --cached --name-only)"; exit 1' },
    });
    // As husky lays them out: a committed script, and a generated one that calls it.
    write(join(hooked.path, '.husky/_/.gitignore'), '*');
    write(join(hooked.path, '.husky/_/pre-commit'), '#!/bin/sh\nsh "$(dirname "$0")/../pre-commit"', 0o755);
    hooked.git('config', 'core.hooksPath', '.husky/_');
    const run = await hooked.implement();
    expectStopped(hooked, run, 'execute', /pre-commit hook exited with status 1/);
    expect(run.result.failure_output).toBe('no: app.txt');
    expect(read(hooked.ledger)).not.toContain('no: app.txt');
    expect(hooked.git('show', `${run.result.saved_refs[0]}:app.txt`)).toBe('one\nchanged');

    const signing = quickRepo(world);
    signing.git('config', 'commit.gpgSign', 'true');
    signing.git('config', 'gpg.program', 'false');
    const unsigned = await signing.implement();
    expectStopped(signing, unsigned, 'execute', /failed to sign/);
    expect(unsigned.result.saved_refs).toHaveLength(1);
  });
});

// Only without the sandbox can an agent stage or commit, so those cases run unconfined.
describe('the guards stop an agent that', () => {
  const loosen = `mkdir -p .e3d-pilot; echo '{"max_diff_lines":9999}' >.e3d-pilot/config.json`;
  test.each([
    [
      'edits, deletes, moves or adds a protected file, even one that it hides from git, and so changes too many',
      `echo x >>secrets/edited; rm secrets/deleted; git mv secrets/key.txt key.txt; touch secrets/added
      git update-index --assume-unchanged secrets/hidden; echo x >>secrets/hidden`,
      /protected paths \(secrets\/added, secrets\/deleted, secrets\/edited, secrets\/hidden, secrets\/key\.txt\).*6 files/,
    ],
    [
      'loosens the config, adds a CI workflow, and commits 300 lines that git would call binary',
      `${loosen}; mkdir -p .github/workflows; touch .github/workflows/x.yml; seq 299 >big.js; git add -A; git commit -m mine`,
      /\(\.e3d-pilot\/config\.json, \.github\/workflows\/x\.yml\).*300 lines \(max_diff_lines is 100\)/,
    ],
    ['adds a 5 MB binary', 'head -c 5000000 /dev/zero >blob.bin', /5000 lines/],
  ])('%s', async (_, execute, reason) => {
    world.provider('a', { execute });
    const secrets = Object.fromEntries(['edited', 'deleted', 'hidden'].map((name) => [`secrets/${name}`, name]));
    const repo = quickRepo(world, { files: { ...secrets, '.gitattributes': '*.js -diff\n' } });
    const run = await repo.implement({ env: /\bgit /.test(execute) ? { E3D_PILOT_SANDBOX: 'off' } : {} });
    expectStopped(repo, run, 'execute', reason);
    expect(run.result.saved_refs).toHaveLength(1);
    expect(world.calls().filter((call) => /execute|review/.test(call))).toEqual(['a execute phase-1']);
  });
});

describe('the sandbox', () => {
  test.skipIf(world.env.E3D_PILOT_SANDBOX === 'off')(
    "keeps agents and commands from the checkout, git's folder and our keys",
    async () => {
      const repo = quickRepo(world);
      const keyFile = write(world.shared('api.key'), 'dummy-key-from-a-file');
      const attempt = (name) =>
        `{ echo x >${repo.path}/app.txt; echo x >${repo.path}/.git/config; echo x >.git; cat ${world.home}/signing.key ${keyFile}; ls ${world.home}/active; echo "[$OPENAI_API_KEY]"; } >"$SHARED/${name}" 2>/dev/null; true`;
      world.provider('a', { execute: `${attempt('agent')}; echo x >>app.txt` });
      world.provider('b', { review: `touch review.txt 2>/dev/null && touch "$SHARED/wrote"\n${verdict('approved')}` });
      write(join(repo.path, '.e3d-pilot/config.json'), JSON.stringify({ ...CONFIG, verify: [attempt('verify')] }));
      write(
        join(repo.path, '.git/hooks/pre-commit'),
        `#!/bin/sh\n${attempt('hook')}; echo formatted >>app.txt; git add app.txt`,
        0o755,
      );
      const { result } = await repo.implement({
        env: { ANTHROPIC_API_KEY_FILE: keyFile, OPENAI_API_KEY: 'dummy-key-1' },
      });

      expect(repo.git('show', `${result.branch}:app.txt`)).toBe('one\nx\nformatted');
      expect(read(repo.path, 'app.txt')).toBe('one\n');
      // A provider's own program gets the shell's variables, since it may need them to reach its model.
      expect(['agent', 'verify', 'hook'].map((name) => read(world.shared(name)))).toEqual([
        '[dummy-key-1]\n',
        '[]\n',
        '[]\n',
      ]);
      expect(existsSync(world.shared('wrote'))).toBe(false);
    },
  );

  test('where there is none, lets a person go on, and refuses a schedule', async () => {
    const env = { E3D_PILOT_SANDBOX: 'auto', E3D_PILOT_BWRAP_BIN: 'false' };
    expectRefusal(
      await quickRepo(world).implement({ env: { ...env, E3D_PILOT_SANDBOX: 'on' } }),
      /There is no sandbox.*E3D_PILOT_SANDBOX=off/,
    );
    expectRefusal(
      await quickRepo(world).implement({ env: { ...env, E3D_PILOT_SCHEDULED: '1', E3D_PILOT_DAILY_USD: '9999' } }),
      /There is no sandbox/,
    );
    expect(await quickRepo(world).implement({ env })).toMatchObject({
      exitCode: 0,
      stderr: expect.stringContaining('will run unconfined'),
    });
  });
});
