import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { makeRepository } from '../scripts/scratch.ts';
import { createContext } from '../src/app/context.ts';
import { decideIdea } from '../src/app/decisions.ts';
import { candidateSchema } from '../src/core/ideas/candidate.ts';
import { timestamp } from '../src/core/text.ts';
import { Job } from '../src/jobs/job.ts';
import { acceptJob } from '../src/jobs/registry.ts';
import { ideaIdOf, newEvent } from '../src/ledger/identity.ts';
import { canonical } from '../src/system/digest.ts';
import { namesIn, writeWhole } from '../src/system/files.ts';
import { openHome } from '../src/system/home.ts';
import { waitUntil } from '../src/system/liveness.ts';
import { position, synthesis } from '../tests/support/script.ts';
import { type Figure, type Rig, sample, time } from './measure.ts';

const REPOSITORIES = 50;
const IDEAS_EACH = 100;
const JOBS = 5000;
const WATCH_SECONDS = 30;
const TICKS_A_SECOND = 100;

// These two read /proc, so this benchmark needs Linux.
function cpuSeconds(pid: number): number {
  const [user, system] = (readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1] ?? '').split(' ').slice(11);
  return (Number(user) + Number(system)) / TICKS_A_SECOND;
}

const megabytes = (pid: number, field: 'VmRSS' | 'VmHWM' | 'RssAnon'): number =>
  (Number(new RegExp(`${field}:\\s*(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1]) * 1024) / 1e6;

async function percentOfCore(pids: number[]): Promise<number[]> {
  const before = pids.map(cpuSeconds);
  await sleep(WATCH_SECONDS * 1000);
  return pids.map((pid, index) => ((cpuSeconds(pid) - (before[index] as number)) / WATCH_SECONDS) * 100);
}

function proposed(rig: Rig, name: string): { repo: string; id: string }[] {
  const repo = makeRepository(rig, join(rig.dir, name), { 'app.txt': 'one\n' });
  const ids = Array.from({ length: IDEAS_EACH }, (_, index) => ideaIdOf(repo, 'run', `candidate-${index}`));
  const events = ids.map((idea_id) => {
    const candidate = candidateSchema.parse({ title: idea_id, summary: 'Words. '.repeat(40) });
    return newEvent({ idea_id, event: 'idea_proposed', actor: 'system', candidate });
  });
  writeWhole(join(repo, '.e3d-pilot/events.jsonl'), `${events.map(canonical).join('\n')}\n`);
  return ids.map((id) => ({ repo, id }));
}

/** A minute after a debate, by when Node has given back what it no longer needs. */
export async function idle(rig: Rig): Promise<Figure[]> {
  for (const name of ['a', 'b']) rig.provider(name, `${position('Yes')}\n${synthesis('Yes')}`);
  await rig.pilot(['debate', 'Which store?', '--providers', 'a,b']);
  const status = JSON.parse(await rig.pilot(['engine', 'status', '--json']));
  await sleep(60_000);
  return ['server', 'worker'].flatMap((part) => [
    { name: `The idle ${part}'s resident memory`, amount: megabytes(status[`${part}_pid`], 'VmRSS'), unit: 'MB' },
    {
      name: "Of that, what is not the program's own file",
      amount: megabytes(status[`${part}_pid`], 'RssAnon'),
      unit: 'MB',
    },
  ]);
}

/** Each idea is really approved, so that its workflow has taken a signal and waits at the next gate. */
export async function waiting(rig: Rig): Promise<Figure[]> {
  const ideas = Array.from({ length: REPOSITORIES }, (_, index) => proposed(rig, `repo-${index}`)).flat();
  const { worker_pid: worker, server_pid: server } = JSON.parse(await rig.pilot(['engine', 'start', '--json']));
  await sleep(10_000);
  const [idleWorker = 0, idleServer = 0] = await percentOfCore([worker, server]);

  const context = createContext(rig.env, rig.dir, () => {});
  const mixed = ideas.map((_, index) => ideas[(index % REPOSITORIES) * IDEAS_EACH + Math.floor(index / REPOSITORIES)]);
  await pLimit(8).map(mixed as typeof ideas, (idea) => decideIdea(context, 'approve', { ...idea, actor: 'me' }));
  await waitUntil(() => namesIn(join(openHome(rig.env), 'engine/unexported')).length === 0, 900_000, 1000);
  const query = "WorkflowType = 'idea' AND ExecutionStatus = 'Running'";
  const { count } = await (await context.session()).call((client) => client.workflow.count(query));
  if (count !== ideas.length) throw new Error(`${count} workflows are waiting, and not ${ideas.length}`);
  await sleep(15_000);
  const [busyWorker = 0, busyServer = 0] = await percentOfCore([worker, server]);

  const many = `${ideas.length.toLocaleString('en')} ideas waiting`;
  const revoke = ({ repo, id } = { repo: '', id: '' }) => rig.pilot(['ideas', 'revoke', id], repo);
  return [
    { name: "The worker's CPU, nothing waiting", amount: idleWorker, unit: '%' },
    { name: `The worker's CPU, ${many}`, amount: busyWorker, unit: '%' },
    { name: "The server's CPU, nothing waiting", amount: idleServer, unit: '%' },
    { name: `The server's CPU, ${many}`, amount: busyServer, unit: '%' },
    { name: `The worker's memory, ${many}`, amount: megabytes(worker, 'VmRSS'), unit: 'MB', target: 500 },
    {
      name: "The worker's peak while they were approved",
      amount: megabytes(worker, 'VmHWM'),
      unit: 'MB',
      target: 500,
    },
    { name: `The server's memory, ${many}`, amount: megabytes(server, 'VmRSS'), unit: 'MB' },
    { name: `A decision, ${many}`, amount: await sample(5, () => time(() => revoke(ideas.shift()))) },
    {
      name: `\`status\`, ${many} in 50 repositories`,
      amount: await sample(5, () => time(() => rig.pilot(['status']))),
    },
  ];
}

/** A home folder at its limit of finished jobs. */
export async function weeks(rig: Rig): Promise<Figure[]> {
  const home = openHome(rig.env);
  for (let index = 0; index < JOBS; index++) {
    const job = new Job(home, `debate-${index}`);
    const at = timestamp(new Date(Date.now() - index * 600_000));
    job.writeJson('job.json', {
      schema: 1,
      id: job.id,
      kind: 'debate',
      label: 'Q?',
      summary: 'A debate',
      created_at: at,
    });
    job.writeJson('outcome.json', { state: 'succeeded', finished_at: at, result: 'Words. '.repeat(4000) });
    for (let call = 0; call < 10; call++) job.write(`calls/${call}.md`, 'A reply.');
    acceptJob(job);
  }
  const timed = (...args: string[]): Promise<number> => sample(5, () => time(() => rig.pilot(args)));
  const many = `${JOBS.toLocaleString('en')} finished jobs`;
  return [
    { name: `\`jobs list\`, ${many}`, amount: await timed('jobs', 'list') },
    { name: `\`status\`, ${many}`, amount: await timed('status') },
    { name: `\`gc\` that finds nothing to remove, ${many}`, amount: await timed('gc') },
  ];
}
