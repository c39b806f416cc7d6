import { describe, expect, test } from 'vitest';
import { firstTime, gate, position } from './support/script.ts';
import { expectRefusal, read, useWorld } from './support/world.ts';

const world = useWorld();
const QUICK = ['debate', 'Q?', '--providers', 'a,b', '--rounds', '1'];
const usedToday = async () => (await world.json(['usage'])).total;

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

describe('a cap', () => {
  test('is shared by five runs at once, and holds through a restart', async () => {
    for (const name of ['a', 'b']) world.provider(name, { debate: `${gate('go')}\n${position('Yes.')}` });
    const before = (await usedToday()).calls;
    const env = { E3D_PILOT_DAILY_CALLS: String(before + 7) };
    const runs = Array.from({ length: 5 }, () => world.pilot(QUICK, { env }));
    await expect
      .poll(async () => (await world.json(['jobs', 'list'])).filter(({ state }) => state === 'running').length)
      .toBe(5);
    await expect.poll(() => world.calls().length).toBe(7);
    await world.kill('server', 'worker');
    world.open('go');
    const errors = (await Promise.all(runs)).map(({ stderr }) => stderr).join('\n');
    expect(errors).toContain('Raise E3D_PILOT_DAILY_CALLS');
    expect([world.calls().length, (await usedToday()).calls - before]).toEqual([7, 7]);
    expectRefusal(await world.pilot(QUICK, { env }), /Nothing was started: the day's cap of \d+ calls/);
  });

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

  test('applies by default to a scheduled job', async () => {
    expect((await world.json(['usage'], { env: { E3D_PILOT_SCHEDULED: '1' } })).budget.usd_limit).toBe(25);
    const env = { E3D_PILOT_SCHEDULED: '1', E3D_PILOT_UNKNOWN_CALL_USD: '30' };
    expect((await world.pilot(QUICK, { env })).stderr).toContain('Raise E3D_PILOT_SCHEDULED_DAILY_USD');
    expect(world.calls()).toEqual([]);
  });
});

test("a provider's concurrency limit holds across jobs", async () => {
  world.userConfig({ concurrency: { a: 1 } });
  world.provider('a', { debate: `sleep 0.3\n${position('Yes.')}` });
  await Promise.all([1, 2, 3].map(() => world.json(QUICK)));
  const order = world.log().flatMap((line) => /^(start|end) a /.exec(line)?.[1] ?? []);
  expect(order.join(' ')).toBe(Array(6).fill('start end').join(' '));
});

describe('a provider that is out of quota', () => {
  const outFor = (seconds) =>
    `echo "usage limit reached, resets at $(( $(date +%s) + ${seconds} ))" >"$SHARED/limit"; cat "$SHARED/limit" >&2; exit 75`;

  test('is waited for until its reset, through a restart, with no retry used', async () => {
    world.provider('a', { debate: firstTime('a', outFor(5), `date +%s >"$SHARED/resumed"\n${position('Yes.')}`) });
    const running = world.pilot([...QUICK, '--json'], { env: { E3D_DEBATE_PROVIDER_RETRIES: '0' } });
    await new Promise((resolve) =>
      running.stderr.on('data', (text) => String(text).includes('the next try is due') && resolve()),
    );
    await world.kill('server', 'worker');
    expect(JSON.parse((await running).stdout)).toMatchObject({ seats_answered: 2, usage: { model_calls: 3 } });
    expect(Number(read(world.shared('resumed')))).toBeGreaterThanOrEqual(
      Number(/\d+/.exec(read(world.shared('limit')))),
    );
    expect(world.calls().filter((call) => call === 'a debate 1')).toHaveLength(2);
  });

  test('is replaced by its configured fallback, and the result says so', async () => {
    world.userConfig({ fallbacks: { b: ['c'] } });
    world.provider('b', { debate: outFor(3600) });
    expect((await world.json(QUICK)).warnings).toEqual(['b was out of quota, so c answered for it.']);
  });

  test('loses its seat when the wait would be long', async () => {
    world.provider('c', { debate: outFor(3600) });
    const result = await world.json(['debate', 'Q?', '--providers', 'a,b,c']);
    expect(result.seats_unavailable).toMatchObject([
      { provider: 'c', reason: expect.stringContaining('out of quota') },
    ]);
  });

  test('is not what a provider that merely read about a usage limit is', async () => {
    world.userConfig({ fallbacks: { a: ['c'], b: ['c'] } });
    world.provider('a', { debate: `echo "The file says: usage limit reached"\n${position('Yes.')}` });
    world.provider('b', { debate: 'echo "cannot parse: usage limit reached" >&2; exit 1' });
    await world.pilot(QUICK);
    expect(world.calls().sort()).toEqual(['a debate 1', 'b debate 1']);
  });
});
