import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { makeRepository } from '../scripts/scratch.ts';
import { writeWhole } from '../src/system/files.ts';
import { candidate, ideation, research } from '../tests/support/discovery.ts';
import { byStage, DEFAULT_STAGES } from '../tests/support/script.ts';
import { type Figure, median, type Rig, sample, time } from './measure.ts';

export function manyFiles(amount: number): Record<string, string> {
  return Object.fromEntries(
    Array.from({ length: amount }, (_, index) => [`src/${index % 200}/${index}.txt`, `file ${index}\n`]),
  );
}

async function repository(rig: Rig, name: string, files: Record<string, string> = {}): Promise<string> {
  const stages = byStage({
    ...DEFAULT_STAGES,
    discover: research('a model'),
    ideate: ideation('candidate-1', candidate(1, 'Streaks')),
  });
  for (const provider of 'abc') rig.provider(provider, `sleep 1\n${stages}`);
  const repo = makeRepository(rig, join(rig.dir, name), { 'app.txt': 'one\n', Makefile: 'test:\n\ttrue\n', ...files });
  await rig.pilot(['init'], repo);
  await rig.pilot(['engine', 'start']);
  return repo;
}

export async function implement(rig: Rig): Promise<Figure[]> {
  const figures: Figure[] = [];
  for (const size of [10, 20_000]) {
    const repo = await repository(rig, `files-${size}`, manyFiles(size));
    const all = ['a', 'b', 'c'];
    const providers = { discover: all, ideate: all, draft: 'a', negotiate: all, review: ['b', 'c'] };
    const merges: number[] = [];
    const seconds = await sample(3, async () => {
      // With an empty ledger, the scripted candidate is no repeat of the last one.
      rmSync(join(repo, '.e3d-pilot'), { recursive: true });
      writeWhole(join(repo, '.e3d-pilot/config.json'), JSON.stringify({ providers }));
      let id = '';
      const seconds = await time(async () => {
        id = JSON.parse(await rig.pilot(['run', '--stage', 'all', '--json'], repo)).idea_id;
        await rig.pilot(['ideas', 'approve', id], repo);
        await rig.pilot(['ideas', 'implement', id], repo);
      });
      merges.push(
        await time(async () => {
          for (const verb of ['approve-merge', 'merge']) await rig.pilot(['ideas', verb, id], repo);
        }),
      );
      return seconds;
    });
    const files = `${size.toLocaleString('en')} files`;
    figures.push(
      {
        name: `Discover, ideate, approve and implement: 13 calls of 1 s, ${files}`,
        amount: seconds,
        limit: 6,
        target: 9,
      },
      { name: `Approve the merge, and merge locally, ${files}`, amount: median(merges) },
    );
  }
  return figures;
}
