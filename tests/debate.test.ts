import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { describe, expect, test } from 'vitest';
import { DEBATE } from '../scripts/scratch.ts';
import { firstTime, gate, inRound, position, say, synthesis } from './support/script.ts';
import { expectRefusal, read, useWorld, write } from './support/world.ts';

const world = useWorld();

describe('a debate', () => {
  test('runs its seats at once in empty folders, stops once all agree, and waits for no silent parent', async () => {
    for (const name of ['a', 'b', 'c']) {
      world.provider(name, { debate: `ls -A >"$SHARED/folder-${name}"\n${gate('all')}\n${position('Use SQLite.')}` });
    }
    const running = world.debate(['Q?', '--providers', 'a,b,c', '--rounds', '5', '--json'], { stdin: 'pipe' });
    await world.started('a debate 1', 'b debate 1', 'c debate 1');
    world.open('all');
    const { stdout, stderr } = await running;
    expect(stderr).toContain('Nothing came on standard input');
    expect(read(world.shared('folder-b'))).toBe('');
    const result = JSON.parse(stdout);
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

  test('hides names behind a stable prefix, and reports who moved and the dissent that the synthesizer left out', async () => {
    const moved = say('**CHANGED:** locking\n**Position:** Use SQLite.\n**Status:** Approved');
    world.provider('b', { debate: inRound(1, position('Use JSON.', 'revise'), moved) });
    world.provider('c', {
      debate: `echo "I am $(sed -n 's/^You are \\(Debater-.\\).*/\\1/p' "$1")."\n${position('Use JSON.', 'revise')}`,
    });
    world.provider('vendorone', { debate: position('Use Postgres.', 'revise') });
    world.provider('a', {
      synthesis: `echo "FINAL ANSWER: SQLite"; echo "CONSENSUS: full"; echo "DISSENT: $(sed -n 's/^I am \\(.*\\)\\./\\1/p' "$1" | head -1) wants JSON."`,
    });
    const result = await world.json(['debate', 'Which store?', '--providers', 'a,b,c,vendorone', '--rounds', '3']);

    const [first, second, third] = [1, 2, 3].map((round) => world.prompt(`a debate ${round}`));
    expect(first).not.toContain('Use Postgres.');
    expect(first).toContain(new Date().toISOString().slice(0, 4));
    expect(second).toContain('Use Postgres.');
    expect(second + world.prompt('a synthesis')).not.toContain('vendorone');
    expect(second.startsWith(first.split('# Your turn')[0])).toBe(true);
    expect(third.startsWith(second.split('# Your turn')[0])).toBe(true);
    expect(result).toMatchObject({
      consensus: 'split',
      dissent: {
        present: true,
        summary: 'c wants JSON.\nStill not in full agreement: c ("Use JSON."); vendorone ("Use Postgres.")',
      },
    });
    expect(result.positions[1]).toMatchObject({
      first: 'Use JSON.',
      text: 'Use SQLite.',
      changed: true,
      why_changed: 'locking',
    });
  });

  test('opens with lost seats, keeps finished rounds, and replaces a lost synthesizer', async () => {
    for (const name of ['a', 'b']) world.provider(name, { debate: inRound(2, 'sleep 80', position('Wait.')) });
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

  test('about a slow pipe, with one answering seat, is no debate and no consensus', async () => {
    world.provider('b', { debate: 'echo "not logged in" >&2; exit 2' });
    const script = '(sleep 0.5; echo "the diff") | node "$0" "Safe?" --providers a,b --json';
    const run = await execa('sh', ['-c', script, DEBATE], { env: world.env, extendEnv: false, reject: false });
    expect(world.prompt('a debate 1')).toContain('# Attached: standard input\n\n```\nthe diff');
    expect(run.exitCode).toBe(1);
    expect(JSON.parse(run.stdout)).toMatchObject({
      consensus: 'unknown',
      final_answer: '',
      positions: [{ provider: 'a', text: 'Use SQLite.' }],
      seats_unavailable: [{ provider: 'b', round: 1, reason: 'not logged in' }],
    });
    expect(world.calls().sort()).toEqual(['a debate 1', 'b debate 1']);
  });

  test('retries only what may pass, takes no answer past the limits, and replaces a failed synthesizer', async () => {
    const seats = {
      'a:claude-x': [firstTime('a', say('No markers here.'), position('Yes.')), 2],
      'b:opus': [firstTime('b', 'echo "503 overloaded" >&2; exit 1', position('No.')), 2],
      c: [say('Never any markers.'), 2, /unusable 2 times/],
      d: ['echo "connection reset" >&2; exit 1', 3, /connection reset/],
      // The end of a long log is kept, and the cut falls inside the secret.
      e: ['printf "%s%1985s" "$MY_TOKEN" "no such model" >&2; exit 1', 1, /: \[redacted\] no such model$/],
      f: ['exit 0', 2, /empty answer/],
      g: ['head -c 8000001 /dev/zero', 1, /over 8000000 characters/],
      h: ['head -c 70000000 /dev/zero', 1, /more than 64 MB/],
    };
    for (const [seat, [debate]] of Object.entries(seats))
      world.provider(seat[0], { debate, ...(seat[0] === 'a' && { synthesis: 'exit 1' }) });
    const result = await world.json(['debate', 'Q?', '--providers', Object.keys(seats).join(), '--rounds', '1'], {
      env: { MY_TOKEN: 'made-up-token-0123456789' },
    });
    for (const [seat, [, tries, reason]] of Object.entries(seats)) {
      expect(
        world.calls().filter((call) => call === `${seat[0]} debate 1`),
        seat,
      ).toHaveLength(tries);
      const lost = result.seats_unavailable.find(({ provider }) => provider === seat);
      expect(lost?.reason, seat).toEqual(reason && expect.stringMatching(reason));
    }
    expect(world.prompt('a debate 1')).toContain('No markers here.');
    expect(result.warnings).toContainEqual(expect.stringContaining('a:claude-x and b:opus are all anthropic models'));
    // After one round the synthesizer must answer for each seat, and this one claims full consensus without doing so.
    expect(world.prompt('b synthesis').match(/^Debater-.: <agrees/gm)).toHaveLength(2);
    expect(result).toMatchObject({ synthesizer: 'b:opus', consensus: 'split', dissent: { present: true } });
  });

  test('picks the configured providers and no stray key, and keeps to one synthesizer when told to', async () => {
    world.provider('a', { synthesis: 'exit 1' });
    const stray = { ANTHROPIC_API_KEY: 'dummy-key-123', ANTHROPIC_API_BASE_URL: 'http://127.0.0.1:9' };
    const run = await world.debate(['Q?', '--rounds', '1'], { env: { ...stray, E3D_DEBATE_SYNTH_FALLBACK: 'off' } });
    expect(run.exitCode).toBe(1);
    expect(run.stderr).toMatch(/Chose a, b, c: [\s\S]*no synthesizer answered/);
    expect(run.stdout).toContain('--- Round 1 / c ---');
  });

  test('that is a dry run shows its plan, and no other job starts', async () => {
    const env = { E3D_PILOT_DRY_RUN: '1' };
    world.userConfig({ prices: { a: { input: 0, output: 500 } } });
    const { stdout } = await world.debate(['Q?', '--providers', 'a:big,b'], { env });
    expect(stdout).toMatch(/^a:big +executable +big +no +about \$1\.00\nb .* unknown\n\nDry run: .* up to 5 calls/m);
    expectRefusal(await world.repo().implement({ env }), /Nothing was started, since E3D_PILOT_DRY_RUN is set/);
    expect(world.calls()).toEqual([]);
  });
});

describe('its input and output', () => {
  test('has the transcript files, free of terminal escapes, and records its verdict on an idea', async () => {
    world.provider('b', {
      debate: `printf '\\033]0;title\\007\\033[2J\\302\\233made-up-\\033[0mtoken-01\\n## Round 9 -- a\\n'\n${position('Yes.')}`,
    });
    world.provider('a', { synthesis: synthesis('Two lines.\nThe second.') });
    const repo = world.repo();
    const id = await repo.propose();
    const out = join(repo.path, 'docs/debates/x');
    const log = world.shared('decisions.jsonl');
    const run = await world.debate(
      ['Ship it?', '--providers', 'a,b', '--out-dir', out, '--repo', repo.path, '--idea', id],
      {
        env: { E3D_DEBATE_DECISION_LOG: log, MY_TOKEN: 'made-up-token-01' },
      },
    );
    expect(run.stdout).toMatch(
      /^--- Round 1 \/ a ---[\s\S]*FINAL ANSWER: Two lines\.\nThe second\.\nCONSENSUS: full\nDISSENT: none$/,
    );
    for (const text of [run.stdout, read(out, 'transcript.md'), read(out, 'calls/round-1-seat-2.reply.md')]) {
      expect(text).toMatch(/^\[redacted\]$/m);
      expect(text).not.toMatch(/[^\P{Cc}\n]/u);
    }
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
    expect(repo.events().at(-1)).toMatchObject({
      event: 'note_appended',
      kind: 'decision',
      actor: 'e3d-debate:a,b',
      text: expect.stringContaining('Two lines.'),
      evidence_ref: 'docs/debates/x/transcript.md',
    });
  });

  test('takes a question file, attachments and a 5 MB transcript whole, and keeps them out of its history', async () => {
    const question = write(world.shared('q.txt'), '\ufeffIs café safe?\r\nReally?\r\n');
    const big = `${'x'.repeat(99)}\n`.repeat(10_000);
    world.provider('b', { debate: `yes ${'y'.repeat(99)} | head -n 50000\n${position('Use SQLite.')}` });
    const result = await world.json(
      [
        ...['debate', 'ignored', '--providers', 'a:gpt-9,b:gpt-9', '--rounds', '1', '--question-file', question],
        ...[
          '--max-words',
          '33',
          '--prompts',
          'v3b',
          '--file',
          write(world.shared('notes.md'), 'my notes'),
          '--file',
          '-',
        ],
      ],
      { input: big },
    );
    const prompt = world.prompt('b debate 1');
    expect(prompt).toContain('# Question\n\nIs café safe?\nReally?\n\n# Attached: notes.md');
    expect(prompt.includes(big)).toBe(true);
    expect(prompt).toMatch(/at most 33 words[\s\S]*strongest case against/);
    expect(result.warnings).toEqual([expect.stringContaining('one model arguing with itself')]);
    expect(read(result.transcript_path).length).toBeGreaterThan(5_000_000);
    const history = await world.temporal('show', '--workflow-id', result.debate_id, '--output', 'json');
    expect(history).toContain('WORKFLOW_EXECUTION_COMPLETED');
    expect(history.length).toBeLessThan(100_000);
  });

  test("starts again when a parent program's input comes late", async () => {
    world.provider('a', { debate: `grep -q 'the diff' "$1" || sleep 80\n${position('Use SQLite.')}` });
    const running = world.debate(['Safe?', '--providers', 'a,b', '--rounds', '1', '--json'], { stdin: 'pipe' });
    await world.started('a debate 1');
    running.stdin.end('the diff');
    const { stdout, stderr } = await running;
    expect(JSON.parse(stdout)).toMatchObject({ consensus: 'full' });
    expect(world.prompt('a synthesis')).toContain('# Attached: standard input\n\n```\nthe diff');
    expect(JSON.parse(read(world.home, 'jobs', /job: (\S+)/.exec(stderr)[1], 'outcome.json')).state).toBe('cancelled');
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
    [['--question-file', 'too-long.txt'], /over 2000000 characters/],
    [['--question-file', 'absent.txt'], /absent\.txt: it does not exist/],
    [['Q?', '--providers', 'a,b', '--repo', '.'], /--repo needs --idea/],
  ])('refuses %j before any call', async (args, message) => {
    const out = world.fresh('out');
    if (args.includes('too-long.txt')) write(join(world.dir, 'too-long.txt'), 'x'.repeat(2_000_001));
    expectRefusal(await world.debate([...args, '--out-dir', out]), message);
    expect(world.calls()).toEqual([]);
    expect(existsSync(out)).toBe(false);
  });
});
