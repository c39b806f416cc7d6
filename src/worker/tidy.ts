import { statSync } from 'node:fs';
import { join } from 'node:path';
import { logFile, spawnDaemon, trimLog } from '../engine/daemon.ts';
import type { Engine } from '../engine/engine.ts';
import { watchLog } from '../operations/service.ts';
import { writeWhole } from '../system/files.ts';
import { builtFile } from '../system/installation.ts';

const EVERY_MS = 3_600_000;

/** Keeps the logs short, and runs `gc` once an hour: in a process of its own, as a walk of the disk would stall heartbeats. */
export async function tidy(engine: Engine): Promise<void> {
  for (const path of [logFile(engine, 'server'), logFile(engine, 'worker'), watchLog(engine)]) trimLog(path);
  const mark = join(engine.home, 'last-gc');
  const last = statSync(mark, { throwIfNoEntry: false })?.mtimeMs;
  if (last !== undefined && Math.abs(Date.now() - last) < EVERY_MS) return;
  writeWhole(mark, '');
  if (last !== undefined) spawnDaemon(engine, 'gc', [process.execPath, builtFile('e3d-pilot.cjs'), 'gc'], engine.env);
}
