import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { makeRepository } from '../scripts/scratch.ts';
import { type Figure, type Rig, time } from './measure.ts';

const REPOSITORIES = 50;
const PARALLEL = 25;

const candidate = (number: number): string =>
  `### Candidate ${number}: Idea ${number}\nDuplicate: no\nAttraction (1-5): 3\nRetention (1-5): ${number}\nDescription: Build it.\n`;

/** Discover and ideate in 50 repositories, with models that take 1 s. */
export async function fleet(rig: Rig): Promise<Figure[]> {
  const slate = `${[1, 2, 3].map(candidate).join('\n')}\n---IDEATE-STATUS---\nselected: candidate-3`;
  rig.provider('a', `sleep 1\n[ $E3D_PILOT_STAGE = discover ] && echo Findings. || echo '${slate}'`);
  const config = JSON.stringify({ providers: { draft: 'a', negotiate: 'a', review: 'a' } });
  const repos = Array.from({ length: REPOSITORIES }, (_, index) =>
    makeRepository(rig, join(rig.dir, `repo-${index}`), { 'README.md': 'An app.\n', '.e3d-pilot/config.json': config }),
  );
  const file = join(rig.dir, 'fleet.json');
  writeFileSync(file, JSON.stringify(repos));
  await rig.pilot(['engine', 'start']);
  const seconds = await time(async () => {
    const { totals, usage } = JSON.parse(await rig.pilot(['fleet', file, '--parallel', `${PARALLEL}`, '--json']));
    if (totals.succeeded !== REPOSITORIES || usage.calls !== 2 * REPOSITORIES)
      throw new Error('the fleet did not finish');
  });
  // One provider takes 16 calls at once by default.
  const limit = Math.ceil((2 * REPOSITORIES) / 16);
  return [
    {
      name: `Discover and ideate in ${REPOSITORIES} repositories, ${PARALLEL} at once`,
      amount: seconds,
      limit,
      target: 20,
    },
  ];
}
