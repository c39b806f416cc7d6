import {
  closeSync,
  existsSync,
  mkdirSync,
  openSync,
  readdirSync,
  readFileSync,
  readSync,
  renameSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { dirname, isAbsolute, relative } from 'node:path';
import { rootMessage, UserError } from '../core/errors.ts';
import { LIMITS } from '../core/limits.ts';
import { unixLines } from '../core/text.ts';

export function errorCode(error: unknown): string | undefined {
  return (error as NodeJS.ErrnoException | undefined)?.code;
}

export function readIfPresent(path: string): string | undefined {
  try {
    // Most misses are expected, and an exception costs far more than a look.
    return existsSync(path) ? readFileSync(path, 'utf8') : undefined;
  } catch (error) {
    if (errorCode(error) === 'ENOENT') return undefined;
    throw error;
  }
}

/** For JSON that we wrote ourselves. */
export function readJsonIfPresent<Value>(path: string): Value | undefined {
  const text = readIfPresent(path);
  return text ? JSON.parse(text) : undefined;
}

/** Empty for a folder that does not exist. */
export const namesIn = (folder: string): string[] => (existsSync(folder) ? readdirSync(folder) : []);

export function ensureFolder(path: string): void {
  if (!existsSync(path)) mkdirSync(path, { recursive: true });
}

/** A reader sees the old content or the new, never a part. `flush` makes that hold through a power cut too. */
export function writeWhole(path: string, text: string, options: { mode?: number; flush?: boolean } = {}): void {
  const draft = `${path}.${process.pid}.tmp`;
  ensureFolder(dirname(path));
  writeFileSync(draft, text, options);
  renameSync(draft, path);
}

export function decodeUserText(bytes: Uint8Array, subject: string): string {
  try {
    return unixLines(new TextDecoder('utf-8', { fatal: true }).decode(bytes));
  } catch {
    throw new UserError(`${subject} is not UTF-8 text. Save it as UTF-8 and try again.`);
  }
}

/** A pipe or a device has no size to ask for beforehand. */
function readAtMost(path: string, size: number): Buffer {
  const [file, bytes] = [openSync(path, 'r'), Buffer.allocUnsafe(size)];
  try {
    for (let length = 0; ; ) {
      const more = readSync(file, bytes, length, size - length, null);
      if (more === 0) return bytes.subarray(0, length);
      length += more;
    }
  } finally {
    closeSync(file);
  }
}

/** Reads a file that a person wrote. */
export function readUserText(path: string): string {
  let bytes: Buffer;
  try {
    const stat = statSync(path);
    bytes =
      stat.isFile() && stat.size <= LIMITS.fileBytes ? readFileSync(path) : readAtMost(path, LIMITS.fileBytes + 1);
  } catch (error) {
    const cause =
      { ENOENT: 'it does not exist', EISDIR: 'it is a folder' }[errorCode(error) ?? ''] ?? rootMessage(error);
    throw new UserError(`Cannot read ${path}: ${cause}. Check the path.`);
  }
  if (bytes.length > LIMITS.fileBytes)
    throw new UserError(`${path} is larger than ${LIMITS.fileBytes / 2 ** 20} MB. Use a smaller file.`);
  return decodeUserText(bytes, path);
}

export function readUserJson(path: string): unknown {
  const text = readUserText(path);
  try {
    return JSON.parse(text);
  } catch (error) {
    const message = rootMessage(error).replace(/at position (\d+).*/s, (_, position) => {
      return `on line ${text.slice(0, Number(position)).split('\n').length}`;
    });
    throw new UserError(
      `${path} is not valid JSON: ${message}. JSON allows no comments, trailing commas or curly quotes.`,
    );
  }
}

export function isInside(folder: string, path: string): boolean {
  const route = relative(folder, path);
  return route !== '..' && !route.startsWith('../') && !isAbsolute(route);
}
