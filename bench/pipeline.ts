import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { makeRepository } from '../scripts/scratch.ts';
import { candidateSchema } from '../src/core/ideas/candidate.ts';
import { ideaIdOf, newEvent } from '../src/ledger/identity.ts';
import { canonical } from '../src/system/digest.ts';
import { writeWhole } from '../src/system/files.ts';
import { candidate, ideation, research } from '../tests/support/discovery.ts';
import { DEFAULT_STAGES } from '../tests/support/script.ts';
import { type Figure, median, type Rig, sample, time } from './measure.ts';

export function manyFiles(amount: number): Record<string, string> {
  return Object.fromEntries(
    Array.from({ length: amount }, (_, index) => [`src/${index % 200}/${index}.txt`, `file ${index}\n`]),
  );
}

async function repository(rig: Rig, name: string, files: Record<string, string> = {}): Promise<string> {
  const cases = Object.entries({
    ...DEFAULT_STAGES,
    discover: research('a model'),
    ideate: ideation('candidate-1', candidate(1, 'Streaks')),
  }).map(([stage, snippet]) => `${stage})\n${snippet}\n;;`);
  for (const provider of 'abc') rig.provider(provider, `sleep 1\ncase $E3D_PILOT_STAGE in\n${cases.join('\n')}\nesac`);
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
      { name: `Discover, ideate, approve and implement: 13 calls of 1 s, ${files}`, seconds, limit: 6, target: 9 },
      { name: `Approve the merge, and merge locally, ${files}`, seconds: median(merges) },
    );
  }
  return figures;
}

export async function ledger(rig: Rig): Promise<Figure[]> {
  const repo = await repository(rig, 'ledger');
  const ids = Array.from({ length: 10_000 }, (_, index) => ideaIdOf(repo, 'run', `candidate-${index}`));
  const events = ids.flatMap((idea_id) => [
    newEvent({
      idea_id,
      event: 'idea_proposed',
      actor: 'system',
      candidate: candidateSchema.parse({ title: idea_id, summary: 'Words. '.repeat(40) }),
    }),
    ...Array.from({ length: 9 }, () =>
      newEvent({ idea_id, event: 'note_appended', actor: 'me', kind: 'finding', text: 'A finding.' }),
    ),
  ]);
  writeFileSync(join(repo, '.e3d-pilot/events.jsonl'), `${events.map(canonical).join('\n')}\n`);
  const timed = (...args: string[]): Promise<number> => time(() => rig.pilot(['ideas', ...args], repo));
  const among = 'among 10,000 ideas and 100,000 events';
  return [
    { name: `First read, which builds the index, ${among}`, seconds: await timed('show', ids[0] as string) },
    { name: `\`ideas list\` ${among}`, seconds: await sample(5, () => timed('list')) },
    { name: `\`ideas show\` ${among}`, seconds: await sample(5, () => timed('show', ids[1] as string)) },
    { name: `\`ideas approve\` ${among}`, seconds: await sample(5, () => timed('approve', ids.pop() as string)) },
  ];
}
