import { cpSync } from 'node:fs';
import { join } from 'node:path';

/** Output of the original e3d-pilot, unchanged. */
export const SAMPLE = join(import.meta.dirname, '../fixtures/original-ledger');

/** The one idea in it that was merged. */
export const MERGED = 'idea-940ab40e2e79';

export function sampleRepo(world) {
  const repo = world.repo({ config: null });
  cpSync(SAMPLE, join(repo.path, '.e3d-pilot'), { recursive: true });
  return repo;
}
