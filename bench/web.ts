import { once } from 'node:events';
import { basename } from 'node:path';
import { execa } from 'execa';
import { PILOT } from '../scripts/scratch.ts';
import { type Figure, type Rig, sample, time } from './measure.ts';
import { largeLedger } from './records.ts';

const CREDENTIALS = { E3D_PILOT_WEB_AUTH_USER: 'bench', E3D_PILOT_WEB_AUTH_PASS: 'not-a-secret' };
const headers = { authorization: `Basic ${btoa(Object.values(CREDENTIALS).join(':'))}` };

/** Half of the ideas are merged, with ten events each, and half wait in the inbox. */
export async function web(rig: Rig): Promise<Figure[]> {
  const { repo, ids } = await largeLedger(rig, 5000);
  await rig.pilot(['ideas', 'rebuild'], repo);
  const options = { cwd: repo, env: { ...rig.env, ...CREDENTIALS }, extendEnv: false, reject: false };
  const server = execa(process.execPath, [PILOT, 'web', '--port', '0'], options);
  try {
    const url = String(await once(server.stdout, 'data')).trim();
    async function get(path: string): Promise<void> {
      const text = await (await fetch(`${url}/api${path}`, { headers })).text();
      if (!text.includes('"idea_id"')) throw new Error(`${path} gave no idea: ${text}`);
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
      figures.push({ name: `Dashboard: ${name}, among 10,000 ideas`, seconds, target: 0.15 });
    }
    return figures;
  } finally {
    server.kill();
  }
}
