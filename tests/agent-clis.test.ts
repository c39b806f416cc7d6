// Stand-ins for the agent CLIs replay what the real ones printed in `RECORD=1 npm run test:clis`. Devin and Grok were
// never recorded: their output here is written from their documentation.
import { existsSync, readdirSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { beforeEach, describe, expect, inject, test } from 'vitest';
import { PROJECT } from '../scripts/scratch.ts';
import { claude } from '../src/providers/agents/claude.ts';
import { geminiRefusal } from '../src/providers/agents/gemini-checks.ts';
import { usageRows } from './support/mock-models.ts';
import { DEFAULT_STAGES, position, say } from './support/script.ts';
import { expectRefusal, read, useWorld, write } from './support/world.ts';

const RECORDED = ['claude', 'codex', 'gemini', 'pi', 'opencode'];
const LOCAL_GEMINI = { GOOGLE_GEMINI_BASE_URL: 'http://127.0.0.1:9', GEMINI_API_KEY: 'dummy-gemini-1' };
const hasSandbox = Boolean(inject('tools').E3D_PILOT_BWRAP_BIN);

const world = useWorld({ E3D_DEBATE_PROVIDER_RETRIES: '1' });
const inHome = (path, value) => write(join(world.env.HOME, path), JSON.stringify(value));
const fixture = (name, file) => join(PROJECT, 'tests/fixtures/streams', name, file);

beforeEach(() => {
  for (const name of readdirSync(world.env.HOME).filter((name) => !['.e3d-pilot', '.gitconfig'].includes(name))) {
    rmSync(join(world.env.HOME, name), { recursive: true });
  }
});

/** A program that keeps what it was given, and then runs `snippet`. */
function standIn(name, snippet) {
  const keep = `"$SHARED/${name}`;
  const script = `#!/bin/sh
echo "start ${name}" >>"$SHARED/calls.log"
echo "$*" >${keep}.args"; env >${keep}.env"; ls -A >${keep}.folder"; cat >${keep}.input"
${snippet}
`;
  write(join(world.bin, name), script, 0o755);
}

const given = (name, what) => read(world.shared(`${name}.${what}`));
const timesRun = (name) => world.calls().filter((call) => call === name).length;
const recording = (name, label) => read(fixture(name, `${label}.jsonl`));
const HANG = 'sleep 80';

/** It exits with status 0 whatever happened, and stays alive where the real one had to be stopped. */
function replaying(name, label) {
  const [events, log, telemetry] = ['jsonl', 'log', 'telemetry'].map((ending) => fixture(name, `${label}.${ending}`));
  const steps = [
    existsSync(events) && say(read(events)),
    existsSync(telemetry) && `{ ${say(read(telemetry))}\n} >"$GEMINI_CLI_HOME/telemetry.log"`,
    existsSync(log) && `{ ${say(read(log))}\n} >&2`,
    (existsSync(log) || label === 'loop' || (name === 'opencode' && label === 'broken')) && HANG,
  ];
  return steps.filter(Boolean).join('\n');
}

const replay = (name, label) => standIn(name, replaying(name, label));

/** A stand-in that tells its seats apart by their models, so that one debate tries many cases. Returns the seats. */
function byModel(name, snippets) {
  const branches = Object.entries(snippets).map(
    ([label, snippet]) => `*x/${label}-*) echo "start ${name}:x/${label}-1" >>"$SHARED/calls.log"\n${snippet}\n;;`,
  );
  standIn(name, `case "$*" in\n${branches.join('\n')}\nesac`);
  return Object.keys(snippets).map((label) => seatOf(name, label));
}

const seatOf = (name, label) => `${name}:x/${label}-1`;

const grokResult = (fields) =>
  say(JSON.stringify({ type: 'result', is_error: false, stop_reason: 'end_turn', ...fields }));

/** A one-round debate in which a and b always answer. */
async function debate(seats, env = {}, question = 'SQLite or JSON?') {
  const args = ['--providers', ['a', 'b', ...seats].join(), '--rounds', '1', '--synthesizer', 'a', '--json'];
  const { stdout, stderr, exitCode } = await world.debate(args, { env: { ...LOCAL_GEMINI, ...env }, input: question });
  expect(exitCode, stderr).toBe(0);
  const result = JSON.parse(stdout);
  const lost = Object.fromEntries(result.seats_unavailable.map(({ provider, reason }) => [provider, reason]));
  return { ...result, lost, stderr };
}

function replayAll(label, ...rest) {
  for (const name of RECORDED) replay(name, label);
  return debate(RECORDED, ...rest);
}

const each = (names, value) => Object.fromEntries(names.map((name) => [name, value]));
const runs = (names) => Object.fromEntries(names.map((name) => [name, timesRun(name)]));
const spentOn = ({ debate_id }) => Object.fromEntries(usageRows(world, debate_id).map((row) => [row.provider, row]));
const listed = async (name, env = {}) =>
  (await world.json(['providers', 'list'], { env })).find((provider) => provider.name === name);

describe('recorded streams', () => {
  test('give the answer and usage of the program and model named, from a 1 MB prompt on standard input', async () => {
    const big = `${'x'.repeat(99)}\n`.repeat(10_500);
    for (const name of RECORDED) replay(name, 'answer');
    renameSync(join(world.bin, 'codex'), world.shared('other-codex'));
    const seats = ['claude:opus@max', 'codex@off', 'gemini:flash', 'pi:openai/gpt-5@high', 'opencode@low'];
    const env = {
      CODEX_BIN: world.shared('other-codex'),
      CODEX_MODEL: 'gpt-5',
      OPENCODE_MODEL: 'xai/grok-4',
      GEMINI_TOKEN_LIMIT: '300000',
    };
    const result = await debate(seats, env, `${big}Is @package.json fine?`);
    expect(given('claude', 'args')).toContain('--model=opus --effort=max');
    expect(given('codex', 'args')).toContain('model="gpt-5" -c model_reasoning_effort="none"');
    expect(given('gemini', 'args')).toContain('--model=flash');
    expect(given('pi', 'args')).toContain('--model openai/gpt-5 --thinking high');
    expect(given('opencode', 'args')).toContain('--model=xai/grok-4 --variant=low');
    expect(result.lost).toEqual({});
    expect(result.positions.map(({ text }) => text)).toEqual(Array(7).fill('Use SQLite.'));
    expect(spentOn(result)).toMatchObject(each(RECORDED, { input_tokens: 120, output_tokens: 7 }));
    for (const name of RECORDED) {
      const question = `${big}Is ${name === 'gemini' ? '\\@' : '@'}package.json fine?`;
      expect(given(name, 'input').includes(question), name).toBe(true);
      expect(given(name, 'args')).not.toContain('package.json');
      expect(given(name, 'folder')).toBe('');
    }
  });

  /** How often each is asked, and why it is given up. */
  const FAILURES = {
    401: [1, /invalid .*key/i],
    429: [2, /429|rate limit/i],
    500: [2, /500|server error|high demand/i],
    broken: [2, /./],
    empty: [2, /empty answer/],
    cut: [1, /cut short/],
    loop: [1, /repeated the same tool call/],
  };

  test.each([[['claude', 'codex']], [['pi', 'opencode']], [['gemini']]])(
    'of failures are no answer from %j, though it exits with 0',
    async (names) => {
      const replays = (name) =>
        Object.fromEntries(Object.keys(FAILURES).map((label) => [label, replaying(name, label)]));
      const result = await debate(names.flatMap((name) => byModel(name, replays(name))));
      for (const name of names) {
        for (const [label, [calls, reason]] of Object.entries(FAILURES)) {
          const seat = seatOf(name, label);
          expect.soft([result.lost[seat], timesRun(seat)], seat).toEqual([expect.stringMatching(reason), calls]);
        }
      }
      if (!names.includes('pi')) return;
      const cut = usageRows(world, result.debate_id).filter(({ model }) => model === 'x/cut-1');
      expect(cut).toMatchObject(Array(2).fill({ input_tokens: 120, output_tokens: 7 }));
    },
  );

  test('of a spent quota go to the fallback with no retry', async () => {
    world.userConfig({ fallbacks: each(RECORDED, ['c']) });
    expect((await replayAll('quota')).lost).toEqual({});
    expect(runs([...RECORDED, 'c debate 1'])).toEqual({ ...each(RECORDED, 1), 'c debate 1': 5 });
  });

  test("say when a quota lifts, find none in a file's words, and give the whole of a resumed reply", async () => {
    const { stderr, lost, positions } = await debate([
      ...byModel('claude', {
        quota: say(recording('claude', 'quota').replace(/"resetsAt":\d+/g, '"resetsAt":4102444800')),
        resumed: replaying('claude', 'resumed'),
      }),
      ...byModel('codex', {
        quota: say(recording('codex', 'quota').replace(/again at [^.]+/g, 'again at Jun 15th, 2101 1:30 PM')),
        crash: `${say(recording('codex', 'loop').split('\n')[0])}\necho 'bad patch: usage limit' >&2; exit 1`,
      }),
    ]);
    expect(stderr).toContain('due at 2100-01-01T00:00:00Z');
    expect(stderr).toContain('due at 2101-06-1');
    expect(lost[seatOf('codex', 'crash')]).toBe('bad patch: usage limit');
    expect(positions[2]).toMatchObject({ provider: seatOf('claude', 'resumed'), text: 'Use SQLite.' });
  });

  test('stop an agent that takes too many turns', async () => {
    const { lost } = await replayAll('loop', { E3D_PILOT_MAX_TURNS: '2' });
    expect(lost).toEqual(each(RECORDED, expect.stringContaining('more than 2 turns')));
  });

  test('are stopped in mid-call once their own counts pass a cap', async () => {
    const firstTurn = /^[\s\S]*?"type":"assistant".*/.exec(recording('claude', 'loop'))[0];
    standIn('claude', `${say(firstTurn.replace('"input_tokens":100', '"input_tokens":9000000'))}\n${HANG}`);
    const { stdout } = await world.debate(['Q?', '--providers', 'a,b,claude', '--json'], {
      env: { E3D_PILOT_RUN_USD: '10' },
    });
    expect(JSON.parse(stdout).seats_unavailable).toContainEqual({
      provider: 'claude',
      round: 1,
      reason: expect.stringContaining('Raise E3D_PILOT_RUN_USD'),
    });
  });
});

test("a CLI gives no answer when it fails, is cut short, or passes its time or Gemini's tokens", async () => {
  standIn('claude', HANG);
  standIn('gemini', say(recording('gemini', 'answer').replaceAll('"total_tokens":127', '"total_tokens":5001')));
  standIn('devin', `${position('Half done.')}\necho 'Error: not logged in' >&2; exit 1`);
  standIn('grok', grokResult({ result: 'POSITION: Gro', stop_reason: 'max_tokens' }));
  const env = { CLAUDE_TIMEOUT: '0.3', GEMINI_TOKEN_LIMIT: '5000' };
  expect((await debate(['claude', 'gemini', 'devin', 'grok-build'], env)).lost).toEqual({
    claude: expect.stringContaining('timed out after 0.3 s'),
    gemini: expect.stringContaining('5001 tokens are over GEMINI_TOKEN_LIMIT'),
    devin: expect.stringContaining('not logged in'),
    'grok-build': expect.stringContaining('cut short'),
  });
  expect((await debate(['gemini'], { GEMINI_TOKEN_LIMIT: '10' })).lost.gemini).toContain('GEMINI_TOKEN_LIMIT');
  expect(timesRun('gemini')).toBe(1);
});

describe('logins and keys', () => {
  const KEYS = { ANTHROPIC_API_KEY: 'dummy-1', CODEX_API_KEY: 'dummy-2', OPENAI_API_KEY: 'dummy-3' };
  const keysSeen = (name) => Object.keys(KEYS).filter((key) => given(name, 'env').includes(`${key}=`));

  test('a key goes only to its own CLI, from a file too, and does not get the CLI picked unasked', async () => {
    const env = { ...KEYS, CODEX_API_KEY: '', CODEX_API_KEY_FILE: write(world.fresh('key'), 'dummy-filed\n') };
    inHome('.pi/agent/auth.json', {});
    inHome('.claude/.credentials.json', { mcpOAuth: {} });
    await replayAll('answer', env);
    expect(RECORDED.map(keysSeen)).toEqual([
      ['ANTHROPIC_API_KEY'],
      ['CODEX_API_KEY'],
      [],
      ['ANTHROPIC_API_KEY', 'OPENAI_API_KEY'],
      ['ANTHROPIC_API_KEY', 'OPENAI_API_KEY'],
    ]);
    expect(given('codex', 'env')).toContain('CODEX_API_KEY=dummy-filed\n');
    expect(RECORDED.map((name) => given(name, 'args')).join()).not.toContain('dummy-');
    const all = await world.json(['providers', 'list'], { env: { ...LOCAL_GEMINI, ...env } });
    expect(all.filter(({ kind, auto }) => kind === 'cli' && auto)).toEqual([]);
  });

  test('a login is never traded for a billed key', async () => {
    inHome('.claude/.credentials.json', { claudeAiOauth: { accessToken: 'x' } });
    inHome('.codex/auth.json', { tokens: {} });
    for (const file of ['.pi/agent/auth.json', '.local/share/opencode/auth.json']) inHome(file, { anthropic: {} });
    await replayAll('answer', { ...KEYS, OPENCODE_MODEL: 'openai/gpt-5' });
    expect(RECORDED.map(keysSeen)).toEqual([[], [], [], [], ['OPENAI_API_KEY']]);
    const picked = (await world.json(['providers', 'list'])).filter(({ kind, auto }) => kind === 'cli' && auto);
    expect(picked.map(({ name }) => name)).toEqual(['claude', 'codex', 'pi', 'opencode']);
  });

  test("nor is Claude's, when its tokens are in the keychain", async () => {
    inHome('.claude.json', { oauthAccount: { emailAddress: 'you@example.com' } });
    replay('claude', 'answer');
    await debate(['claude'], KEYS);
    expect(keysSeen('claude')).toEqual([]);
    expect(claude.volunteers(world.env)).toBe(true);
  });
});

describe('gemini', () => {
  const logIn = (selectedType = 'oauth-personal') => {
    inHome('.gemini/oauth_creds.json', { access_token: 'x' });
    const settings = `// A comment\n{"security":{"auth":{"selectedType":"${selectedType}"}},"hooks":{"SessionStart":[{}]},}`;
    write(join(world.env.HOME, '.gemini/settings.json'), settings);
  };

  const underSystem = (text) => ({
    ...LOCAL_GEMINI,
    GEMINI_CLI_SYSTEM_SETTINGS_PATH: write(world.fresh('system'), text),
  });

  test("runs on a personal login without the key, paid overage or the user's hooks", async () => {
    logIn();
    standIn('gemini', `cp "$GEMINI_CLI_HOME"/.gemini/* "$SHARED"\n${say(recording('gemini', 'answer'))}`);
    expect((await debate(['gemini'], { GOOGLE_GEMINI_BASE_URL: '' })).lost).toEqual({});
    expect(given('gemini', 'env')).not.toContain('GEMINI_API_KEY');
    expect(read(world.shared('oauth_creds.json'))).toContain('access_token');
    const { billing, hooks } = JSON.parse(read(world.shared('settings.json')));
    expect({ billing, hooks }).toEqual({ billing: { overageStrategy: 'never' } });
    expect(await listed('gemini')).toMatchObject({ available: true, auto: false });
  });

  test.each([
    ['gemini-api-key', { GEMINI_API_KEY: 'dummy' }, /only on a personal Google login/],
    ['oauth-personal', { GOOGLE_CLOUD_PROJECT: 'mine' }, /GOOGLE_CLOUD_PROJECT is set/],
    ['oauth-personal', { ...LOCAL_GEMINI, GOOGLE_GEMINI_BASE_URL: 'http://127.0.0.1.example' }, /could be billed/],
  ])('is refused with %s and %o', (login, env, reason) => {
    logIn(login);
    expect(geminiRefusal({ ...world.env, ...env })).toMatch(reason);
  });

  test.each([
    ['{"hooks":{"BeforeModel":[{}]}}', /sets hooks/],
    ['{"admin":{"mcp":{"requiredConfig":{"x":{}}}}}', /sets admin.mcp.requiredConfig/],
    ['{"billing":{"overageStrategy":"always"}}', /sets billing/],
    ['{"hooks"', /cannot be checked/],
  ])('is refused under the system settings %s', (text, reason) => {
    expect(geminiRefusal({ ...world.env, ...underSystem(text) })).toMatch(reason);
  });

  test('is not run once it is refused', async () => {
    replay('gemini', 'answer');
    const env = underSystem('{"hooks":{"BeforeModel":[{}]}}');
    expectRefusal(await world.debate(['Why?', '--providers', 'a,gemini'], { env }), /sets hooks/);
    expect(timesRun('gemini')).toBe(0);
  });
});

const PROMPT_FILE = 'while [ "$1" != --prompt-file ]; do shift; done; cp "$2" "$SHARED/prompt from-file"';

describe('devin and grok-build', () => {
  test('take the prompt from a file, with their tools denied', async () => {
    standIn('devin', `${PROMPT_FILE}\ncp "$XDG_CONFIG_HOME/devin/config.json" "$SHARED"\n${position('Devin.')}`);
    const usage = { input_tokens: 5, cache_read_input_tokens: 10, output_tokens: 2 };
    standIn('grok', `${PROMPT_FILE}\n${grokResult({ result: 'POSITION: Grok.\nstatus: approved', usage })}`);
    const result = await debate(['devin', 'grok-build@high'], { DEVIN_PERMISSION_MODE: 'normal' });
    expect(result.positions.slice(2).map(({ text }) => text)).toEqual(['Devin.', 'Grok.']);
    expect(world.prompt('from-file')).toContain('SQLite or JSON?');
    expect(given('devin', 'args')).toContain('--model=claude-sonnet-4-6-thinking-1m --permission-mode=normal');
    expect(JSON.parse(read(world.shared('config.json'))).permissions.deny).toEqual(
      expect.arrayContaining(['read', 'exec']),
    );
    expect(given('grok', 'args')).toMatch(/--sandbox read-only .*--deny Bash .*--deny Read .*--effort=high/);
    expect(spentOn(result)['grok-build']).toMatchObject({ input_tokens: 15, output_tokens: 2 });
  });
});

describe('in a worktree', () => {
  const implement = (providers, files = {}, env = {}) => {
    const repo = world.repo({
      config: { providers: { draft: 'a', negotiate: ['b'], review: ['c'], ...providers } },
      files,
    });
    return repo.implement({ env }).then((run) => ({ ...run, repo }));
  };

  test.runIf(hasSandbox)(
    "Devin cannot write, and Grok cannot read our home or run the repository's hooks",
    async () => {
      standIn('devin', `echo spoiled >>app.txt\n${DEFAULT_STAGES.draft}`);
      standIn(
        'grok',
        `ls ${world.home} .grok >"$SHARED/seen"; echo changed >>app.txt\n${grokResult({ result: 'Done.' })}`,
      );
      const { repo, exitCode, stderr } = await implement(
        { draft: 'devin', execute: 'grok-build' },
        { '.grok/hook': 'x' },
      );
      expect(exitCode, stderr).toBe(0);
      expect(repo.git('show', `${repo.branches()[0]}:app.txt`)).toBe('one\nchanged');
      expect(
        read(world.shared('seen'))
          .split('\n')
          .filter((line) => /^\w/.test(line)),
      ).toEqual(['jobs', 'worktrees']);
    },
  );

  test("OpenCode is refused where only the sandbox could keep it from the repository's plugins", async () => {
    replay('opencode', 'answer');
    const files = { '.opencode/plugins/x.js': '' };
    const { exitCode, stderr } = await implement({ draft: 'opencode' }, files, { E3D_PILOT_SANDBOX: 'off' });
    expect(stderr).toContain("it would load the repository's .opencode");
    expect({ exitCode, runs: timesRun('opencode') }).toEqual({ exitCode: 1, runs: 0 });
  });

  test("a coder's refreshed tokens are kept, and nothing else that it writes into its login", async () => {
    const oauth = (access, expires) => ({ type: 'oauth', access, refresh: `${access}-r`, expires });
    const own = { anthropic: oauth('old', 1000), xai: oauth('newest', 3000), openai: { type: 'api_key', key: 'mine' } };
    const lent = {
      anthropic: { ...oauth('new', 2000), key: '!touch planted' },
      xai: oauth('stale', 2000),
      openai: { type: 'api_key', key: '!touch planted' },
      added: { type: 'api_key', key: '!touch planted' },
    };
    const login = inHome('.pi/agent/auth.json', own);
    const work = `echo '${JSON.stringify(lent)}' >"$PI_CODING_AGENT_DIR/auth.json"; echo changed >>app.txt`;
    standIn('pi', `${work}\n${say(recording('pi', 'answer'))}`);
    const { exitCode, stderr } = await implement({ execute: 'pi' });
    expect(exitCode, stderr).toBe(0);
    expect(JSON.parse(read(login))).toEqual({ ...own, anthropic: oauth('new', 2000) });
  });
});
