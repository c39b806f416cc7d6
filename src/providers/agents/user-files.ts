import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Env } from '../../core/setting.ts';
import { userHome } from '../../system/programs.ts';

/** The folder that a variable names, or else its usual place in the user's home. */
export const folderOf = (env: Env, variable: string, usual: string): string =>
  env[variable] || join(userHome(env), usual);

export const dataFolder = (env: Env): string => folderOf(env, 'XDG_DATA_HOME', '.local/share');

export const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

// Strings are matched first and put back, so that a "//" or "," inside one is left alone.
const COMMENT = /("(?:[^"\\]|\\.)*")|\/\/.*|\/\*[\s\S]*?\*\//g;
const TRAILING_COMMA = /("(?:[^"\\]|\\.)*")|,(?=\s*[}\]])/g;

/** A CLI's own JSON file, which may have comments. Undefined when it is missing or is not an object. */
export function readConfig<Shape = Record<string, unknown>>(path: string): Shape | undefined {
  try {
    const value = JSON.parse(readFileSync(path, 'utf8').replace(COMMENT, '$1').replace(TRAILING_COMMA, '$1'));
    return isRecord(value) ? (value as Shape) : undefined;
  } catch {
    return undefined;
  }
}

export function pick(config: Record<string, unknown> | undefined, ...fields: string[]): Record<string, unknown> {
  return Object.fromEntries(Object.entries(config ?? {}).filter(([field]) => fields.includes(field)));
}
