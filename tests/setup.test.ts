import { existsSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { execaSync } from 'execa';
import { describe, expect, test } from 'vitest';
import { detectVerify } from '../src/core/project.ts';
import { CONFIG, expectRefusal, read, useWorld, write } from './support/world.ts';

const world = useWorld();
const configOf = (repo) => join(repo.path, '.e3d-pilot/config.json');

describe('init', () => {
  test('detects the verify command, base branch and providers, and keeps run state out of git status', async () => {
    world.provider('c', { check: 'exit 2' });
    const repo = world.repo({ config: null, files: { 'package.json': '{"scripts":{"test":"true"}}', 'sub/file': '' } });
    repo.git('branch', '--move', 'trunk');
    await world.json(['init'], { cwd: join(repo.path, 'sub') });
    expect(JSON.parse(read(configOf(repo)))).toMatchObject({
      verify: ['npm test'],
      pr: { base_branch: 'trunk' },
      providers: { draft: 'a', negotiate: ['a', 'b'], review: ['b'] },
    });
    expect(await world.json(['config', 'validate', repo.path])).toMatchObject({ valid: true, warnings: [] });

    expect((await repo.implement()).exitCode).toBe(0);
    expect(repo.git('status', '--porcelain', '--untracked-files=all').split('\n')).toEqual(
      ['.gitattributes', '.gitignore', 'config.json', 'events.jsonl'].map((name) => `?? .e3d-pilot/${name}`),
    );
  });

  test.each([
    [{ 'package.json': '{"scripts":{"verify":"x","test":"y"}}', 'pnpm-lock.yaml': '' }, ['pnpm run verify']],
    [
      { 'package.json': '{"scripts":{"test":"echo Error: no test specified"}}', Makefile: 'all:\ntest: all\n' },
      ['make test'],
    ],
    [{ 'requirements.txt': '' }, ['python3 -m pytest']],
    [{}, []],
  ])('reads %j as %j', async (files, verify) => {
    expect(await detectVerify({ names: Object.keys(files), read: async (name) => files[name] ?? '' })).toEqual(verify);
  });

  test('takes the base branch from a remote of any name, and warns that it found no verify command', async () => {
    const source = world.repo({ config: null });
    source.git('checkout', '-b', 'develop');
    const cwd = world.fresh('clone');
    source.git('clone', '--origin', 'upstream', '.', cwd);
    source.git('-C', cwd, 'checkout', 'main');
    source.git('-C', cwd, 'branch', '--delete', 'develop');
    expect(await world.json(['init'], { cwd })).toMatchObject({
      config: { verify: [], pr: { base_branch: 'develop' } },
      warnings: [expect.stringContaining('No verify command')],
    });
  });

  test('keeps an existing config', async () => {
    const repo = world.repo();
    const before = read(configOf(repo));
    expect((await repo.json(['init'])).created).toBe(false);
    expect(read(configOf(repo))).toBe(before);
  });

  test('refuses a folder that is no repository, one with no commits, and an unknown provider', async () => {
    const folder = world.fresh('plain');
    mkdirSync(folder);
    expectRefusal(await world.pilot(['init'], { cwd: folder }), /not inside a git repository\. .*--repo/);
    execaSync('git', ['init'], { cwd: folder, env: world.env, extendEnv: false });
    expectRefusal(await world.pilot(['init'], { cwd: folder }), /has no commits\. Make a first commit/);
    const repo = world.repo({ config: null });
    expectRefusal(await repo.pilot(['init', '--providers', 'a,zed']), /Unknown provider "zed"/);
    expect([folder, repo.path].filter((path) => existsSync(join(path, '.e3d-pilot')))).toEqual([]);
  });
});

describe('config validate', () => {
  test("accepts the original tool's config, saved on Windows", async () => {
    const repo = world.repo();
    const original = {
      ...CONFIG,
      research_topics: 'demo',
      pr: { base_branch: 'main', draft: true, labels: [], backend: 'auto' },
      providers: {
        discover: 'claude',
        ideate: ['claude'],
        draft: 'codex',
        negotiate: ['a'],
        review: 'b',
        execute: 'e3d-code',
      },
      approval: { implementation_required: true, merge_required: true },
      notify: { email: { to: 'me@example.com' } },
    };
    write(configOf(repo), `\ufeff${JSON.stringify(original, null, 2).replaceAll('\n', '\r\n')}`);
    expect((await repo.json(['config', 'validate'])).warnings).toEqual([
      expect.stringContaining('"codex" is not available'),
    ]);
  });

  test.each([
    [
      {
        protected_path: [],
        providers: { draft: 'a', negotiate: 'a' },
        max_diff_lines: '100',
        execute_local_data_paths: ['../x'],
      },
      /"providers\.review" is missing.*inside the repository.*"max_diff_lines": .*expected number.*unknown key "protected_path"/,
    ],
    [{ providers: { draft: 'a', negotiate: 'a', review: 'zed' } }, /Unknown provider "zed"/],
    [{ pr: { base_branch: 'nope' } }, /base branch "nope" does not exist/],
    [null, /does not exist\. Make it with "e3d-pilot init"/],
  ])('refuses %j, and so does an implementation', async (config, message) => {
    const repo = world.repo({ config });
    expectRefusal(await repo.pilot(['config', 'validate']), message);
    expectRefusal(await repo.implement(), message);
    expect(repo.events()).toHaveLength(1);
    expect(world.calls()).toEqual([]);
  });
});

test('providers list says what each one needs, and calls none', async () => {
  world.provider('b', { check: 'echo "log in first" >&2; exit 2' });
  const providers = Object.fromEntries(
    (await world.json(['providers', 'list'])).map((provider) => [provider.name, provider]),
  );
  expect(providers).toMatchObject({
    a: { available: true, kind: 'executable' },
    b: { available: false, reason: expect.stringContaining('log in first') },
    claude: { available: false, reason: expect.stringContaining('CLAUDE_BIN') },
    codex: { available: false },
    'anthropic-api': { available: false, reason: expect.stringContaining('ANTHROPIC_API_KEY') },
    'openai-api': { available: false },
  });
  expect(world.calls()).toEqual([]);
});

test('doctor passes a sound machine, and names what is wrong with another', async () => {
  expect((await world.repo().json(['doctor'])).ok).toBe(true);
  const run = await world.repo({ config: { typo: 1 } }).pilot(['doctor'], { env: { NEGOTIATE_MAX_ROUNDS: 'many' } });
  expect(run.exitCode).toBe(1);
  expect(run.stdout).toMatch(/fail +settings +The setting NEGOTIATE_MAX_ROUNDS is invalid/);
  expect(run.stdout).toMatch(/fail +config .*unknown key "typo"/);
});

test('the shell completes commands and options', async () => {
  expect((await world.pilot(['completion', 'bash'])).stdout).toContain('complete -F');
  expect((await world.pilot(['complete', '--', 'ideas', 'approve-m'])).stdout).toMatch(/^approve-merge\t/);
  expect((await world.pilot(['complete', '--', 'ideas', 'resume', '--gu'])).stdout).toMatch(/^--guidance\t/);
});
