import type { DEFAULT_CEILINGS, OptionalConfig } from './config.ts';
import { globMatcher } from './globs.ts';
import { LIMITS } from './limits.ts';
import { count } from './text.ts';

/** Fixed when a run starts, so that an agent cannot loosen them. */
export interface GuardSettings {
  protectedPaths: string[];
  /** Absent: no ceiling. */
  maxFiles?: number;
  maxLines?: number;
}

/** One path's real difference between two trees. A rename is a deletion and an addition. */
export interface FileChange {
  path: string;
  /** Added plus removed; 0 for a binary file. */
  lines: number;
  /** The whole size of a binary file, or how much a text file grew. */
  bytes: number;
  /** A pointer to another repository, whose content no reviewer would see. */
  submodule: boolean;
  symlink: boolean;
}

const CI_DEFINITIONS = [
  '.github/workflows',
  '.github/actions',
  '.gitea/workflows',
  '.forgejo/workflows',
  '.gitlab-ci.yml',
  '.circleci',
  '.buildkite',
];
const BYTES_PER_LINE = 1000;

export function guardSettings(config: OptionalConfig, defaults: Partial<typeof DEFAULT_CEILINGS>): GuardSettings {
  return {
    protectedPaths: ['.e3d-pilot*', ...(config.protect_ci ? CI_DEFINITIONS : []), ...config.protected_paths],
    maxFiles: config.max_diff_files ?? defaults.max_diff_files,
    maxLines: config.max_diff_lines ?? defaults.max_diff_lines,
  };
}

/** Bytes count too, or a binary file or one huge line would pass any ceiling. */
export function changedLines(changes: FileChange[]): number {
  return changes.reduce((sum, { lines, bytes }) => sum + Math.max(lines, Math.ceil(bytes / BYTES_PER_LINE)), 0);
}

export function listPaths(paths: string[]): string {
  return `${paths.slice(0, 5).join(', ')}${paths.length > 5 ? ` and ${paths.length - 5} more` : ''}`;
}

/** Every rule that the change breaks, in words. */
export function guardViolations(changes: FileChange[], settings: GuardSettings): string[] {
  const isProtected = globMatcher(settings.protectedPaths);
  const touched = changes.map(({ path }) => path).filter((path) => isProtected(path));
  const submodules = changes.filter(({ submodule }) => submodule).map(({ path }) => path);
  const lines = changedLines(changes);
  const largest = changes.toSorted((one, other) => changedLines([other]) - changedLines([one])).map(({ path }) => path);
  const bytes = changes.reduce((sum, change) => sum + change.bytes, 0);
  return [
    touched.length > 0 && `it touches protected paths (${listPaths(touched)})`,
    submodules.length > 0 && `it changes a submodule (${listPaths(submodules)})`,
    changes.length > (settings.maxFiles ?? Infinity) &&
      `it changes ${count(changes.length, 'file')} (max_diff_files is ${settings.maxFiles}): ${listPaths(largest)}`,
    lines > (settings.maxLines ?? Infinity) &&
      `it changes ${count(lines, 'line')} (max_diff_lines is ${settings.maxLines}), most in ${largest[0]}`,
    bytes > LIMITS.patchBytes && `it adds more than ${LIMITS.patchBytes / 2 ** 20} MB, most in ${largest[0]}`,
  ].filter((violation) => violation !== false);
}
