import { lstatSync, readdirSync } from 'node:fs';
import { join } from 'node:path';

export interface Footprint {
  /** On disk. */
  bytes: number;
  /** When anything in it was last written. */
  changedAt: number;
}

/** Links are not followed. What vanishes or cannot be read meanwhile counts for nothing. */
export function footprintOf(path: string): Footprint {
  const total = { bytes: 0, changedAt: 0 };
  const pending = [path];
  for (let next = pending.pop(); next !== undefined; next = pending.pop()) {
    try {
      const stats = lstatSync(next);
      total.bytes += stats.blocks * 512;
      total.changedAt = Math.max(total.changedAt, stats.mtimeMs);
      if (stats.isDirectory()) for (const name of readdirSync(next)) pending.push(join(next, name));
    } catch {}
  }
  return total;
}
