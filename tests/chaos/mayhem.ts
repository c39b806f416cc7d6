import { existsSync, readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { execaSync } from 'execa';
import fc from 'fast-check';
import { waitUntil } from '../../src/system/liveness.ts';

const VICTIMS = ['client', 'client', 'worker', 'worker', 'server', 'agent', 'agent', 'engine', 'database'];
export const PATIENCE_MS = 15_000;

/** The running processes that name something in the scratch folder. All descend from the commands of this test. */
export const processesIn = (folder) =>
  execaSync('ps', ['-eww', '-o', 'pid=,stat=,args='])
    .stdout.split('\n')
    .map((line) => /^\s*(\d+) +(\S+) +(.*)$/.exec(line) ?? [])
    .filter(([, , state, args]) => args?.includes(`${folder}/`) && !state.startsWith('Z'))
    .map(([, pid, , args]) => ({ pid: Number(pid), args }));

function kill(pid) {
  try {
    return process.kill(pid, 'SIGKILL');
  } catch {
    return false;
  }
}

/** Kills parts of the system at moments that the seed picks, and times how soon work moves again. */
export function mayhem(world, seed) {
  const dice = fc.sample(fc.noBias(fc.nat(9999)), { seed, numRuns: 50_000 });
  const roll = (sides) => dice.pop() % sides;
  const state = { client: undefined, commandsEnded: 0, kills: [], killedAttempts: new Set() };

  function enginePid(part) {
    const file = join(world.home, 'engine', `${part}.json`);
    return existsSync(file) ? JSON.parse(readFileSync(file, 'utf8')).pid : undefined;
  }
  const killPart = (part) => Boolean(enginePid(part) && kill(enginePid(part)));
  const killEngine = () => ['server', 'worker'].filter(killPart).length > 0;

  const strikes = {
    client: () => Boolean(state.client?.kill('SIGKILL')),
    worker: () => killPart('worker'),
    server: () => killPart('server'),
    engine: killEngine,
    database() {
      if (!killEngine()) return false;
      for (const name of readdirSync(join(world.home, 'engine')).filter((name) => /\.db/.test(name)))
        rmSync(join(world.home, 'engine', name), { force: true });
      return true;
    },
    agent() {
      const agent = processesIn(world.dir).find(({ args }) => /^\/bin\/sh \S+e3d-provider-\w \S+$/.test(args));
      if (agent) state.killedAttempts.add(agent.args.split(' ').at(-1));
      return Boolean(agent && kill(agent.pid));
    },
  };

  /** Changes when the engine finishes a step of any job. A detached agent that merely runs on does not count. */
  function progress() {
    const jobs = join(world.home, 'jobs');
    const steps = (existsSync(jobs) ? readdirSync(jobs) : []).map((id) => {
      const path = join(jobs, id, 'progress.jsonl');
      const ended = statSync(path, { throwIfNoEntry: false }) && readFileSync(path, 'utf8').split('"ended"').length;
      return `${ended} ${existsSync(join(jobs, id, 'outcome.json'))}`;
    });
    return `${state.commandsEnded} ${steps}`;
  }

  return {
    state,
    roll,
    strikes,

    /** Strikes until `story` has ended, or `most` kills have been made in all. */
    async during(story, most) {
      let over = false;
      const ended = story.finally(() => {
        over = true;
      });
      ended.catch(() => {});
      while (!over && state.kills.length < most) {
        await sleep(roll(2500));
        const victim = VICTIMS[roll(VICTIMS.length)];
        if (over || !strikes[victim]()) continue;
        const began = Date.now();
        // What a dying process was writing at that instant is not recovery.
        await sleep(100);
        const before = progress();
        const blow = { victim, ms: undefined };
        state.kills.push(blow);
        // One kill in six is followed by another before the system has recovered.
        if (roll(6) === 0 && state.kills.length < most) continue;
        await waitUntil(() => over || progress() !== before, 4 * PATIENCE_MS, 50);
        blow.ms = Date.now() - began;
      }
      return ended;
    },
  };
}
