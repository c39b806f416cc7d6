import { describe, expect, test } from 'vitest';
import { firstTime, gate, position } from './support/script.ts';
import { expectRefusal, read, useWorld } from './support/world.ts';

const world = useWorld();
const QUICK = ['debate', 'Q?', '--providers', 'a,b', '--rounds', '1'];
const usedToday = async () => (await world.json(['usage'])).total;

const outFor = (seconds) =>
  `echo "usage limit reached, resets at $(( $(date +%s) + ${seconds} ))" >"$SHARED/limit"; cat "$SHARED/limit" >&2; exit 75`;
const hasSaid = (run, words) =>
  new Promise((resolve) => run.stderr.on('data', (text) => String(text).includes(words) && resolve()));

describe('usage', () => {
  test('is priced by the user or the price table, and an unknown price stays unknown', async () => {
    world.userConfig({ prices: { a: { input: 1000, output: 2000 } } });
    const { debate_id, usage } = await world.json(QUICK);
    const report = await world.json(['usage', '--job', debate_id]);
    const { a, b } = report.by_provider;
    expect(a.usd).toBeCloseTo((a.input_tokens + 2 * a.output_tokens) / 1000);
    expect([a.calls, b.calls, b.unknown_price_calls, report.calls.length]).toEqual([2, 1, 1, 3]);
    expect(usage).toMatchObject({ usd: a.usd, unknown_price_calls: 1 });
    const { stdout } = await world.pilot(['usage']);
    expect(stdout).toMatch(/^b +1 .* unknown$/m);
    expect(stdout).toMatch(/\$[\d.]+ \+ 1 of unknown price/);
  });
});

test('through a restart, five runs share one cap, and a quota is waited out with no retry used', async () => {
  for (const name of ['a', 'b']) world.provider(name, { debate: `${gate('go')}\n${position('Yes.')}` });
  const env = { E3D_PILOT_DAILY_CALLS: String((await usedToday()).calls + 7) };
  const capped = Array.from({ length: 5 }, () => world.pilot(QUICK, { env }));
  await Promise.all(capped.map((run) => hasSaid(run, 'job: ')));
  await expect.poll(() => world.calls().length).toBe(7);

  world.provider('c', { debate: firstTime('c', outFor(4), position('Yes.')) });
  world.provider('d');
  const waiting = world.debate(['Q?', '--providers', 'c,d', '--rounds', '1', '--json'], {
    env: { E3D_DEBATE_PROVIDER_RETRIES: '0' },
  });
  await hasSaid(waiting, 'the next try is due');
  await world.kill('server', 'worker');
  world.open('go');

  expect((await Promise.all(capped)).map(({ stderr }) => stderr).join()).toContain('Raise E3D_PILOT_DAILY_CALLS');
  const result = JSON.parse((await waiting).stdout);
  expect(result).toMatchObject({ seats_answered: 2, usage: { model_calls: 3 } });
  // The restart may well outlast the wait, so it is the timer that shows how long the call would have waited.
  const { events } = JSON.parse(await world.temporal('show', '--workflow-id', result.debate_id, '--output', 'json'));
  const { eventTime, timerStartedEventAttributes: timer } = events.find((event) => event.timerStartedEventAttributes);
  const reset = Number(/\d+/.exec(read(world.shared('limit'))));
  expect(Math.ceil(Date.parse(eventTime) / 1000 + Number.parseFloat(timer.startToFireTimeout))).toBeGreaterThanOrEqual(
    reset,
  );
  expect(world.calls().filter((call) => call === 'c debate 1')).toHaveLength(2);
  expect(world.calls().filter((call) => /^[ab] /.test(call))).toHaveLength(7);
  expect((await usedToday()).calls).toBe(Number(env.E3D_PILOT_DAILY_CALLS) + 3);
  expectRefusal(await world.pilot(QUICK, { env }), /Nothing was started: the day's cap of \d+ calls/);
});

describe('a cap', () => {
  test('in dollars does not count an unknown price as zero', async () => {
    world.provider('a', { debate: position('No.', 'revise') });
    const run = await world.pilot([...QUICK, '--rounds', '3', '--json'], { env: { E3D_PILOT_RUN_USD: '6.5' } });
    expect(run.stderr).toContain("the run's cap of $6.50 leaves no room for $1.00 more ($6.00 used)");
    expect(JSON.parse(run.stdout).positions).toHaveLength(2);
    expect(world.calls()).toHaveLength(6);
  });

  test('that cannot cover the shortest debate buys none of it', async () => {
    expectRefusal(await world.pilot(QUICK, { env: { E3D_PILOT_RUN_USD: '2' } }), /Nothing was started.*\$3\.00 more/);
    expect(world.calls()).toEqual([]);
  });

  test('in tokens, set once in the user config, stops an implementation before its coder', async () => {
    world.userConfig({ settings: { E3D_PILOT_RUN_TOKENS: 150_000 } });
    const { result } = await world.repo().implement();
    expect(result.failure).toMatchObject({
      stage: 'execute',
      reason: expect.stringContaining('Raise E3D_PILOT_RUN_TOKENS'),
    });
    expect(world.calls().sort()).toEqual(['a draft', 'a negotiate', 'b negotiate']);
  });

  test('that is mistyped is refused by name, and so is a value that is no number', async () => {
    world.userConfig({ settings: { https_proxy: '', CLAUDE_MODEL: 'opus', E3D_PILOT_DAILY_USDD: 5 } });
    expectRefusal(await world.pilot(QUICK), /config\.json is invalid: unknown key "settings\.E3D_PILOT_DAILY_USDD"/);
    expectRefusal(await world.pilot(QUICK, { env: { E3D_PILOT_RUN_USD: '5,50' } }), /E3D_PILOT_RUN_USD is invalid/);
    expect(world.calls()).toEqual([]);
  });

  test('applies by default to a scheduled job', async () => {
    expect((await world.json(['usage'], { env: { E3D_PILOT_SCHEDULED: '1' } })).budget.usd_limit).toBe(25);
    const env = { E3D_PILOT_SCHEDULED: '1', E3D_PILOT_UNKNOWN_CALL_USD: '30' };
    expect((await world.pilot(QUICK, { env })).stderr).toContain('Raise E3D_PILOT_SCHEDULED_DAILY_USD');
    expect(world.calls()).toEqual([]);
  });
});

test("a provider's concurrency limit holds across jobs", async () => {
  const settings = { A_MODEL: 'large', ACME_API_KEY: 'dummy', NODE_EXTRA_CA_CERTS: '', CLUADE_MODEL: 'opus' };
  world.userConfig({ settings, concurrency: { a: 1, cluade: 1 } });
  world.provider('a', { debate: `[ "$A_MODEL" = large ] || exit 1\nsleep 0.5\n${position('Yes.')}` });
  const [{ stderr }] = await Promise.all([1, 2].map(() => world.pilot(QUICK)));
  expect(stderr).toMatch(/"concurrency\.cluade" in .* has no effect/);
  expect(stderr.match(/settings\.\w+/g)).toEqual(['settings.CLUADE_MODEL']);
  const order = world.log().flatMap((line) => /^(start|end) a /.exec(line)?.[1] ?? []);
  expect(order.join(' ')).toBe(Array(4).fill('start end').join(' '));
});

test('a spent quota goes to the fallback or loses its seat, and merely reading about one is neither', async () => {
  world.userConfig({ fallbacks: { a: ['spare'], b: ['spare'], d: ['spare'] } });
  world.provider('spare');
  world.provider('a', { debate: `echo "The file says: usage limit reached"\n${position('Use SQLite.')}` });
  for (const name of ['b', 'c']) world.provider(name, { debate: outFor(3600).replaceAll('/limit', `/limit-${name}`) });
  world.provider('d', { debate: 'echo "cannot parse: usage limit reached" >&2; exit 1' });
  const result = await world.json(['debate', 'Q?', '--providers', 'a,b,c,d', '--rounds', '1']);
  expect(result.warnings.slice(1)).toEqual(['b was out of quota, so spare answered for it.']);
  expect(result.seats_unavailable).toMatchObject([
    { provider: 'c', reason: expect.stringMatching(/^out of quota/) },
    { provider: 'd', reason: expect.stringMatching(/^exited with status 1/) },
  ]);
  expect(world.calls().filter((call) => call.startsWith('spare'))).toHaveLength(1);
});
