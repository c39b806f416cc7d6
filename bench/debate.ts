import { spawnSync } from 'node:child_process';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { PILOT } from '../scripts/scratch.ts';
import { createContext } from '../src/app/context.ts';
import { startDebate } from '../src/app/debate.ts';
import { attachJob } from '../src/app/jobs.ts';
import { type Figure, median, type Rig, sample, time } from './measure.ts';

const REPLY = `printf 'FINAL ANSWER: Yes\\nCONSENSUS: split\\nDISSENT: none\\nPOSITION: Yes\\nstatus: revise\\n'`;
const DEBATE = ['debate', 'Which store?', '--providers', 'a,b,c', '--rounds', '3'];

function seat(rig: Rig, delays: number[]): void {
  for (const [index, delay] of delays.entries())
    rig.provider('abc'[index] as string, delay > 0 ? `sleep ${delay}; ${REPLY}` : REPLY);
}

export async function help(rig: Rig): Promise<Figure[]> {
  const once = (args: string[]): Promise<number> => time(() => spawnSync(process.execPath, args, { env: rig.env }));
  const [bare, ours]: [number[], number[]] = [[], []];
  while (ours.length < 41) {
    bare.push(await once(['-e', '0']));
    ours.push(await once([PILOT, '--help']));
  }
  return [
    { name: '`--help` (limit: `node -e 0`)', amount: median(ours), limit: median(bare), target: 2 * median(bare) },
  ];
}

export async function debate(rig: Rig): Promise<Figure[]> {
  const run = (): Promise<number> => time(() => rig.pilot(DEBATE));
  seat(rig, [1, 1, 1]);
  const cold = await sample(3, async () => {
    await rig.pilot(['engine', 'stop']);
    rmSync(join(rig.env.HOME as string, '.e3d-pilot'), { recursive: true, force: true });
    return run();
  });
  const warm = await sample(5, run);
  seat(rig, [1, 0.2, 0.6]);
  const uneven = await sample(3, run);
  return [
    { name: 'Debate: 3 seats, 3 rounds and synthesis, 1 s calls', amount: warm, limit: 4, target: 4.5 },
    { name: 'The same with seats of 1, 0.2 and 0.6 s', amount: uneven, limit: 4, target: 4.5 },
    { name: 'What a cold engine with a new database adds', amount: cold - warm, target: 2.5 },
  ];
}

/** Submitted from one process through the app's own verbs, as a server would: 100 command lines would time Node's start-up. */
export async function crowd(rig: Rig): Promise<Figure[]> {
  seat(rig, [0, 0, 0]);
  await rig.pilot(DEBATE);
  const context = createContext(rig.env, rig.dir, () => {});
  const one = async (): Promise<void> => {
    const { state, reason } = await attachJob(
      context,
      await startDebate(context, { question: 'Which store?', providers: ['a', 'b', 'c'], rounds: 3 }),
    );
    if (state !== 'succeeded') throw new Error(reason);
  };
  const seconds = await sample(3, () => time(() => Promise.all(Array.from({ length: 100 }, one))));
  return [{ name: '100 debates of 10 instant calls, submitted at once', amount: seconds, target: 8 }];
}
