import { closeSync, openSync, readSync, statSync } from 'node:fs';

/** Follows a file that grows by lines. Each call returns the whole lines added since the last. */
export function lineReader(path: string): () => string[] {
  let offset = 0;
  return () => {
    const size = statSync(path, { throwIfNoEntry: false })?.size ?? 0;
    if (size <= offset) return [];
    const bytes = Buffer.allocUnsafe(size - offset);
    const file = openSync(path, 'r');
    const length = readSync(file, bytes, 0, bytes.length, offset);
    closeSync(file);
    const whole = bytes.subarray(0, length).lastIndexOf('\n') + 1;
    offset += whole;
    return bytes.toString('utf8', 0, whole).split('\n').filter(Boolean);
  };
}

/** The lines that are JSON objects. Others, such as one torn by a crash or a CLI's banner, are passed over. */
export function jsonLines<Line>(lines: string[]): Line[] {
  return lines.flatMap((line) => {
    try {
      return line.startsWith('{') ? [JSON.parse(line)] : [];
    } catch {
      return [];
    }
  });
}
