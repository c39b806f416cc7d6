import { inert } from './forge/inert.ts';
import { oneLine } from './text.ts';

const CONVENTIONAL = /^(?:feat|fix|chore|docs|test|refactor|perf|build|ci|style|revert)(?:\([^)]*\))?!?: /;

/** Whether a repository with these latest subjects follows Conventional Commits, which its hooks or checks may demand. */
export const areConventional = (subjects: string[]): boolean =>
  subjects.filter((subject) => CONVENTIONAL.test(subject)).length > subjects.length / 2;

/** A commit's first line. A forge acts on closing keywords and mentions there too, so they are made inert. */
export function commitSubject(title: string, type: 'feat' | 'fix' | 'chore' | false | undefined, limit = 72): string {
  const line = oneLine(title, limit);
  const typed =
    type && !CONVENTIONAL.test(line) ? `${type}: ${line.replace(/^./, (first) => first.toLowerCase())}` : line;
  return inert(oneLine(typed, limit));
}
