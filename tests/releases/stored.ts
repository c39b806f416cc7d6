import { cpSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { create, extract } from 'tar';

/** Text that names the machine is stored as a placeholder. Ledgers are left alone, as their lines are hashed. */
function replaceIn(folder, pairs) {
  for (const entry of readdirSync(folder, { recursive: true, withFileTypes: true })) {
    const path = join(entry.parentPath, entry.name);
    if (!entry.isFile() || entry.name === 'events.jsonl' || path.includes('/.git/objects/')) continue;
    const text = readFileSync(path, 'latin1');
    const replaced = pairs.reduce((result, [from, to]) => result.replaceAll(from, to), text);
    if (replaced !== text) writeFileSync(path, replaced, 'latin1');
  }
}

const placeholders = ({ env, dir }) =>
  Object.entries({
    TEMPORAL: env.E3D_PILOT_TEMPORAL_BIN,
    BWRAP: env.E3D_PILOT_BWRAP_BIN,
    SHARED: env.SHARED,
    SCRATCH: dir,
  })
    .filter(([, value]) => value)
    .map(([name, value]) => [value, `%${name}%`]);

/** Packs a home folder, less its engine, and a repository. */
export async function packState(world, repo, file) {
  const cwd = world.fresh('packing');
  cpSync(world.home, join(cwd, 'home/.e3d-pilot'), {
    recursive: true,
    filter: (path) => !/^(engine|trash)/.test(basename(path)),
  });
  cpSync(repo, join(cwd, basename(repo)), { recursive: true });
  for (const unneeded of ['.git/hooks', '.e3d-pilot/index'])
    rmSync(join(cwd, basename(repo), unneeded), { recursive: true });
  replaceIn(cwd, placeholders(world));
  await create({ file, cwd, gzip: true, portable: true }, readdirSync(cwd));
}

/** Puts them in this world, and returns the repository's path. */
export async function unpackState(world, file) {
  const cwd = world.fresh('unpacking');
  mkdirSync(cwd);
  await extract({ file, cwd });
  replaceIn(
    cwd,
    placeholders(world).map((pair) => pair.toReversed()),
  );
  const repo = readdirSync(cwd).find((name) => name !== 'home');
  for (const path of [world.home, join(world.dir, repo)]) rmSync(path, { recursive: true, force: true });
  cpSync(cwd, world.dir, { recursive: true });
  return join(world.dir, repo);
}
