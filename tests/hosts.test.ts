import { existsSync, readdirSync, rmSync, symlinkSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { test, vi } from 'vitest';
import { openStore } from '../src/hosts/open.ts';
import { SharedDay } from '../src/hosts/spend.ts';
import { dayFile, today } from '../src/spend/governor.ts';
import { appendRow } from '../src/spend/tally.ts';
import { task, WRITE } from './support/autopilot.ts';
import { useClusters } from './support/cluster.ts';
import { IDEATING } from './support/fleet.ts';
import { SMALL } from './support/ideas.ts';
import { listen, never } from './support/listener.ts';
import { ANSWER } from './support/mock-models.ts';
import { DEFAULT_STAGES, gate, position } from './support/script.ts';
import { BUCKET_SECRET, startBucket } from './support/seaweed.ts';
import { everythingIn, expectRefusal, read, write } from './support/world.ts';

const newCluster = useClusters();

const QUESTION = 'Which database suits the zebra ledger?';
const debate = (providers, ...flags) => ['debate', QUESTION, '--providers', providers, '--rounds', '1', ...flags];
const held = (name) => ({ debate: `${gate(name)}\n${DEFAULT_STAGES.debate}` });
/** For polls that each run a command. */
const SLOWLY = { interval: 500 };
// These run at once, and mostly wait for dead workers to be noticed.
vi.setConfig({ testTimeout: 240_000 });

test.concurrent('a host with no model holds a debate, and a killed or stopped worker costs no finished call', async (context) => {
  const { expect } = context;
  const cluster = newCluster(context);
  const key = 'north-key-0123456789abcdef';
  const a = { debate: position(`Use SQLite, says ${key}.`) };
  const stuck = { debate: `echo $$ >"$SHARED/stuck"\nwhile [ -d "$SHARED" ]; do sleep 1; done` };
  const after = { debate: `kill -0 "$(cat "$SHARED/stuck")" && exit 2\n${DEFAULT_STAGES.debate}` };
  const mount = join(cluster.dir, 'mount');
  symlinkSync(cluster.store, mount);
  const north = cluster.host('north', { a, b: held('b'), e: stuck }, { NORTH_API_KEY: key, E3D_PILOT_STORE: mount });
  const south = cluster.host('south', { a, b: {}, c: held('drain'), d: held('cancel'), e: after, mine: {} });
  const laptop = cluster.host('laptop');
  const chunk = { choices: [{ index: 0, delta: { content: ANSWER }, finish_reason: 'stop' }] };
  const api = await listen(() => ({
    headers: { 'content-type': 'text/event-stream' },
    body: `data: ${JSON.stringify(chunk)}\n\n`,
  }));
  context.onTestFinished(api.close);
  api.onNext(/^POST/, never);
  write(join(north.home, 'config.json'), JSON.stringify({ endpoints: { h: { base_url: api.url, model: 'm' } } }));
  const inTransit = (ending = '') =>
    readdirSync(join(cluster.store, 'e3d-store/calls')).filter(
      (name) => !name.startsWith('draft') && name.endsWith(ending),
    );

  await Promise.all([north.worker(), laptop.json(['engine', 'start'])]);
  const { job_id } = await laptop.json(debate('a,b,e,h', '--detach'), { env: { E3D_PILOT_HOST_WAIT: '10' } });
  await cluster.started('b@north debate 1', 'e@north debate 1');
  await expect.poll(async () => (await laptop.json(['usage'])).total.calls, SLOWLY).toBe(1);
  await expect.poll(() => api.matching(/^POST/)).toHaveLength(1);
  await Promise.all([north.kill(), laptop.kill()]);
  // A program and a request end after their worker has died. Then the host is cut off, with a third call still running.
  cluster.open('b');
  await expect.poll(() => inTransit('.reply')).toHaveLength(2);
  rmSync(mount);
  const worker = await south.worker('--providers', 'a,b,c,d,e');
  const attached = await laptop.pilot(['jobs', 'attach', job_id]);
  expect(attached.stderr).toContain('host north stopped answering, so another takes the call');
  expect(attached.stdout).toContain('Use SQLite, says [redacted].');
  expect(attached.stderr).not.toMatch(/on host south/);
  expect(cluster.calls().sort()).toEqual([
    'a@north debate 1',
    'a@south synthesis',
    'b@north debate 1',
    'e@north debate 1',
    'e@south debate 1',
  ]);
  // The call that was stopped may have been paid for.
  expect((await laptop.json(['usage'])).total.calls).toBe(6);
  expect(api.matching(/^POST/)).toHaveLength(2);

  await expect
    .poll(() => south.json(['jobs', 'list']), SLOWLY)
    .toMatchObject([{ id: job_id, host: 'laptop', state: 'succeeded' }]);
  expect((await south.pilot(['jobs', 'attach', job_id.slice(0, 12)])).stdout).toBe(attached.stdout);
  expect(inTransit()).toEqual([]);
  expect(everythingIn(cluster.store) + everythingIn(laptop.home)).not.toContain(key);

  const cancelled = await laptop.json(debate('d:1,d:2', '--detach'));
  await expect.poll(() => cluster.calls().filter((call) => call.startsWith('d@'))).toHaveLength(2);
  expect(await laptop.json(['jobs', 'cancel', cancelled.job_id])).toMatchObject({ state: 'cancelled' });
  await expect.poll(() => readdirSync(join(south.home, 'guests'))).toEqual([]);

  const draining = laptop.pilot(debate('c:1,c:2', '--json'), {
    env: { E3D_PILOT_HOST_WAIT: '1', E3D_DEBATE_SYNTH_FALLBACK: 'off' },
  });
  await expect.poll(() => cluster.calls().filter((call) => call.startsWith('c@'))).toHaveLength(2);
  expect((await worker.get('/readyz')).status).toBe(200);
  worker.running.kill('SIGTERM');
  await expect.poll(async () => (await worker.get('/readyz')).json()).toMatchObject({ obstacles: ['draining'] });
  await expect
    .poll(() => laptop.json(['hosts']), SLOWLY)
    .toContainEqual(expect.objectContaining({ name: 'south', state: 'draining' }));
  cluster.open('drain');
  expect((await worker.running).exitCode).toBe(0);
  const { stdout, stderr } = await draining;
  expect(JSON.parse(stdout).positions).toHaveLength(2);
  expect(stderr).toMatch(/no synthesizer answered.*no worker that has c is answering/);
  expectRefusal(await laptop.pilot(debate('c:1,c:2')), /"c:1" is not available: host south is stopped/);
  expectRefusal(await laptop.pilot(debate('mine:1,mine:2')), /Unknown provider "mine", and no worker lends it/);

  expect(south.logs()).toContainEqual(expect.objectContaining({ level: 'info', host: 'south', provider: 'e' }));
  const histories = [];
  for await (const { history } of cluster.client.workflow.list({ query: "WorkflowType = 'sentCall'" }).intoHistories())
    histories.push(
      JSON.stringify(history, (_, part) => (part?.data ? Buffer.from(part.data, 'base64').toString() : part)),
    );
  expect(histories.join()).toContain('answered');
  expect([north.output, south.output, ...histories].join()).not.toMatch(/zebra|SQLite|north-key/);
});

test.concurrent('work on a repository goes to its host, and outlives a kill -9 of that worker; the store bounds itself', async (context) => {
  const { expect } = context;
  const cluster = newCluster(context);
  const coding = { ...IDEATING, execute: `${gate('code')}\n${DEFAULT_STAGES.execute}` };
  const east = cluster.host('east', { a: coding, b: {}, d: held('code') });
  const west = cluster.host('west', { a: { ...IDEATING, execute: WRITE }, b: {}, c: {} });
  const laptop = cluster.host('laptop', {}, { E3D_PILOT_ACTOR: 'ada' });
  const [api, unserved, site] = [east.repo('api', SMALL), east.repo('private'), west.repo('site')];
  write(join(west.home, 'config.json'), JSON.stringify({ prices: { a: { input: 1000, output: 1000 } } }));
  const listed = write(join(laptop.dir, 'fleet.json'), JSON.stringify(['east:api', `west:${site}`, 'nowhere']));
  const aged = (name, days) => {
    const when = new Date(Date.now() - days * 86_400_000);
    utimesSync(write(join(cluster.store, name), 'f00\n{"name":"forged"}'), when, when);
    return () => existsSync(join(cluster.store, name));
  };
  const gone = [aged('e3d-store/results/old', 15), aged('e3d-store/calls/lost.call', 3)];
  const kept = [aged('e3d-store/hosts/forged', 3), aged('results/yours', 99)];
  const [, worker] = await Promise.all([
    east.worker('--repo', api),
    west.worker('--fleet', listed, '--providers', 'b'),
  ]);
  await expect.poll(() => gone.some((exists) => exists())).toBe(false);
  expect(kept.every((exists) => exists())).toBe(true);
  const hosts = await laptop.pilot(['hosts']);
  expect(hosts.stdout).toMatch(/^.*\neast +serving .*\nwest +serving .* b +0 .*\n\n/);
  expect(hosts.stderr).toContain('hosts/forged in the store is not signed');
  const ideas = (...args) => ['ideas', ...args, '--repo', 'api'];
  const fleet = async (verb, env?) =>
    JSON.parse((await west.pilot(['fleet', verb, listed, '--json'], { env })).stdout).results;

  async function whileEastIsDown() {
    const [results, late] = await Promise.all([
      fleet('sync', { E3D_PILOT_HOST_WAIT: '2' }),
      laptop.pilot(ideas('propose', 'Too late', '--summary', 'No.'), { env: { E3D_PILOT_HOST_WAIT: '1' } }),
    ]);
    expect(results[0]).toMatchObject({
      state: 'failed',
      note: expect.stringMatching(/host east has not answered for 2 s/),
    });
    expect(late).toMatchObject({ exitCode: 1, stderr: expect.stringContaining('host east has not answered') });
  }

  async function throughTheGates() {
    const { idea_id } = await laptop.json(ideas('propose', 'A change', '--summary', 'Change the app.'));
    const building = laptop.pilot(ideas('approve', idea_id, '--implement', '--json'));
    const debating = west.json(debate('d:1,d:2', '--synthesizer', 'b'));
    await cluster.started('a@east execute phase-1');
    await expect.poll(() => cluster.calls().filter((call) => call.startsWith('d@'))).toHaveLength(2);
    await east.kill();
    await whileEastIsDown();
    await east.worker('--repo', api);
    const { id } = (await laptop.json(['jobs', 'list'])).find(({ kind }) => kind === 'implement');
    const following = west.pilot(['jobs', 'attach', id, '--json']);
    await new Promise((resolve) => following.stderr.on('data', (chunk) => /job: /.test(chunk) && resolve()));
    cluster.open('code');
    const built = await building;
    expect(JSON.parse(built.stdout), built.stderr).toMatchObject({ status: 'succeeded' });
    expect(built.stderr.match(/=== Draft/gi)).toHaveLength(1);
    expect((await following).stdout).toBe(built.stdout);
    expect(cluster.calls().filter((call) => /@east (draft|execute)/.test(call))).toHaveLength(2);
    expect((await debating).positions).toHaveLength(2);
    expect(cluster.calls().filter((call) => call === 'd@east debate 1')).toHaveLength(2);

    const early = await laptop.pilot(ideas('merge', idea_id));
    expect(early).toMatchObject({ exitCode: 1, stderr: expect.stringMatching(/^on east:.*\nerror: .*approve/) });
    await laptop.json(ideas('approve-merge', idea_id));
    await laptop.json(ideas('merge', idea_id));
    expect(read(api, 'app.txt')).toBe('one\nchanged\n');
    expect(read(api, '.e3d-pilot/events.jsonl')).toContain('"actor":"ada"');
  }

  async function autopilot() {
    write(join(laptop.dir, 'plan.json'), JSON.stringify({ tasks: [task('notes')] }));
    const args = [
      'autopilot',
      'run',
      '--plan',
      'plan.json',
      '--model',
      'a',
      '--reviewer',
      'b',
      '--repo',
      `west:${site}`,
    ];
    const capped = await laptop.pilot(args, { env: { E3D_PILOT_RUN_CALLS: '1' } });
    expect(capped.stderr).toContain("Nothing was started: the run's cap of 1 calls");
    const run = await laptop.json(args);
    expect(read(site, 'notes.txt')).toBe('notes\n');
    await expect
      .poll(() => laptop.json(['jobs', 'attach', run.run_id]), SLOWLY)
      .toMatchObject({ status: 'completed', tasks: run.tasks });
    expectRefusal(await laptop.pilot(['ideas', 'list', '--repo', `east:${unserved}`]), /no worker serves it/);
    expectRefusal(await laptop.pilot(['provenance', 'export', '--repo', 'site', '--out', 'x']), /Run it there/);
    expectRefusal(await west.pilot(['worker', '--listen', '0']), /serves .* already/);
  }
  await Promise.all([throughTheGates(), autopilot()]);
  const cases = [
    [[], { TEMPORAL_ADDRESS: '' }, /set TEMPORAL_ADDRESS/],
    [[], { E3D_PILOT_SIGNING_KEY_FILE: '' }, /without E3D_PILOT_SIGNING_KEY_FILE/],
    [[], { E3D_PILOT_STORE: 'gs://bucket' }, /absolute path or s3:/],
    [[], { E3D_PILOT_STORE: join(cluster.dir, 'unmounted') }, /unmounted cannot be used/],
    [[], { E3D_PILOT_HOST: 'west' }, /Another worker is called west/],
    [['--listen', '70000'], {}, /--listen takes/],
    [['--providers', 'a'], {}, /"a" cannot be lent/],
    [['--repo', api], { E3D_PILOT_STORE: '' }, /set E3D_PILOT_STORE/],
  ];
  for (const [args, env, message] of cases) expectRefusal(await laptop.pilot(['worker', ...args], { env }), message);
  // Its commands needed no worker of its own.
  expect(await laptop.json(['engine', 'status'])).toMatchObject({ worker_pid: null });

  expect(await fleet('run')).toMatchObject([
    { host: 'east', path: api, state: 'succeeded', usage: { calls: 2 } },
    { host: 'west', path: site, state: 'succeeded' },
    { state: 'failed', note: expect.stringContaining('does not exist') },
  ]);
  expectRefusal(await laptop.pilot(['fleet', 'train', 'export', listed]), /east:api is on another host.*list a clone/);
  const metrics = await (await worker.get('/metrics')).text();
  expect(metrics).toContain('e3d_pilot_jobs_total{kind="autopilot",state="succeeded"} 1');
  expect(metrics).toContain('e3d_pilot_calls_total{provider="a"} 3');
  expect(metrics).toMatch(/^e3d_pilot_tokens_total\{provider="a",direction="input"\} [1-9]/m);
  expect(metrics).toMatch(/^e3d_pilot_dollars_total\{provider="a"\} \d+\.\d/m);
  expect(metrics).toMatch(/^temporal_activity_execution_latency/m);

  // A command that was given up was not carried out when its host came back.
  const waiting = `WorkflowType = 'sentCommand' AND ExecutionStatus = 'Running'`;
  await expect.poll(async () => (await cluster.client.workflow.count(waiting)).count).toBe(0);
  expect(read(api, '.e3d-pilot/events.jsonl')).not.toContain('Too late');
});

test.concurrent('on a bucket, a cap is exact for hosts that reserve at once, and fails closed', async (context) => {
  const { expect } = context;
  const cluster = newCluster(context);
  const bucket = await startBucket(join(cluster.dir, 'bucket'), context);
  Object.assign(cluster.env, bucket.env);
  const probing = { debate: `env >"$SHARED/env"\n${held('all').debate}` };
  const lender = cluster.host('lender', { a: probing }, { E3D_PILOT_DAILY_CALLS: '7' });
  // It sets no cap, so it is bound by that of the host whose keys it uses. It finds the bucket's key as AWS's tools do.
  const borrower = cluster.host(
    'borrower',
    {},
    {
      ...{ E3D_PILOT_STORE_ACCESS_KEY_ID: '', E3D_PILOT_STORE_SECRET_KEY: '' },
      ...{ AWS_ACCESS_KEY_ID: 'dummy', AWS_SECRET_ACCESS_KEY: BUCKET_SECRET },
    },
  );
  const all = [lender, borrower];
  const [worker] = await Promise.all([lender.worker(), borrower.json(['engine', 'start'])]);

  const seats = 'a:1,a:2,a:3,a:4,a:5';
  const jobs = await Promise.all(all.map((host) => host.json(debate(seats, '--detach'))));
  await expect.poll(() => cluster.calls().length).toBeGreaterThanOrEqual(7);
  cluster.open('all');
  const ends = await Promise.all(all.map((host, index) => host.pilot(['jobs', 'attach', jobs[index].job_id])));
  expect(cluster.calls()).toHaveLength(7);
  expect(ends[1].stderr).toMatch(/cap of 7 calls leaves no room.*E3D_PILOT_DAILY_CALLS on host lender/);
  expect((await lender.json(['hosts'])).reduce((sum, { today }) => sum + today.calls, 0)).toBe(7);
  expectRefusal(await lender.pilot(debate('a:1,a:2')), /Nothing was started.*7 calls used/);
  expect(read(cluster.env.SHARED, 'env') + lender.output).not.toContain(BUCKET_SECRET);

  const roomy = { env: { E3D_PILOT_DAILY_CALLS: '100', E3D_PILOT_HOST_WAIT: '0.1' } };
  expect(await (await worker.get('/metrics')).text()).not.toMatch(new RegExp(`${BUCKET_SECRET}|zebra`));
  await bucket.put(`spend/${new Date().toISOString().slice(0, 10)}.stranger`, 'f00\n{}');
  expect((await lender.pilot(debate('a:1,a:2'), roomy)).stderr).toMatch(
    /cap cannot be checked.*not signed with our key/,
  );
  await bucket.stop();
  expect((await lender.pilot(debate('a:1,a:2'), roomy)).stderr).toMatch(/cap cannot be checked.*cannot be used/);
  expect(cluster.calls()).toHaveLength(7);
  expect(await lender.json(debate('a:1,a:2'), { env: { E3D_PILOT_DAILY_CALLS: '' } })).toMatchObject({
    final_answer: 'Use SQLite.',
  });
  await expect.poll(async () => (await worker.get('/readyz')).json()).toMatchObject({ obstacles: ['store'] });
});

test.concurrent('of hosts that claim in the very same moment, only as many get room as there is', async (context) => {
  const { dir, env } = newCluster(context);
  const need = { calls: 1, tokens: 0, usd: 0 };
  const getsRoom = async (_, index) => {
    const [home, queue] = [join(dir, `home-${index}`), `queue-${index}`];
    const day = new SharedDay(openStore(env), { home, host: queue, queue });
    const fits = () => day.others.settled.calls + day.others.reserved.calls < 3;
    const row = { key: queue, settled: true, calls: 1, input_tokens: 0, output_tokens: 0, counted_usd: 0 };
    const take = async () => (fits() ? (appendRow(dayFile(home, today()), row) ?? row) : undefined);
    while (day.others.settled.calls < 3) {
      if (await day.claim({ need, fits, take, env, signal: context.signal })) return day.share().then(() => true);
    }
    return false;
  };
  context.expect((await Promise.all(Array.from({ length: 8 }, getsRoom))).filter(Boolean)).toHaveLength(3);
});
