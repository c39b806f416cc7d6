import { openEditor } from './doors.ts';
import { type Figure, type Rig, sample, time } from './measure.ts';

export async function mcp(rig: Rig): Promise<Figure[]> {
  const cold = await sample(9, async () => {
    const opening = openEditor(rig, rig.dir);
    const seconds = await time(() => opening);
    await (await opening).close();
    return seconds;
  });
  for (const name of ['a', 'b']) rig.provider(name, ':');
  const { call, close } = await openEditor(rig, rig.dir);
  const warm = await sample(41, () => time(() => call('e3d_list_providers')));
  await close();
  return [
    { name: 'MCP: launch, `initialize` and `tools/list`, engine down', amount: cold, target: 0.6 },
    { name: 'MCP `e3d_list_providers`, which probes two programs', amount: warm, target: 0.05 },
  ];
}
