import { setMaxListeners } from 'node:events';
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { execa, execaSync } from 'execa';
import { afterAll, afterEach, beforeEach, expect, inject } from 'vitest';
import { DEBATE, makeRepository, makeScratch, PILOT } from '../../scripts/scratch.ts';
import { recordHistories } from './recording.ts';
import { providerScript } from './script.ts';

export const CONFIG = {
  providers: { draft: 'a', negotiate: ['a', 'b'], review: ['b', 'c'] },
  verify: ['test -f app.txt'],
  protected_paths: ['secrets/**'],
  max_diff_files: 5,
  max_diff_lines: 100,
};

export const read = (...path) => readFileSync(join(...path), 'utf8');

export function write(path, text, mode?) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text, { mode });
  return path;
}

/** The text of every file below the folders, for checks that something is nowhere. */
export const everythingIn = (...folders) =>
  folders
    .flatMap((folder) => readdirSync(folder, { recursive: true, withFileTypes: true }))
    .filter((entry) => entry.isFile())
    .map((entry) => readFileSync(join(entry.parentPath, entry.name), 'latin1'))
    .join('\n');

export const isAlive = (pid) =>
  !/^(Z|$)/.test(execaSync('ps', ['-o', 'stat=', '-p', String(pid)], { reject: false }).stdout.trim());

/**
 * A user's machine for one test file: its own HOME, PATH and engine. Before each test it gets fresh providers a, b and c,
 * and a fresh folder that they share with the test as $SHARED.
 */
export function useWorld(settings = {}) {
  const scratch = makeScratch('test', inject('tools'));
  let serial = 0;
  const fresh = (name) => join(scratch.dir, `${name}-${++serial}`);
  const home = join(scratch.env.HOME, '.e3d-pilot');

  // A command left waiting by a failed test would keep restarting the engine.
  let commands = new AbortController();
  setMaxListeners(0, commands.signal);
  const start = (program, args, { env = {}, ...options } = {}) =>
    execa(process.execPath, [program, ...args], {
      cwd: scratch.dir,
      env: { ...world.env, ...env },
      extendEnv: false,
      reject: false,
      cancelSignal: commands.signal,
      ...('input' in options ? {} : { stdin: 'ignore' }),
      ...options,
    });

  const world = {
    ...scratch,
    env: { ...scratch.env, E3D_DEBATE_PROVIDER_RETRY_DELAY: '0', SHARED: '', ...settings },
    home,
    fresh,
    pilot: (args, options?) => start(PILOT, args, options),
    debate: (args, options?) => start(DEBATE, args, options),

    /** Runs a command with --json, expects it to succeed, and returns its result. */
    async json(args, options?) {
      const { stdout, stderr, exitCode } = await world.pilot([...args, '--json'], options);
      expect(exitCode, stderr).toBe(0);
      return JSON.parse(stdout);
    },

    /** `temporal workflow ...` against this file's engine: all that anyone who can reach its port can do. */
    async temporal(...args) {
      const { address } = await world.json(['engine', 'start']);
      const options = { env: world.env, extendEnv: false, reject: false };
      return (await execa(world.env.E3D_PILOT_TEMPORAL_BIN, ['workflow', ...args, '--address', address], options))
        .stdout;
    },

    /** kill -9 of the engine's "server", its "worker", or both. */
    async kill(...parts) {
      const status = await world.json(['engine', 'status']);
      const pids = parts.map((part) => status[`${part}_pid`]);
      for (const pid of pids) process.kill(pid, 'SIGKILL');
      await expect.poll(() => pids.some(isAlive)).toBe(false);
    },

    provider: (name, stages = {}) =>
      write(join(scratch.bin, `e3d-provider-${name}`), providerScript(name, stages), 0o755),
    userConfig: (config) => write(join(home, 'config.json'), JSON.stringify(config)),
    shared: (name) => join(world.env.SHARED, name),
    open: (gate) => write(world.shared(`gate-${gate}`), ''),
    prompt: (call) => read(world.shared(`prompt ${call}`)),

    /** The providers' own record: lines such as "start a debate 2" and "end a execute phase-1". */
    log: () => (existsSync(world.shared('calls.log')) ? read(world.shared('calls.log')).trim().split('\n') : []),
    calls: (kind = 'start') =>
      world.log().flatMap((line) => (line.startsWith(kind) ? [line.slice(kind.length + 1)] : [])),
    started: (...calls) => expect.poll(() => world.calls()).toEqual(expect.arrayContaining(calls)),

    /** A repository with one commit and, unless `config` is null, a config. */
    repo({ config = {}, files = {} } = {}) {
      const path = makeRepository(scratch, fresh('repo'), { 'app.txt': 'one\n', 'secrets/key.txt': 'key\n', ...files });
      if (config) write(join(path, '.e3d-pilot/config.json'), JSON.stringify({ ...CONFIG, ...config }));
      const repo = {
        path,
        ledger: join(path, '.e3d-pilot/events.jsonl'),
        git: (...args) => execaSync('git', args, { cwd: path, env: world.env, extendEnv: false }).stdout,
        pilot: (args, options?) => world.pilot(args, { cwd: path, ...options }),
        json: (args, options?) => world.json(args, { cwd: path, ...options }),
        events: () =>
          read(repo.ledger)
            .trim()
            .split('\n')
            .map((line) => JSON.parse(line)),
        branches: () =>
          repo.git('branch', '--list', '--format=%(refname:short)', 'e3d-pilot/*').split('\n').filter(Boolean),
        propose: async (title = 'A change') =>
          (await repo.json(['ideas', 'propose', title, '--summary', 'Change the app.'])).idea_id,

        status: async (id) => (await repo.json(['ideas', 'show', id])).status,

        /** Runs an `ideas` verb, whose JSON is then in `result` whatever its exit status. */
        async ideas(args, options?) {
          const run = await repo.pilot(['ideas', ...args, '--json'], options);
          return { ...run, result: run.stdout ? JSON.parse(run.stdout) : undefined };
        },

        /** Proposes, approves and implements an idea. */
        async implement({ flags = [], ...options } = {}) {
          const id = await repo.propose();
          return { ...(await repo.ideas(['approve', id, '--implement', ...flags], options)), id };
        },
      };
      return repo;
    },
  };

  beforeEach(({ onTestFailed }) => {
    onTestFailed(async () => console.error((await world.pilot(['engine', 'logs', '-n', '20'])).stdout));
    world.env.SHARED = fresh('shared');
    mkdirSync(world.env.SHARED);
    for (const name of readdirSync(scratch.bin).filter((name) => name.startsWith('e3d-provider-')))
      rmSync(join(scratch.bin, name));
    for (const name of ['a', 'b', 'c']) world.provider(name);
    rmSync(join(home, 'config.json'), { force: true });
  });
  afterEach(() => {
    commands.abort();
    commands = new AbortController();
    setMaxListeners(0, commands.signal);
  });
  afterAll(async () => {
    await recordHistories(async () => {
      await world.pilot(['engine', 'stop']);
      return (await world.json(['engine', 'start'])).address;
    });
    await world.pilot(['engine', 'stop']);
    rmSync(scratch.dir, { recursive: true, force: true, maxRetries: 5 });
  });
  return world;
}

/** Bad input gets one line on standard error, nothing on standard output, and a failing exit status. */
export function expectRefusal({ stdout, stderr, exitCode }, message) {
  expect(stderr).toMatch(message);
  expect(stderr.split('\n')).toHaveLength(1);
  expect({ stdout, exitCode }).toEqual({ stdout: '', exitCode: 1 });
}
