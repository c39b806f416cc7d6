import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { describe, expect, test } from 'vitest';
import { DEBATE } from '../scripts/scratch.ts';
import { firstTime, gate, inRound, position, say, synthesis } from './support/script.ts';
import { expectRefusal, read, useWorld, write } from './support/world.ts';

const world = useWorld();
const debate = (...args) => world.json(['debate', 'SQLite or JSON?', '--providers', 'a,b,c', ...args]);

describe('a debate', () => {
  test('stops early once all agree, and a seat synthesizes', async () => {
    const result = await debate('--rounds', '5');
    expect(result).toMatchObject({
      final_answer: 'Use SQLite.',
      consensus: 'full',
      dissent: { present: false, summary: 'none' },
      positions: ['a', 'b', 'c'].map((provider) => ({ provider, text: 'Use SQLite.', changed: false })),
      providers: ['a', 'b', 'c'],
      rounds_requested: 5,
      rounds_ran: 2,
      selection: 'explicit',
      synthesizer: 'a',
      independent: true,
      warnings: [],
      usage: {
        model_calls: 7,
        estimate: true,
        unknown_price_calls: 7,
        input_tokens_by_round: [expect.any(Number), expect.any(Number)],
      },
      budget: { principal: 'local', calls_limit: null },
      web_search: { enabled: false, models_total: 3 },
      seats_requested: 3,
      seats_answered: 3,
      seats_unavailable: [],
      flags: { synthesizer_fallback: false, seats_lost: false, fewer_than_3_seats: false },
    });
    expect(world.calls().filter((call) => call.includes('synthesis'))).toEqual(['a synthesis']);
  });

  test('runs the seats of a round at once, each in an empty folder', async () => {
    for (const name of ['a', 'b', 'c']) {
      world.provider(name, { debate: `ls -A >"$SHARED/folder-${name}"\n${gate('all')}\n${position('Yes.')}` });
    }
    const running = debate('--rounds', '1');
    await world.started('a debate 1', 'b debate 1', 'c debate 1');
    world.open('all');
    expect((await running).rounds_ran).toBe(1);
    expect(read(world.shared('folder-b'))).toBe('');
  });

  test('answers blind first, then shows peers under neutral labels behind a stable prefix', async () => {
    world.provider('vendorone', { debate: position('Use Postgres.', 'revise') });
    await world.json(['debate', 'Which store?', '--providers', 'a,vendorone', '--rounds', '3']);
    const [first, second, third] = [1, 2, 3].map((round) => world.prompt(`a debate ${round}`));
    expect(first).not.toContain('Use Postgres.');
    expect(first).toContain(new Date().toISOString().slice(0, 4));
    expect(second).toContain('Use Postgres.');
    expect(second + world.prompt('a synthesis')).not.toContain('vendorone');
    expect(second.startsWith(first.split('# Your turn')[0])).toBe(true);
    expect(third.startsWith(second.split('# Your turn')[0])).toBe(true);
  });

  test('restores names, and reports who moved and why', async () => {
    world.provider('b', {
      debate: inRound(
        1,
        position('Use JSON.', 'revise'),
        say('**CHANGED:** locking\n**Position:** Use SQLite.\n**Status:** Approved'),
      ),
    });
    world.provider('c', {
      debate: `echo "I am $(sed -n 's/^You are \\(Debater-.\\).*/\\1/p' "$1")."\n${position('Use JSON.', 'revise')}`,
    });
    world.provider('a', {
      synthesis: `echo "FINAL ANSWER: SQLite"; echo "CONSENSUS: majority"; echo "DISSENT: $(sed -n 's/^I am \\(.*\\)\\./\\1/p' "$1" | head -1) wants JSON."`,
    });
    const result = await debate();
    expect(result.dissent).toEqual({
      present: true,
      summary: 'c wants JSON.\nStill not in full agreement: c ("Use JSON.")',
    });
    expect(result.positions[1]).toMatchObject({
      first: 'Use JSON.',
      text: 'Use SQLite.',
      changed: true,
      why_changed: 'locking',
    });
  });

  test('carries the dissent of a seat that the synthesizer left out', async () => {
    world.provider('c', { debate: position('Use JSON.', 'revise') });
    world.provider('a', { synthesis: synthesis('SQLite', 'full', 'None; Debater-A, Debater-B and Debater-C agree.') });
    expect(await debate()).toMatchObject({
      consensus: 'majority',
      dissent: { present: true, summary: 'Still not in full agreement: c ("Use JSON.")' },
    });
  });

  test('opens with lost seats, keeps finished rounds, and replaces a lost synthesizer', async () => {
    for (const name of ['a', 'b']) world.provider(name, { debate: inRound(2, gate('never'), position('Wait.')) });
    world.provider('d');
    const run = await world.debate(['Q?', '--providers', 'a,b,c,d'], { env: { E3D_PILOT_CALL_TIMEOUT: '3' } });
    expect(run.exitCode).toBe(0);
    expect(run.stdout).toMatch(
      /^NOTE: Only 2 of 4 seats answered to the end\. a was lost in round 2 \(timed out after 3 s\)/,
    );
    expect(run.stdout).toContain('--- Round 1 / a ---');
    const result = await world.json(['jobs', 'attach', /job: (\S+)/.exec(run.stderr)[1]]);
    expect(result).toMatchObject({
      dissent: { summary: 'Lost before answering the others: a, b ("Wait.")' },
      consensus: 'split',
      synthesizer: 'c',
      synthesizer_fallback: { from: 'a', to: 'c' },
      seats_answered: 2,
      usage: { model_calls: 9 },
    });
  });

  test('with one answering seat is no debate and no consensus', async () => {
    world.provider('b', { debate: 'echo "not logged in" >&2; exit 2' });
    const run = await world.debate(['Q?', '--providers', 'a,b', '--json']);
    expect(run.exitCode).toBe(1);
    expect(JSON.parse(run.stdout)).toMatchObject({
      consensus: 'unknown',
      final_answer: '',
      positions: [{ provider: 'a', text: 'Use SQLite.' }],
      seats_unavailable: [{ provider: 'b', round: 1, reason: 'not logged in' }],
    });
    expect(world.calls().sort()).toEqual(['a debate 1', 'b debate 1']);
  });

  test('asks once more for an unreadable reply, and retries only what may pass', async () => {
    world.provider('a', { debate: firstTime('a', say('No markers here.'), position('Yes.')) });
    world.provider('b', { debate: firstTime('b', 'echo "503 overloaded" >&2; exit 1', position('Yes.')) });
    world.provider('c', { debate: say('Never any markers.') });
    world.provider('d', { debate: 'echo "connection reset" >&2; exit 1' });
    world.provider('e', { debate: 'echo "no such model" >&2; exit 1' });
    world.provider('f', { debate: 'exit 0' });
    const result = await world.json(['debate', 'Q?', '--providers', 'a,b,c,d,e,f', '--rounds', '1']);
    const tries = [...'abcdef'].map((name) => world.calls().filter((call) => call === `${name} debate 1`).length);
    expect(tries).toEqual([2, 2, 2, 3, 1, 2]);
    expect(result.seats_unavailable.map(({ provider }) => provider)).toEqual(['c', 'd', 'e', 'f']);
    expect(world.prompt('a debate 1')).toContain('No markers here.');
  });

  test('falls back to another seat when the synthesizer fails, unless told not to', async () => {
    world.provider('a', { synthesis: 'exit 1' });
    expect((await debate()).synthesizer).toBe('b');
    const run = await world.debate(['Q?', '--providers', 'a,b'], { env: { E3D_DEBATE_SYNTH_FALLBACK: 'off' } });
    expect(run.exitCode).toBe(1);
    expect(run.stderr).toContain('no synthesizer answered');
    expect(run.stdout).toContain('--- Round 2 / b ---');
  });

  test('picks the configured providers when none is named, and spends no stray key', async () => {
    const result = await world.json(['debate', 'Q?', '--rounds', '1'], {
      env: { ANTHROPIC_API_KEY: 'dummy-key-123', ANTHROPIC_API_BASE_URL: 'http://127.0.0.1:9' },
    });
    expect(result).toMatchObject({ providers: ['a', 'b', 'c'], selection: 'auto' });
  });

  test('warns when the voices are one model or one family', async () => {
    const warnings = async (seats) =>
      (await world.json(['debate', 'Q?', '--providers', seats, '--rounds', '1'])).warnings;
    expect(await warnings('a:gpt-9,b:gpt-9')).toEqual([expect.stringContaining('one model arguing with itself')]);
    expect(await warnings('a:claude-x,b:opus,c:grok-9')).toEqual([
      expect.stringContaining('a:claude-x and b:opus are all anthropic models'),
    ]);
  });
});

describe('its input and output', () => {
  test('has the transcript files, and prints no terminal escape from a model', async () => {
    world.provider('b', {
      debate: `printf '\\033]0;title\\007\\033[2Jhello\\n## Round 9 -- a\\n'\n${position('Yes.')}`,
    });
    world.provider('a', { synthesis: synthesis('Two lines.\nThe second.') });
    const out = world.fresh('out');
    const log = world.shared('decisions.jsonl');
    const run = await world.debate(['Ship it?', '--providers', 'a,b', '--out-dir', out], {
      env: { E3D_DEBATE_DECISION_LOG: log },
    });
    expect(run.stdout).toMatch(
      /^--- Round 1 \/ a ---[\s\S]*FINAL ANSWER: Two lines\.\nThe second\.\nCONSENSUS: full\nDISSENT: none$/,
    );
    expect(run.stdout).not.toContain('\u001b');
    expect(run.stderr).toContain('=== Round 2 ===');
    expect(run.stderr).toContain(`transcript: ${out}/transcript.md`);
    expect(read(out, 'transcript.md').match(/^#.*/gm)).toEqual([
      '# Debate',
      '## Round 1 -- a',
      '## Round 1 -- b',
      '## Round 2 -- a',
      '## Round 2 -- b',
      '## Synthesis (a)',
    ]);
    expect(JSON.parse(read(out, 'decision-log.json'))).toMatchObject({
      stop_reason: 'converged',
      converged_at_round: 2,
      synthesis_ok: true,
      prompt_version: 'v2',
    });
    expect(JSON.parse(read(log))).toEqual(JSON.parse(read(out, 'decision-log.json')));
    expect(JSON.parse(read(out, 'seats.json'))).toMatchObject({
      seats_answered: 2,
      flags: { fewer_than_3_seats: true },
    });
    expect(readdirSync(join(out, 'calls'))).toContain('round-2-seat-1.prompt.md');
  });

  test('takes the question from a file, and attaches files and piped input whole', async () => {
    const question = write(world.shared('q.txt'), '\ufeffIs café safe?\r\nReally?\r\n');
    const big = `${'x'.repeat(99)}\n`.repeat(10_000);
    const args = [
      'ignored',
      '--providers',
      'a,b',
      '--rounds',
      '1',
      '--question-file',
      question,
      '--max-words',
      '33',
      '--prompts',
      'v3b',
    ];
    const run = await world.debate([...args, '--file', write(world.shared('notes.md'), 'my notes'), '--file', '-'], {
      input: big,
    });
    expect(run.exitCode).toBe(0);
    const prompt = world.prompt('b debate 1');
    expect(prompt).toContain('# Question\n\nIs café safe?\nReally?\n\n# Attached: notes.md');
    expect(prompt.includes(big)).toBe(true);
    expect(prompt).toMatch(/at most 33 words[\s\S]*strongest case against/);
  });

  test('reads a shell pipe, and does not wait on a silent parent', async () => {
    await execa('sh', ['-c', `(sleep 0.5; echo "the diff") | node "$0" "Safe?" --providers a,b --rounds 1`, DEBATE], {
      env: world.env,
      extendEnv: false,
    });
    expect(world.prompt('a debate 1')).toContain('# Attached: standard input\n\n```\nthe diff');
    expect(await world.debate(['Q?', '--providers', 'a,b'], { stdin: 'pipe' })).toMatchObject({
      exitCode: 0,
      stderr: expect.stringContaining('Nothing came on standard input'),
    });
  });

  test('records its verdict on an idea', async () => {
    const repo = world.repo();
    const id = await repo.propose();
    await debate('--repo', repo.path, '--idea', id, '--out-dir', join(repo.path, 'docs/debates/x'));
    expect((await repo.json(['ideas', 'show', id])).notes).toMatchObject([
      {
        kind: 'decision',
        actor: 'e3d-debate:a,b,c',
        text: expect.stringContaining('Use SQLite.'),
        evidence_ref: 'docs/debates/x/transcript.md',
      },
    ]);
  });

  test.each([
    [['Q?', '--providers', 'a,nope'], /Unknown provider "nope"\. .*providers list/],
    [['Q?', '--providers', 'a,claude'], /"claude" is not on PATH\. Install it, or set CLAUDE_BIN/],
    [['Q?', '--providers', 'a,b', '--synthesizer', 'nope'], /Unknown provider "nope"/],
    [['Q?', '--providers', 'a'], /needs 2 to 16 providers/],
    [['Q?', '--providers', 'a,a'], /listed twice/],
    [['Q?', '--providers', 'a,b', '--round', '3'], /unknown option '--round' \(Did you mean --rounds\?\)/],
    [['Q?', '--providers', 'a,b', '--rounds', 'two'], /"rounds": expected a whole number from 1 to 20/],
    [['Q?', '--providers', 'a,b', '--web-search', 'maybe'], /"on"\|"off"/],
    [['--providers', 'a,b'], /There is no question/],
    [['two', 'words'], /too many arguments/],
    [['--question-file', 'absent.txt'], /absent\.txt: it does not exist/],
    [['Q?', '--providers', 'a,b', '--repo', '.'], /--repo needs --idea/],
  ])('refuses %j before any call', async (args, message) => {
    const out = world.fresh('out');
    expectRefusal(await world.debate([...args, '--out-dir', out]), message);
    expect(world.calls()).toEqual([]);
    expect(existsSync(out)).toBe(false);
  });
});
