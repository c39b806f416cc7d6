import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { namesIn } from '../src/system/files.ts';
import { findProgram } from '../src/system/programs.ts';
import { mayhem, PATIENCE_MS, processesIn } from './chaos/mayhem.ts';
import { unreliableModel } from './chaos/models.ts';
import { personIn, STORIES } from './chaos/stories.ts';
import { useHost } from './support/forges.ts';
import { read, useWorld, write } from './support/world.ts';

// `npm test` runs a slice. `npm run chaos` sets CHAOS_KILLS, and then also uses a real forge and judges recovery times.
const isFull = process.env.CHAOS_KILLS !== undefined;
const kills = Number(process.env.CHAOS_KILLS ?? 3);
const seed = Number(process.env.CHAOS_SEED ?? 1);

const world = useWorld({
  E3D_PILOT_CALL_TIMEOUT: '5',
  E3D_PILOT_EXECUTE_TIMEOUT: '5',
  E3D_AUTOPILOT_ATTEMPTS: '6',
});
const host = isFull ? useHost('gitea', world) : undefined;

function expectNoCallRepeated({ killedAttempts }) {
  const answered = new Set();
  for (const line of read(world.shared('chaos.log')).trim().split('\n')) {
    const [kind, call, attempt] = line.split(' ');
    expect(kind, call).not.toBe('twin');
    if (kind === 'start') expect(answered, 'bought twice').not.toContain(call);
    // One that was killed between its last word and its exit had not finished.
    if (kind === 'answered' && !killedAttempts.has(attempt)) answered.add(call);
  }
  return answered.size;
}

async function expectNothingLeft(repos = []) {
  const leftovers = () => [
    ...processesIn(world.dir).filter(({ args }) => /e3d-provider-|\/jobs\//.test(args)),
    ...['worktrees', 'active'].flatMap((folder) => namesIn(join(world.home, folder))),
  ];
  await expect.poll(leftovers).toEqual([]);
  for (const repo of repos) {
    expect(repo.git('worktree', 'list').split('\n')).toHaveLength(1);
    expect(await repo.pilot(['ideas', 'verify'])).toMatchObject({ exitCode: 0 });
  }
}

test(`${kills} kills at random moments, among unreliable models, break no promise (seed ${seed})`, {
  timeout: 120_000 + kills * 30_000,
}, async () => {
  for (const program of ['flock', 'cksum']) symlinkSync(findProgram(program, process.env), join(world.bin, program));
  for (const name of 'abc') write(join(world.bin, `e3d-provider-${name}`), unreliableModel, 0o755);
  const { state, during } = mayhem(world, seed);
  const names = Object.keys(STORIES);
  let round = 0;
  for (; state.kills.length < kills; round++) {
    const name = `${names[round % names.length]} ${round}.`;
    const person = personIn(world, state, { ...host?.env, CHAOS_SALT: `${seed} ${round}` });
    const story = STORIES[names[round % names.length]]({
      world,
      person,
      name,
      host: round % 8 === 4 ? undefined : host,
    });
    try {
      await expectNothingLeft(await during(story, kills));
      expectNoCallRepeated(state);
    } catch (error) {
      console.error([name, ...person.log, state.kills.slice(-10).map(({ victim }) => victim)].join('\n'));
      throw error;
    }
  }
  const answered = expectNoCallRepeated(state);
  expect(answered).toBeGreaterThan(0);
  if (!isFull) return;
  const timed = state.kills.filter(({ ms }) => ms !== undefined);
  const victims = [...new Set(timed.map(({ victim }) => victim))].sort().map((victim) => {
    const times = timed.flatMap((blow) => (blow.victim === victim ? [blow.ms] : [])).sort((one, other) => one - other);
    return `${victim}: ${times.length} timed, median ${times[times.length >> 1]} ms, slowest ${times.at(-1)} ms`;
  });
  console.log([`${state.kills.length} kills in ${round} runs, ${answered} calls answered`, ...victims].join('\n'));
  expect(timed.filter(({ ms }) => ms > PATIENCE_MS)).toEqual([]);
});
