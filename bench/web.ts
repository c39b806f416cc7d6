import { basename } from 'node:path';
import { openDashboard } from './doors.ts';
import { type Figure, type Rig, sample, time } from './measure.ts';
import { largeLedger } from './records.ts';

/** Half of the ideas are merged, with ten events each, and half wait in the inbox. */
export async function web(rig: Rig): Promise<Figure[]> {
  const { repo, ids } = await largeLedger(rig, { open: 5000 });
  await rig.pilot(['ideas', 'rebuild'], repo);
  const { ask, close } = await openDashboard(rig, repo);
  try {
    async function get(path: string): Promise<void> {
      if (!JSON.stringify(await ask(path)).includes('"idea_id"')) throw new Error(`${path} gave no idea`);
    }
    const pages = {
      'the inbox': '/inbox',
      'the list': '/ideas',
      'a search of the list': `/ideas?q=${ids[4000]?.slice(5, 12)}`,
      "an idea's page": `/ideas/${basename(repo)}/${ids[0]}`,
    };
    const figures: Figure[] = [];
    for (const [name, path] of Object.entries(pages)) {
      const seconds = await sample(15, () => time(() => get(path)));
      figures.push({ name: `Dashboard: ${name}, among 10,000 ideas`, amount: seconds, target: 0.15 });
    }
    return figures;
  } finally {
    close();
  }
}
