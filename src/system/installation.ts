import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

/** A file of the built package. Every bundle lies directly in `dist/`; the benchmarks run this source as it is. */
export function builtFile(name: string): string {
  return fileURLToPath(new URL(`${import.meta.url.endsWith('.ts') ? '../../dist/' : ''}${name}`, import.meta.url));
}

export interface Build {
  version: string;
  builtAt: number;
}

export function thisBuild(): Build {
  return JSON.parse(readFileSync(builtFile('build.json'), 'utf8'));
}

export function isNewer(one: Build, other: Build): boolean {
  return (one.version.localeCompare(other.version, 'en', { numeric: true }) || one.builtAt - other.builtAt) > 0;
}
