import { join } from 'node:path';
import { candidate, ideation, research } from './discovery.ts';
import { write } from './world.ts';

export const IDEATING = { discover: research('a'), ideate: ideation('candidate-1', candidate(1, 'Streaks')) };

/** A fleet file in a folder of its own, and the commands that take it. */
export function fleetOf(world, content) {
  const root = world.fresh('fleet');
  const file = write(join(root, 'fleet.json'), typeof content === 'string' ? content : JSON.stringify(content));
  const run = async (args, options?) => {
    const ran = await world.pilot(['fleet', ...args, '--json'], options);
    return { ...ran, result: ran.stdout ? JSON.parse(ran.stdout) : undefined };
  };
  const ideas = (args, options?) => run(['ideas', file, ...args], options);
  return { root, file, run, ideas, state: (...path) => join(root, '.e3d-pilot-fleet', ...path) };
}
