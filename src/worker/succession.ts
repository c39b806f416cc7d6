import { existsSync } from 'node:fs';
import { spawnDaemon } from '../engine/daemon.ts';
import type { Engine } from '../engine/engine.ts';
import { builtFile, isNewer, thisBuild } from '../system/installation.ts';

const AGAIN_MS = 60_000;
let askedAt = 0;

/**
 * An upgrade removes files that this worker has yet to load, and on an unattended machine no command comes to replace it.
 * So it runs one, from the new package.
 */
export function yieldToNewerPackage(engine: Engine): void {
  const { worker } = engine;
  if (!worker || worker.foreground || Date.now() - askedAt < AGAIN_MS) return;
  if (!existsSync(builtFile('build.json')) || !isNewer(thisBuild(), worker.build)) return;
  askedAt = Date.now();
  spawnDaemon(engine, 'upgrade', [process.execPath, builtFile('e3d-pilot.cjs'), 'engine', 'start'], engine.env);
}
