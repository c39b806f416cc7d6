import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { makeRepository } from '../scripts/scratch.ts';
import { type Figure, type Rig, sample, time } from './measure.ts';
import { manyFiles } from './pipeline.ts';

interface Work {
  seconds: number;
  after: number[];
}

const SLOTS = 3;

/** Returns a timer for runs in one repository. A task's id carries its coder's time. */
async function runner(rig: Rig, files: number, reviewSeconds: number): Promise<(graph: Work[]) => Promise<number>> {
  rig.provider(
    'a',
    `if [ $E3D_PILOT_STAGE = execute ]; then sleep \${E3D_PILOT_TASK#*-}; echo x >$E3D_PILOT_TASK.txt
else sleep ${reviewSeconds}; printf -- '---VERDICT---\\nstatus: approved\\n'; fi`,
  );
  const repo = makeRepository(rig, join(rig.dir, `repo-${files}-${reviewSeconds}`), manyFiles(files));
  await rig.pilot(['engine', 'start']);
  let runs = 0;
  return (graph) => {
    runs++;
    const idOf = (index: number): string => `r${runs}t${index}-${graph[index]?.seconds}`;
    const tasks = graph.map(({ after }, index) => {
      const id = idOf(index);
      return {
        id,
        title: id,
        description: id,
        dependencies: after.map(idOf),
        filesToTouch: [`${id}.txt`],
        verificationCommand: `test -f ${id}.txt`,
      };
    });
    writeFileSync(join(rig.dir, 'plan.json'), JSON.stringify({ tasks }));
    return time(() => rig.pilot(['autopilot', 'run', '--plan', '../plan.json', '--model', 'a'], repo));
  };
}

export async function twelve(rig: Rig): Promise<Figure[]> {
  const run = await runner(rig, 10, 1);
  const graph = Array.from({ length: 12 }, (_, index) => ({ seconds: (index % 3) + 1, after: [] }));
  return [
    {
      name: 'Autopilot: 12 tasks of 1, 2 and 3 s, 1 s reviews, 3 slots',
      amount: await sample(3, () => run(graph)),
      limit: 10,
      target: 12,
    },
  ];
}

function randomGraph(size: number): Work[] {
  let state = size;
  const below = (most: number): number => {
    state = (state * 48271) % 2147483647;
    return state % most;
  };
  return Array.from({ length: size }, (_, index) => ({
    seconds: (below(3) + 1) / 2,
    after: index === 0 ? [] : Array.from({ length: below(3) }, () => below(index)),
  }));
}

/** No schedule beats the longest chain, nor the coders' total time shared among the slots. */
function lowerBound(graph: Work[], reviewSeconds: number): number {
  const ends: number[] = [];
  for (const { seconds, after } of graph)
    ends.push(Math.max(0, ...after.map((index) => ends[index] as number)) + seconds + reviewSeconds);
  return Math.max(...ends, graph.reduce((sum, { seconds }) => sum + seconds, 0) / SLOTS + reviewSeconds);
}

export async function graphs(rig: Rig): Promise<Figure[]> {
  const run = await runner(rig, 10, 0.5);
  const figures: Figure[] = [];
  for (const graph of [10, 60, 500].map(randomGraph)) {
    figures.push({
      name: `Autopilot: a random graph of ${graph.length} tasks of 0.5 to 1.5 s, 0.5 s reviews`,
      amount: await run(graph),
      limit: lowerBound(graph, 0.5),
    });
  }
  return figures;
}

/** With instant models and one task after another, all of the time is ours. */
export async function overhead(rig: Rig): Promise<Figure[]> {
  const chain = (length: number): Work[] =>
    Array.from({ length }, (_, index) => ({ seconds: 0, after: index === 0 ? [] : [index - 1] }));
  const figures: Figure[] = [];
  for (const files of [10, 20_000]) {
    const run = await runner(rig, files, 0);
    const [short, long] = [await run(chain(3)), await run(chain(23))];
    const where = `${files.toLocaleString('en')} files`;
    const each = (long - short) / 20;
    figures.push(
      { name: `Autopilot: overhead for each task, ${where}`, amount: each },
      { name: `Autopilot: overhead for each run, ${where}`, amount: short - 3 * each },
    );
  }
  return figures;
}
