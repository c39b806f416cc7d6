import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

/** A file of the built package. Every bundle lies directly in `dist/`. */
export function builtFile(name: string): string {
  return fileURLToPath(new URL(name, import.meta.url));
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
